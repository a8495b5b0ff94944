"""Does integer arithmetic in the narrowest lanes that give the same result.

    u8((i32(a) * w + i32(b) * (256 - w)) >> 8)      ->      u8((u16(a) * u16(w) + u16(b) * u16(256 - w)) >> 8)

Sums, products and logic need no more bits of their operands than are wanted of their result. The other operations
narrow where their operands' values fit.
"""

from collections import Counter

from lanewise.analysis.liveness import without_dead_assignments
from lanewise.frontend.intervals import Interval, interval
from lanewise.ir import (
    COMPARISONS,
    I8,
    I16,
    I32,
    I64,
    U8,
    U16,
    U32,
    U64,
    Assign,
    Block,
    Const,
    Expr,
    Op,
    Opcode,
    Select,
    Stmt,
    Type,
    Var,
    build,
    walk,
)
from lanewise.ir.builder import Code

_MODULAR = frozenset({Opcode.ADD, Opcode.SUB, Opcode.MUL, Opcode.NEG, Opcode.AND, Opcode.OR, Opcode.XOR, Opcode.NOT})
_EXACT = frozenset({Opcode.MIN, Opcode.MAX, Opcode.ABS, Opcode.SHR, Opcode.FLOORDIV, Opcode.MOD})
# x86 has none of these for bytes.
_NOT_FOR_BYTES = frozenset({Opcode.MUL, Opcode.SHL, Opcode.SHR, Opcode.FLOORDIV, Opcode.MOD})
_TYPES = {8: (U8, I8), 16: (U16, I16), 32: (U32, I32)}


def narrowed(code: Code, body: Block, var: Var, results: frozenset[Var]) -> Block:
    """The body of the loop over `var`. It leaves `results` for later."""
    casts = (part for part in walk.expressions(body) if isinstance(part, Op) and part.code is Opcode.CAST)
    if not any(cast.type.is_integer and cast.args[0].type.bits < cast.type.bits for cast in casts):
        return body
    narrowing = _Narrowing(code, body, var, results)
    changed = walk.rewrite_block(body, narrowing.root)
    return without_dead_assignments(narrowing.with_twins(changed), results) if changed != body else body


class _Narrowing:
    def __init__(self, code: Code, body: Block, var: Var, results: frozenset[Var]) -> None:
        self.changing = {var, *walk.assigned_in(body)}
        writes = Counter(each for stmt in walk.statements(body) for each in walk.writes(stmt))
        assignments = (stmt for stmt in walk.statements(body) if isinstance(stmt, Assign))
        self.known: dict[Var, Interval] = {}
        self.twins: dict[tuple[Var, int], Assign] = {}  # each holds so many of a temporary's low bits
        for stmt in assignments:
            if stmt.target.type.is_integer and writes[stmt.target] == 1 and stmt.target not in results:
                self.known[stmt.target] = interval(stmt.value, self.known)
                for bits in (each for each in _TYPES if each < stmt.target.type.bits):
                    if low := self._low(stmt.value, bits, bits):
                        self.twins[stmt.target, bits] = Assign(code.fresh(stmt.target.name, low.type), low)

    def with_twins(self, block: Block) -> Block:
        result: list[Stmt] = []
        for stmt in block:
            twins = (self.twins.get((var, bits)) for var in walk.writes(stmt) for bits in _TYPES)
            result += (*filter(None, twins), walk.map_blocks(stmt, self.with_twins))
        return tuple(result)

    def root(self, expr: Expr) -> Expr:
        """Narrows what feeds a conversion or a comparison."""
        if not isinstance(expr, Op) or not expr.args[0].type.is_integer or self._is_shared(expr):
            return expr
        for bits in (each for each in _TYPES if each < expr.args[0].type.bits):
            if expr.code is Opcode.CAST and expr.type.is_integer and expr.type.bits <= bits:
                if low := self._low(expr.args[0], bits, expr.type.bits):
                    return build.cast(low, expr.type)
            elif expr.code in COMPARISONS and (exact := self._exact(expr.args, bits)):
                return build.op(expr.code, *exact)
            elif expr.code is Opcode.CAST and expr.type.is_float and (exact := self._exact(expr.args, max(bits, 32))):
                return build.cast(exact[0], expr.type) if expr.args[0].type.bits > 32 else expr
        return self._checked(expr)

    def _checked(self, test: Op) -> Expr:
        """A check of a narrow subscript."""
        match test:
            case Op(Opcode.LT, (Op(Opcode.CAST, (index,)), extent)) if (index.type, extent.type) == (I64, U64):
                if self._is_shared(extent) and interval(index, self.known).fits(I32):
                    # Negative values lie at the top of both types, and so do the extents that exceed any of them.
                    is_high = build.ge(extent, U64.highest - I32.highest)
                    limit = build.select(is_high, extent, build.minimum(extent, 1 << 31))
                    low = self._low(index, 32, 32)
                    return build.lt(low, build.cast(limit, U32)) if low else test
        return test

    def _is_shared(self, expr: Expr) -> bool:
        return walk.variables(expr).isdisjoint(self.changing)

    def _exact(self, operands: tuple[Expr, ...], bits: int) -> list[Expr] | None:
        """The operands in one type of so many bits that holds all their values."""
        spans = [interval(each, self.known) for each in operands]
        type_ = next((each for each in _TYPES[bits][::-1] if all(span.fits(each) for span in spans)), None)
        lows = [low for each in operands if type_ and (low := self._low(each, bits, bits))]
        return [build.cast(low, type_) for low in lows] if type_ and len(lows) == len(operands) else None

    def _low(self, expr: Expr, bits: int, wanted: int) -> Expr | None:
        """An unsigned value of so many bits, whose `wanted` lowest are the expression's."""
        type_ = _TYPES[bits][0]
        if expr.type.bits <= bits or self._is_shared(expr):
            return build.cast(expr, type_)
        match expr:
            case Var():
                return self.twins[expr, bits].target if (expr, bits) in self.twins else None
            case Select(condition):
                sides = [self._low(side, bits, wanted) for side in (expr.then, expr.otherwise)]
                return sides[0] and sides[1] and build.select(condition, sides[0], sides[1])
            case Op(code) if bits == 8 and code in _NOT_FOR_BYTES:
                return None
            case Op(Opcode.CAST, (value,)) if not value.type.is_float:
                return self._low(value, bits, wanted)
            case Op(code, args) if code in _MODULAR:
                lows = [low for each in args if (low := self._low(each, bits, wanted))]
                return build.op(code, *lows) if len(lows) == len(args) else None
            case Op(Opcode.SHL | Opcode.SHR as code, (value, Const(int(by)))) if 0 <= by < bits and (
                code is Opcode.SHL or wanted + by <= bits
            ):
                low = self._low(value, bits, wanted + by if code is Opcode.SHR else wanted)
                return low and build.binary(code, low, by)
            case Op(code, args):
                return self._fitted(code, args, type_)
        return None

    def _fitted(self, code: Opcode, args: tuple[Expr, ...], type_: Type) -> Expr | None:
        is_division = code in (Opcode.FLOORDIV, Opcode.MOD)
        if code not in _EXACT or (is_division and (build.integer_value(args[1]) or 0) < 1):
            return None
        exact = self._exact(args, type_.bits)
        return build.cast(build.op(code, *exact), type_) if exact else None
