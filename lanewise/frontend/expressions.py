"""Lowers expressions. Whatever cannot stay inside one becomes statements in the current block."""

import ast
import math

from lanewise.errors import CompileError
from lanewise.frontend import buffers, calls
from lanewise.frontend.arithmetic import truth
from lanewise.frontend.lowering import Result
from lanewise.frontend.scope import Scope
from lanewise.frontend.source import counted, suggestion
from lanewise.frontend.values import Table, Value, literal
from lanewise.ir import Assign, Buffer, Expr, Opcode, Stmt, build

OPERATORS: dict[type[ast.AST], Opcode] = {
    ast.Add: Opcode.ADD,
    ast.Sub: Opcode.SUB,
    ast.Mult: Opcode.MUL,
    ast.Div: Opcode.DIV,
    ast.FloorDiv: Opcode.FLOORDIV,
    ast.Mod: Opcode.MOD,
    ast.Pow: Opcode.POW,
    ast.BitAnd: Opcode.AND,
    ast.BitOr: Opcode.OR,
    ast.BitXor: Opcode.XOR,
    ast.LShift: Opcode.SHL,
    ast.RShift: Opcode.SHR,
    ast.USub: Opcode.NEG,
    ast.Invert: Opcode.NOT,
    ast.Eq: Opcode.EQ,
    ast.NotEq: Opcode.NE,
    ast.Lt: Opcode.LT,
    ast.LtE: Opcode.LE,
    ast.Gt: Opcode.GT,
    ast.GtE: Opcode.GE,
}
_CONSTANTS = {"inf": literal(math.inf), "nan": literal(math.nan), "pi": literal(math.pi)}
_OTHER_LITERALS = {str: "a string", bytes: "a bytes literal", complex: "a complex number"}


class Expressions:
    def __init__(self, scope: Scope) -> None:
        self.scope, self.source = scope, scope.source
        self.builder, self.arithmetic = scope.builder, scope.arithmetic

    def result(self, node: ast.expr, name: str | None = None) -> Result:
        """A number, a buffer or a tuple. A buffer that `node` makes is given `name`."""
        match node:
            case ast.Name():
                return self._name(node)
            case ast.Subscript():
                return buffers.subscript(self, node, name)
            case ast.Attribute():
                return buffers.attribute(self, node, name)
            case ast.Call():
                return calls.call(self, node, name)
            case ast.Tuple():
                return [self.result(item) for item in node.elts]
        return self.value(node)

    def value(self, node: ast.expr) -> Value:
        match node:
            case ast.Constant(value=bool() | int() | float() as number):
                return self.arithmetic.literal(node, number)
            case ast.Name() | ast.Subscript() | ast.Attribute() | ast.Call() | ast.Tuple():
                value = self.number(node, self.result(node))
            case ast.BinOp():
                value = self._binary(node)
            case ast.UnaryOp():
                value = self._unary(node)
            case ast.Compare():
                value = self._comparison(node)
            case ast.BoolOp():
                value = self._logical(node, as_condition=False)
            case ast.IfExp():
                value = self._conditional(node)
            case _:
                raise self._outside_language(node)
        return self.shallow(value)

    def condition(self, node: ast.expr) -> Expr:
        return truth(self._logical(node, as_condition=True) if isinstance(node, ast.BoolOp) else self.value(node))

    def index(self, node: ast.expr, role: str) -> Expr:
        return self.arithmetic.index(node, self.value(node), role)

    def constant(self, node: ast.expr, role: str) -> int:
        number = build.integer_value(self.index(node, role))
        if number is None:
            message = f"{role} must be a constant, but `{self.source.quote(node)}` is known only at run time"
            raise self.source.error(node, "not-constant", message)
        return number

    def number(self, node: ast.expr, result: Result) -> Value:
        if isinstance(result, Value):
            return result
        text = self.source.quote(node)
        if result == [] and isinstance(node, ast.Call):
            raise self.source.error(node, "bad-return", f"`{text}` has no value: the helper returns nothing")
        if isinstance(result, Buffer):
            rank = len(result.shape)
            needs = counted(rank, "subscript") if rank else "the subscript `[()]`"
            message = f"`{text}` is a buffer of rank {rank}, not a number; it needs {needs}"
        else:
            message = f"`{text}` is a tuple, not a number; unpack it first, as in `a, b = ...`"
        raise self.source.error(node, "not-a-number", message)

    def shallow(self, value: Value) -> Value:
        expr = self.builder.shallow(value.expr)
        return value if expr is value.expr else Value(expr, value.weak)

    def opcode(self, node: ast.expr | ast.stmt, operator: ast.AST) -> Opcode:
        if type(operator) not in OPERATORS:
            raise self.source.unsupported(node, operator)
        return OPERATORS[type(operator)]

    def _outside_language(self, node: ast.expr) -> CompileError:
        if isinstance(node, ast.Constant):
            return self.source.unsupported(node, _OTHER_LITERALS.get(type(node.value), f"`{self.source.quote(node)}`"))
        return self.source.unsupported(node)

    def _name(self, node: ast.Name) -> Value | Buffer:
        name, module = node.id, self.scope.module
        if self.scope.is_local(name):
            return self.scope.read(node)
        if isinstance(constant := module.constants.get(name), Table):
            self.scope.literal_buffers |= {constant.buffer} if constant.weak else set()
            return constant.buffer
        if constant:
            return constant
        if name in _CONSTANTS and name not in module.definitions:
            return _CONSTANTS[name]
        if name in module.definitions or name in calls.BUILTINS:
            raise self.source.error(node, "not-a-number", f"`{name}` is a function; call it, as in `{name}(...)`")
        hint = suggestion(name, [*self.scope.visible(), *_CONSTANTS, "True", "False"])
        raise self.source.error(node, "unknown-name", f"`{name}` is not defined{hint}")

    def _binary(self, node: ast.BinOp) -> Value:
        chain = [node]
        while isinstance(chain[-1].left, ast.BinOp):
            chain.append(chain[-1].left)
        value = self.value(chain[-1].left)
        for link in reversed(chain):
            code = self.opcode(link, link.op)
            value = self.shallow(self.arithmetic.operator(link, code, value, self.value(link.right)))
        return value

    def _unary(self, node: ast.UnaryOp) -> Value:
        if isinstance(node.op, ast.Not):
            return Value(build.negation(self.condition(node.operand)), weak=True)
        value = self.value(node.operand)
        return (
            value
            if isinstance(node.op, ast.UAdd)
            else self.arithmetic.operator(node, self.opcode(node, node.op), value)
        )

    def _comparison(self, node: ast.Compare) -> Value:
        left = self.value(node.left)
        holds: Expr = build.TRUE
        weak = True
        for operator, operand in zip(node.ops, node.comparators, strict=True):
            code = self.opcode(node, operator)
            with self.builder.diverted() as block:
                right = self.value(operand)
            if operand is not node.comparators[-1] and (block or not self.builder.is_cheap(right.expr)):
                # The next link reads it too. It gets a value on every path, though only this one's is used.
                kept = self.builder.temporary(right.type)
                if holds != build.TRUE:
                    self.builder.emit(Assign(kept, build.const(0, right.type), self.builder.loc))
                block.append(Assign(kept, right.expr, self.builder.loc))
                right = Value(kept, right.weak)
            link = self.arithmetic.operator(node, code, left, right)
            holds = self.builder.shallow(self.builder.choose(holds, (block, link.expr), ([], build.FALSE)))
            left, weak = right, weak and link.weak
        return Value(holds, weak)

    def _logical(self, node: ast.BoolOp, *, as_condition: bool) -> Value:
        """As in Python, `a or b` is one of its operands."""
        first, *others = node.values
        value = Value(self.condition(first)) if as_condition else self.value(first)
        is_and = isinstance(node.op, ast.And)
        for other in others:
            with self.builder.diverted() as block:
                following = Value(self.condition(other)) if as_condition else self.value(other)
            if value.type.is_bool:
                decided = Value(build.FALSE if is_and else build.TRUE, value.weak)
            else:
                decided = value = Value(self.builder.reusable(value.expr), value.weak)
            sides = [(block, following), ([], decided)]
            value = self.shallow(self._choose(node, truth(value), *(sides if is_and else reversed(sides))))
        return value

    def _conditional(self, node: ast.IfExp) -> Value:
        condition = self.condition(node.test)
        with self.builder.diverted() as first:
            then = self.value(node.body)
        with self.builder.diverted() as second:
            otherwise = self.value(node.orelse)
        return self._choose(node, condition, (first, then), (second, otherwise))

    def _choose(self, node: ast.expr, condition: Expr, *sides: tuple[list[Stmt], Value]) -> Value:
        kind = self.arithmetic.common(node, [value.kind for _, value in sides])
        then, otherwise = ((block, self.arithmetic.convert(node, value, kind.type)) for block, value in sides)
        return Value(self.builder.choose(condition, then, otherwise), kind.weak)
