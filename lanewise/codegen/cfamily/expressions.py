"""Expressions, with the language's meaning in place of C's: integers wrap, and nothing is undefined."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import ClassVar

import numpy as np

from lanewise import ir
from lanewise.codegen.cfamily.code import Code, Precedence, call, infix, prefix
from lanewise.codegen.cfamily.ranges import Range, exact_range
from lanewise.identifiers import Names
from lanewise.ir import Opcode, build, tables

OPERATORS = {
    Opcode.ADD: "+",
    Opcode.SUB: "-",
    Opcode.MUL: "*",
    Opcode.DIV: "/",
    Opcode.QUOT: "/",
    Opcode.REM: "%",
    Opcode.AND: "&",
    Opcode.OR: "|",
    Opcode.XOR: "^",
    Opcode.EQ: "==",
    Opcode.NE: "!=",
    Opcode.LT: "<",
    Opcode.LE: "<=",
    Opcode.GT: ">",
    Opcode.GE: ">=",
}
_LIBRARY_NAMES = {Opcode.ABS: "fabs", Opcode.ROUND: "rint", Opcode.MULADD: "fma"}


def unsigned(type_: ir.Type) -> ir.Type:
    return ir.Type("u", type_.bits)


class ExpressionPrinter:
    """The public methods are what a dialect may override. The defaults are standard C++."""

    helper_prefix: ClassVar[str] = "static inline"
    table_prefix: ClassVar[str] = "alignas({}) static const"
    long_suffix: ClassVar[str] = "LL"

    def __init__(self, taken: Iterable[str] = ()) -> None:
        """`taken` are the identifiers that the rest of the file uses, beside those that start with `lw_`."""
        self.helpers: dict[str, str] = {}  # the support code that was used, by name, each after what it needs
        self.taken = list(taken)
        self.names = Names(self.taken)
        self._functions = Names(self.taken, may_hide_library=True)
        self._tables = Names(may_hide_library=True)
        self.ranges: dict[ir.Var, Range] = {}

    def type_name(self, type_: ir.Type) -> str:
        """An f16 or bf16 is held as its bits."""
        if type_.lanes > 1:
            raise NotImplementedError(f"{type(self).__name__} has no vector types")
        if type_.is_bool:
            return "bool"
        if type_.is_float and not type_.is_storage:
            return "float" if type_.bits == 32 else "double"
        return f"{'int' if type_.is_signed else 'uint'}{type_.bits}_t"

    def memory_type_name(self, type_: ir.Type) -> str:
        """A bool in memory is a byte, which may hold any value."""
        return self.type_name(ir.U8.widened(type_.lanes) if type_.is_bool else type_)

    def library_call(self, name: str, type_: ir.Type, args: Sequence[Code]) -> Code:
        """A function of C's math library, by its name for a double."""
        return call(name + "f" * (type_.bits == 32), *args)

    def float_arithmetic(self, code: Opcode, type_: ir.Type, a: Code, b: Code) -> Code:
        """One rounding: the compiler must be kept from fusing these."""
        return infix(a, OPERATORS[code], b)

    def bitcast(self, value: Code, source: ir.Type, target: ir.Type) -> Code:
        """Between a float and an integer."""
        body = f"{self.type_name(target)} r; memcpy(&r, &a, sizeof r); return r;"
        return call(self.helper(f"lw_{source}_as_{target}", target, {"a": source}, body), value)

    def float_to_integer(self, value: Code, source: ir.Type, target: ir.Type) -> Code:
        """Truncates, saturates, and gives 0 for NaN."""
        floor, ceiling = (self.constant(build.const(end, source)) for end in (target.lowest, target.highest + 1))
        lowest, highest = (self.constant(build.const(end, target)) for end in (target.lowest, target.highest))
        body = f"return a >= {ceiling} ? {highest} : a > {floor} ? ({self.type_name(target)})a : a == a ? {lowest} : 0;"
        return call(self.helper(f"lw_{source}_to_{target}", target, {"a": source}, body), value)

    def storage_cast(self, value: Code, source: ir.Type, target: ir.Type) -> Code:
        """To or from f16 or bf16, for a dialect that has told `mathlib.expand` to leave those."""
        raise NotImplementedError(f"{type(self).__name__} cannot cast {source} to {target}")

    def intrinsic(self, expr: ir.Intrinsic) -> Code:
        raise NotImplementedError(f"{type(self).__name__} has no intrinsic {expr.name}")

    def vector_expression(self, expr: ir.Expr) -> Code:
        """A vector, or an EXTRACT from one."""
        raise NotImplementedError(f"{type(self).__name__} has no vector types")

    def helper(self, name: str, result: ir.Type, params: Mapping[str, ir.Type], body: str) -> str:
        """Adds a one-line function to the file, and returns its name."""
        if name not in self.helpers:
            declared = ", ".join(f"{self.type_name(type_)} {param}" for param, type_ in params.items())
            self.helpers[name] = f"{self.helper_prefix} {self.type_name(result)} {name}({declared}) {{ {body} }}"
        return name

    def name(self, thing: ir.Var | ir.Buffer | ir.Function) -> str:
        """The compiler's own variables and buffers end in a dot and a suffix, which a reader is spared."""
        if isinstance(thing, ir.Function):
            return f"lw_{'math' if thing.builtin else 'fn'}_{self._functions.of(thing, thing.name)}"
        if isinstance(thing, ir.Buffer) and thing.contents:
            return self._table(thing)
        return self.names.of(thing, thing.name.partition(".")[0])

    def _table(self, table: ir.Buffer) -> str:
        """Adds a table to the file, and returns its name. To a device compiler only the bits of NAN are constant."""
        name, count, dtype = f"lw_table_{self._tables.of(table, table.name)}", len(table.contents), table.dtype
        as_bits = not dtype.is_storage and not all(map(math.isfinite, table.contents))
        if name not in self.helpers:
            element, values = self.memory_type_name(dtype), tables.constants(table)
            declared = f"{element} {name}[{count}]"
            if as_bits:
                words = np.frombuffer(tables.packed(table), f"<u{dtype.itemsize}").tolist()
                values = [ir.Const(word, unsigned(dtype)) for word in words]
                declared = f"union {{ {self.type_name(unsigned(dtype))} bits[{count}]; {element} at[{count}]; }} {name}"
            texts = [self.constant(value).text for value in values]
            rows = "{\n" + "".join(f"    {', '.join(texts[at : at + 8])},\n" for at in range(0, count, 8)) + "}"
            initializer = f"{{{rows}}}" if as_bits else rows
            self.helpers[name] = f"{self.table_prefix.format(table.align)} {declared} = {initializer};"
        return f"{name}.at" if as_bits else name

    def element(self, access: ir.Load | ir.Store) -> str:
        """The element that an access starts at. It lies inside its buffer, so its offset cannot overflow."""
        buffer = access.buffer
        terms = [
            self._plain_product(index, stride)
            for index, stride in zip(access.indices, buffer.strides, strict=True)
            if build.ZERO not in (index, stride)
        ]
        terms += [
            self.value(term) for term in (buffer.offset, access.offset) if term not in (None, build.ZERO) and term
        ]
        index = " + ".join(term.at_least(Precedence.SUM + (at > 0)) for at, term in enumerate(terms))
        return f"{self.name(buffer.root)}[{index or 0}]"

    def _plain_product(self, index: ir.Expr, stride: ir.Expr) -> Code:
        if build.ONE in (index, stride):
            return self.value(stride if index == build.ONE else index)
        left, right = self._operands((index, stride))
        return infix(left, "*", right)

    def value(self, expr: ir.Expr) -> Code:
        """An expression in a place that converts it to its type, where a literal needs no suffix."""
        if (
            isinstance(expr, ir.Const)
            and expr.type.is_signed
            and isinstance(expr.value, int)
            and abs(expr.value) < 2**31
        ):
            return self.constant(ir.Const(expr.value, ir.I32))
        return self.expression(expr)

    def expression(self, expr: ir.Expr) -> Code:
        if isinstance(expr, ir.Var):
            return Code(self.name(expr), range=self.ranges.get(expr))
        if isinstance(expr, ir.Intrinsic):
            return self.intrinsic(expr)
        if expr.type.lanes > 1 and not (isinstance(expr, ir.Load) and expr.type == expr.buffer.dtype):
            return self.vector_expression(expr)
        match expr:
            case ir.Const():
                return self.constant(expr)
            case ir.Op():
                return self.operation(expr)
            case ir.Load():
                element = Code(self.element(expr))
                return infix(element, "!=", Code("0")) if expr.type == ir.BOOL else element
            case ir.Select():
                return self._choice(expr)
            case ir.Call():
                return call(self.name(expr.callee), *map(self.value, expr.args))
            case ir.Address():
                return Code(f"({self.type_name(ir.I64)})(uintptr_t){self.name(expr.buffer)}", Precedence.PREFIX)
        return self.vector_expression(expr)

    def constant(self, constant: ir.Const) -> Code:
        value, type_ = constant.value, constant.type
        assert not isinstance(value, tuple)
        if type_.is_bool:
            return Code("true" if value else "false")
        if type_.is_storage:
            return Code(hex(type_.stored_bits(value)))
        if type_.is_float:
            if np.isfinite(value):
                text = f"{np.float32(abs(value))!s}f" if type_ == ir.F32 else repr(abs(float(value)))
                magnitude = Code(text)
            else:
                magnitude = self._convert(Code("NAN" if np.isnan(value) else "INFINITY"), type_)
            return prefix("-", magnitude) if np.signbit(value) else magnitude
        assert isinstance(value, int)
        suffix = "U" * (type_ in (ir.U32, ir.U64)) + self.long_suffix * (type_.bits == 64)
        if value == type_.lowest and type_ in (ir.I32, ir.I64):
            return Code(f"({value + 1}{suffix} - 1)", range=Range(value, value))
        return Code(f"{value}{suffix}", Precedence.PREFIX if value < 0 else Precedence.ATOM, Range(value, value))

    def operation(self, op: ir.Op) -> Code:
        code, type_ = op.code, op.args[0].type
        if type_.lanes > 1:
            return self.vector_expression(op)
        if code in (Opcode.CAST, Opcode.TO_INT, Opcode.BITCAST):
            return self._cast(op)
        args = self._operands(op.args)
        if code in ir.COMPARISONS:
            return infix(args[0], OPERATORS[code], args[1])
        if code in (Opcode.MIN, Opcode.MAX) and not type_.is_bool:
            return self._extreme(code, type_, *args)
        if type_.is_bool:
            return _logic(code, args)
        return (
            self._float_operation(code, type_, args) if type_.is_float else self._integer_operation(code, type_, args)
        )

    def _operands(self, args: Sequence[ir.Expr]) -> list[Code]:
        """A literal takes its C type from the other operand, if that is no literal."""
        literal = all(isinstance(arg, ir.Const) for arg in args)
        return list(map(self.expression if literal else self.value, args))

    def _choice(self, expr: ir.Select) -> Code:
        condition = self.expression(expr.condition)
        then, otherwise = self._operands((expr.then, expr.otherwise))
        parts = (part.at_least(Precedence.LOGIC) for part in (condition, then, otherwise))
        known = then.range.union(otherwise.range) if then.range and otherwise.range else None
        return Code("{} ? {} : {}".format(*parts), Precedence.CHOICE, known)

    def _convert(self, value: Code, type_: ir.Type) -> Code:
        return prefix(f"({self.type_name(type_)})", value)

    def _cast(self, op: ir.Op) -> Code:
        source, target, value = op.args[0].type, op.type, self.expression(op.args[0])
        if source == target:
            return value
        if op.code is Opcode.BITCAST:
            floats = [type_.is_float and not type_.is_storage for type_ in (source, target)]
            return self.bitcast(value, source, target) if any(floats) else self._convert(value, target)
        if source.is_storage or target.is_storage:
            return self.storage_cast(value, source, target)
        if target.is_bool:
            return infix(value, "!=", Code("0"))
        if source.is_float and target.is_integer:
            return self.float_to_integer(value, source, target)
        known = None if target.is_float else value.range or Range.of(source)
        return self._convert(value, target)._replace(range=known if known and known.fits(target) else None)

    def _extreme(self, code: Opcode, type_: ir.Type, a: Code, b: Code) -> Code:
        keeps_nan = " || a != a" if type_.is_float else ""
        body = f"return a {'<' if code is Opcode.MIN else '>'} b{keeps_nan} ? a : b;"
        result = call(self.helper(f"lw_{code.name.lower()}_{type_}", type_, {"a": type_, "b": type_}, body), a, b)
        if type_.is_float:
            return result
        return result._replace(range=exact_range(code, a.range or Range.of(type_), b.range or Range.of(type_)))

    def _float_operation(self, code: Opcode, type_: ir.Type, args: list[Code]) -> Code:
        if code in (Opcode.ADD, Opcode.SUB, Opcode.MUL, Opcode.DIV):
            return self.float_arithmetic(code, type_, *args)
        if code is Opcode.NEG:
            return prefix("-", args[0])
        if code is Opcode.ISNAN:
            return call(self.helper(f"lw_isnan_{type_}", ir.BOOL, {"a": type_}, "return a != a;"), *args)
        assert code not in (Opcode.FLOORDIV, Opcode.MOD), f"{code.name} must be expanded before printing"
        return self.library_call(_LIBRARY_NAMES.get(code, code.name.lower()), type_, args)

    def _integer_operation(self, code: Opcode, type_: ir.Type, args: list[Code]) -> Code:
        match code:
            case Opcode.NEG:
                return self._integer_operation(Opcode.SUB, type_, [self.constant(build.const(0, type_)), *args])
            case Opcode.NOT:
                return self._convert(prefix("~", args[0]), type_) if type_.bits < 32 else prefix("~", args[0])
            case Opcode.ABS if type_.is_signed:
                negated = self._integer_operation(Opcode.NEG, type_, [Code("a")])
                return call(
                    self.helper(f"lw_abs_{type_}", type_, {"a": type_}, f"return a < 0 ? {negated} : a;"), *args
                )
            case Opcode.ABS:
                return args[0]
            case Opcode.FMA | Opcode.MULADD:
                product = self._integer_operation(Opcode.MUL, type_, [self._convert(args[0], type_), args[1]])
                return self._integer_operation(Opcode.ADD, type_, [product, args[2]])
            case Opcode.SHL | Opcode.SHR:
                return self._shift(code, type_, *args)
            case Opcode.FLOORDIV | Opcode.MOD | Opcode.POW:
                return self._layout_operation(code, type_, *args)
        a, b = args
        plain = infix(a, OPERATORS[code], b)
        known = exact_range(code, a.range or Range.of(type_), b.range or Range.of(type_))
        if known and known.fits(type_):
            return plain._replace(range=known)
        if code not in (Opcode.ADD, Opcode.SUB, Opcode.MUL) or type_ in (ir.U32, ir.U64):
            return plain
        if known and known.fits(ir.I32):
            return self._convert(plain, type_)
        wide = self.type_name(ir.Type("u", max(type_.bits, 32)))
        body = f"return ({self.type_name(type_)})(({wide})a {OPERATORS[code]} ({wide})b);"
        return call(self.helper(f"lw_{code.name.lower()}_{type_}", type_, {"a": type_, "b": type_}, body), a, b)

    def _layout_operation(self, code: Opcode, type_: ir.Type, a: Code, b: Code) -> Code:
        """`mathlib.expand` does not reach into a view's offset and strides."""
        if code is not Opcode.POW and a.range and b.range and a.range.low >= 0 and b.range.low > 0:
            return self._integer_operation(Opcode.REM if code is Opcode.MOD else Opcode.QUOT, type_, [a, b])
        own, wide = self.type_name(type_), self.type_name(ir.U64)
        minus_one = "b < 0 && b == -1"
        rounds = "a % b != 0 && (a < 0) != (b < 0)"
        body = {
            Opcode.FLOORDIV: f"return b == 0 ? 0 : {minus_one} ? ({own})(0 - ({wide})a) : a / b - ({rounds});",
            Opcode.MOD: f"return b == 0 || ({minus_one}) ? 0 : a % b + ({rounds} ? b : 0);",
            Opcode.POW: f"{wide} r = b >= 0, x = a; for (; b > 0; b /= 2, x *= x) r *= b % 2 ? x : 1; return ({own})r;",
        }[code]
        return call(self.helper(f"lw_{code.name.lower()}_{type_}", type_, {"a": type_, "b": type_}, body), a, b)

    def _shift(self, code: Opcode, type_: ir.Type, value: Code, count: Code) -> Code:
        wide, own = ir.Type("u", max(type_.bits, 32)), self.type_name(type_)
        if count.range and count.range.low >= 0 and count.range.high < type_.bits:
            if value.range and value.range.low == value.range.high:  # a literal, which would be shifted as an int
                value = self._convert(value, type_)._replace(range=value.range)
            known = exact_range(code, value.range or Range.of(type_), count.range)
            if code is Opcode.SHR or (known and known.fits(type_)):
                return infix(value, ">>" if code is Opcode.SHR else "<<", count)._replace(range=known)
            if type_ == wide:
                return infix(value, "<<", count)
            return self._convert(infix(self._convert(value, wide), "<<", count), type_)
        shifted = "a >> b" if code is Opcode.SHR else f"({own})(({self.type_name(wide)})a << b)"
        beyond = f"a >> {type_.bits - 1}" if code is Opcode.SHR and type_.is_signed else "0"
        body = f"return ({self.type_name(unsigned(type_))})b < {type_.bits} ? {shifted} : {beyond};"
        return call(self.helper(f"lw_{code.name.lower()}_{type_}", type_, {"a": type_, "b": type_}, body), value, count)


def _logic(code: Opcode, args: list[Code]) -> Code:
    """NumPy's arithmetic on bools. Operands have no effects, so skipping one is not observable."""
    if code is Opcode.NOT:
        return prefix("!", args[0])
    if code is Opcode.ABS:
        return args[0]
    operator = "!=" if code is Opcode.XOR else "&&" if code in (Opcode.AND, Opcode.MUL, Opcode.MIN) else "||"
    return infix(args[0], operator, args[1])
