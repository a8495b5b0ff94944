"""Exact reasoning about affine conditions, with isl. What is not affine becomes an unknown within its known range."""

from collections.abc import Callable, Collection, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import reduce
from typing import TYPE_CHECKING, NamedTuple

from lanewise.analysis.ranges import LARGEST_SIZE, WRAPS
from lanewise.ir import BOOL, COMPARISONS, I64, Const, Expr, For, Op, Opcode, Select, Var, build

if TYPE_CHECKING:
    import islpy

_MOST_OPERATIONS = 200_000
_RELATIONS = {Opcode.EQ: "=", Opcode.NE: "!=", Opcode.LT: "<", Opcode.LE: "<=", Opcode.GT: ">", Opcode.GE: ">="}

# Says which occurrences of an expression have one value. None makes it a parameter, fixed for the whole call.
Identify = Callable[[Expr], Hashable | None]


class Term(NamedTuple):
    text: str
    magnitude: int  # from WRAPS up, the machine's value may differ from the mathematical one


class TooHard(Exception):
    pass


@dataclass
class System:
    """A conjunction of constraints. It stays `exact` while it allows only what the program can really do."""

    sizes: Collection[Var]
    exact: bool = True
    constraints: list[str] = field(default_factory=list)
    parameters: dict[Expr, Term] = field(default_factory=dict)
    unknowns: dict[Hashable, Term] = field(default_factory=dict)

    def enter(self, loop: For, outside: Identify, inside: Identify) -> Term:
        """Adds an iteration of `loop`; returns its variable."""
        start, stop = self.value(loop.start, outside), self.value(loop.stop, outside)
        var = self._unknown((loop.var, inside(loop.var)), max(start.magnitude, stop.magnitude))
        order = "{} <= {} < {}" if loop.step > 0 else "{} >= {} > {}"
        self.constraints.append(order.format(start.text, var.text, stop.text))
        if abs(loop.step) > 1:
            self.constraints.append(f"({var.text} - {start.text}) mod {abs(loop.step)} = 0")
        return var

    def assume(self, condition: Expr, identify: Identify, holds: bool = True) -> None:
        self.constraints.append(self._formula(condition, identify, holds))

    def value(self, expr: Expr, identify: Identify) -> Term:
        term = self.ring_value(expr, identify)
        return term if term.magnitude < WRAPS else self._opaque(expr, identify)

    def ring_value(self, expr: Expr, identify: Identify) -> Term:
        """The value with no wrapping. Where that lies in a buffer's bounds, the machine's value is the same."""
        match expr:
            case Const(int(value)):
                return Term(f"({int(value)})", min(abs(value), WRAPS - 1))
            case Op(Opcode.CAST, (narrow,)) if narrow.type.is_integer and narrow.type.highest <= expr.type.highest:
                if narrow.type.lowest >= expr.type.lowest:
                    return self.value(narrow, identify)
            case Op(Opcode.ADD | Opcode.SUB as code, (a, b)) if expr.type == I64:
                left, right = self.ring_value(a, identify), self.ring_value(b, identify)
                sign = "+" if code is Opcode.ADD else "-"
                return Term(f"({left.text} {sign} {right.text})", left.magnitude + right.magnitude)
            case Op(Opcode.NEG, (a,)) if expr.type == I64:
                return self.ring_value(build.mul(a, -1), identify)
            case Op(Opcode.MUL, (a, Const(int(by))) | (Const(int(by)), a)) if expr.type == I64:
                term = self.ring_value(a, identify)
                return Term(f"({by} * {term.text})", abs(by) * term.magnitude)
            case Op(Opcode.SHL | Opcode.SHR as code, (a, Const(int(by)))) if expr.type == I64 and 0 <= by < 62:
                return self.ring_value((build.mul if code is Opcode.SHL else build.floordiv)(a, 1 << by), identify)
            case Op(Opcode.FLOORDIV, (a, Const(int(by)))) if by > 0:
                term = self.value(a, identify)
                return Term(f"floor({term.text} / {by})", term.magnitude)
            case Op(Opcode.MOD, (a, Const(int(by)))) if by > 0:
                return Term(f"({self.value(a, identify).text} mod {by})", min(by, WRAPS - 1))
            case Op(Opcode.MIN, (Op(Opcode.MAX, (_, low)) as raised, high)):  # a clamp is no larger than its limits
                term = self._choice(expr, build.lt(raised, high), raised, high, identify)
                return Term(term.text, max(self.value(limit, identify).magnitude for limit in (low, high)))
            case Op(Opcode.MIN | Opcode.MAX as code, (a, b)):
                return self._choice(
                    expr, build.op(Opcode.LT if code is Opcode.MIN else Opcode.GT, a, b), a, b, identify
                )
            case Op(Opcode.ABS, (a,)) if expr.type == I64:
                return self._choice(expr, build.ge(a, 0), a, build.mul(a, -1), identify)
            case Select(condition, a, b):
                return self._choice(expr, condition, a, b, identify)
        return self._opaque(expr, identify)

    def _choice(self, expr: Expr, condition: Expr, a: Expr, b: Expr, identify: Identify) -> Term:
        key = (expr, identify(expr))
        if key not in self.unknowns:
            then, otherwise = self.value(a, identify), self.value(b, identify)
            name = self._unknown(key, max(then.magnitude, otherwise.magnitude)).text
            yes, no = (self._formula(condition, identify, holds) for holds in (True, False))
            self.constraints.append(f"(({yes} and {name} = {then.text}) or ({no} and {name} = {otherwise.text}))")
        return self.unknowns[key]

    def _unknown(self, key: Hashable, magnitude: int) -> Term:
        return self.unknowns.setdefault(key, Term(f"u{len(self.unknowns)}", magnitude))

    def _opaque(self, expr: Expr, identify: Identify) -> Term:
        identity = identify(expr)
        if known := self.parameters.get(expr) if identity is None else self.unknowns.get((expr, identity)):
            return known
        low, high = (0, LARGEST_SIZE) if expr in self.sizes else (expr.type.lowest, expr.type.highest)
        magnitude = min(max(-low, high), WRAPS - 1)
        if identity is None:
            term = self.parameters[expr] = Term(f"p{len(self.parameters)}", magnitude)
        else:
            term, self.exact = self._unknown((expr, identity), magnitude), False
        if low == 0:
            self.constraints.append(f"{term.text} >= 0")
        if expr.type.bits < 64:
            self.constraints.append(f"{low} <= {term.text} <= {high}")
        self._bound_by_operands(expr, term.text, identify)
        return term

    def _bound_by_operands(self, expr: Expr, name: str, identify: Identify) -> None:
        match expr:
            case Op(Opcode.MOD, (_, divisor)):
                by = self.value(divisor, identify).text
                self.constraints.append(f"({by} <= 0 or 0 <= {name} < {by})")
            case Op(Opcode.AND, (_, Const(int(mask))) | (Const(int(mask)), _)) if mask >= 0:
                self.constraints.append(f"0 <= {name} <= {int(mask)}")

    def _formula(self, condition: Expr, identify: Identify, holds: bool) -> str:
        def both(a: Expr, b: Expr, conjunction: bool) -> str:
            word = "and" if conjunction == holds else "or"
            return f"({self._formula(a, identify, holds)} {word} {self._formula(b, identify, holds)})"

        match condition:
            case Const(value):
                return "0 = 0" if value == holds else "0 = 1"
            case Op(Opcode.NOT, (a,)):
                return self._formula(a, identify, not holds)
            case Op(Opcode.AND, (a, b)) | Select(a, b, Const(False)):
                return both(a, b, True)
            case Op(Opcode.OR, (a, b)) | Select(a, Const(True), b):
                return both(a, b, False)
            case Op(Opcode.CAST, (a,)) if a.type.is_integer:
                return self._formula(build.ne(a, 0), identify, holds)
            case Op(code, (a, b)) if code in COMPARISONS and a.type.is_integer:
                relation = f"({self.value(a, identify).text} {_RELATIONS[code]} {self.value(b, identify).text})"
                return relation if holds else f"(not {relation})"
        if identify(condition) is None:
            return f"({self._opaque(condition, identify).text} = {int(holds)})"
        self.exact = False
        return "0 = 0"

    def solutions(self, *more: str, shown: str = "") -> "islpy.Set":
        """The parameters' values, and those of the unknown named `shown`, for which everything holds."""
        import islpy

        return islpy.Set(self.text(*more, shown=shown))

    def text(self, *more: str, shown: str = "") -> str:
        hidden = ", ".join(term.text for term in self.unknowns.values())
        formula = " and ".join(["0 = 0", *self.constraints, *more])
        if hidden:
            formula = f"exists {hidden} : {formula}"
        names = ", ".join(term.text for term in self.parameters.values())
        return f"[{names}] -> {{ [{shown}] : {formula} }}"

    def as_condition(self, members: "islpy.Set", given: "islpy.Set") -> Expr | None:
        """An expression that tests the parameters for membership, or None if evaluating it could wrap."""
        import islpy

        context = given.params()
        tree = islpy.AstBuild.from_context(context).expr_from_set(members.params().gist(context).coalesce())
        names = {term.text: (build.cast(expr, I64), term.magnitude) for expr, term in self.parameters.items()}
        condition, magnitude = _from_isl(tree, names)
        return build.cast(condition, BOOL) if magnitude < WRAPS - 1 else None


_FROM_ISL = {
    **dict.fromkeys(("and_", "and_then"), Opcode.AND),
    **dict.fromkeys(("or_", "or_else"), Opcode.OR),
    **dict.fromkeys(("div", "fdiv_q", "pdiv_q"), Opcode.FLOORDIV),
    **dict.fromkeys(("pdiv_r", "zdiv_r"), Opcode.MOD),
    **{name: Opcode[name.upper()] for name in ("max", "min", "add", "sub", "mul", "eq", "le", "lt", "ge", "gt")},
}


def _from_isl(tree: "islpy.AstExpr", names: dict[str, tuple[Expr, int]]) -> tuple[Expr, int]:
    """The expression, and a bound on the magnitude of every value in it."""
    import islpy

    match islpy.ast_expr_type(tree.get_type()).name:
        case "int":
            value = tree.get_val().to_python()
            return build.const(value), abs(value)
        case "id":
            return names[tree.get_id().get_name()]
    parts = [_from_isl(tree.get_op_arg(at), names) for at in range(tree.get_op_n_arg())]
    args, magnitudes = [part[0] for part in parts], [part[1] for part in parts]
    if (kind := islpy.ast_expr_op_type(tree.get_op_type()).name) == "minus":
        return build.mul(args[0], -1), magnitudes[0]
    if kind not in _FROM_ISL:
        raise TooHard
    code = _FROM_ISL[kind]
    if code in (Opcode.AND, Opcode.OR):
        args = [build.cast(arg, BOOL) for arg in args]
    magnitude = magnitudes[0] * max(magnitudes[1], 1) if code is Opcode.MUL else sum(magnitudes)
    return reduce(lambda a, b: build.binary(code, a, b), args), magnitude


@contextmanager
def bounded_effort() -> Iterator[None]:
    """Turns a question that takes isl too many steps into `TooHard`."""
    import islpy

    context = islpy.DEFAULT_CONTEXT
    context.reset_operations()
    context.set_max_operations(_MOST_OPERATIONS)
    try:
        yield
    except islpy.Error as error:
        raise TooHard from error
    finally:
        context.set_max_operations(0)
