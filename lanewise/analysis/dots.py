"""Writes the terms of a sum as dot products of narrow elements.

An operand that does not fit its element is one that does, plus an offset that the loop never changes: a zero point, or
the 128 between i8 and u8. Integers wrap, so multiplying that out is exact.

    (l + p) * (r + q)      ->      l * r  +  p * (1 * r)  +  q * (l * 1)  +  p * q * (1 * 1)
"""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

from lanewise.frontend.intervals import Interval, interval, unwrapped
from lanewise.ir import BF16, F32, I16, I32, Assign, Block, Const, Expr, Op, Opcode, Stmt, Type, Var, build, walk
from lanewise.ir.dots import DOTS

_LARGEST_INLINED = 100
_UNIT = Interval(1, 1)


class Part(NamedTuple):
    """`scale * left * right`, or the scaled distance between them. None is 1, and `scale` has the total's type."""

    left: Expr | None
    right: Expr | None
    scale: Expr


class _Factor(NamedTuple):
    """`element + offset`, where the element has values in `span`. None is 0."""

    element: Expr | None
    span: Interval
    offset: Expr


def with_temporaries_inlined(block: Block, kept: Collection[Var]) -> Block:
    """Each assignment reads, in place of a variable that is not `kept`, what straight code before it has set it to."""
    values, result = dict[Var, Expr](), list[Stmt]()
    for stmt in block:
        if isinstance(stmt, Assign):
            stmt = replace(stmt, value=walk.substitute(stmt.value, values))
            values.pop(stmt.target, None)
            if stmt.target not in kept and len(walk.subexpressions(stmt.value)) <= _LARGEST_INLINED:
                values[stmt.target] = stmt.value
            values = {var: value for var, value in values.items() if stmt.target not in walk.variables(value)}
        else:
            values = {}
        result.append(stmt)
    return tuple(result)


def terms_of(value: Expr, total: Var, sign: int = 1) -> Iterator[tuple[int, Expr]]:
    """What an update of a sum adds (1) and subtracts (-1)."""
    match value:
        case Op(Opcode.ADD | Opcode.SUB as code, (a, b)) if total in walk.variables(value) or _has_product(value):
            yield from terms_of(a, total, sign)
            yield from terms_of(b, total, sign if code is Opcode.ADD else -sign)
        case Op(Opcode.MULADD | Opcode.FMA, (a, b, rest)):
            yield from terms_of(rest, total, sign)
            yield sign, build.op(Opcode.MUL, a, b)
        case _ if value != total:
            yield sign, value


def _has_product(value: Expr) -> bool:
    match value:
        case Op(Opcode.ADD | Opcode.SUB, args):
            return any(map(_has_product, args))
    return isinstance(value, Op) and value.code is Opcode.MUL


@dataclass(frozen=True)
class Fitting:
    """For the operation `code`, in a loop that sets the `changing` variables and stores to none of the operands.

    Where either operand could go in either word, the parts of least `weight` are taken.
    """

    code: Opcode
    changing: Collection[Var]
    weight: Callable[[Part], float]

    def parts(self, update: Assign) -> list[Part] | None:
        found, type_ = list[Part](), update.target.type
        if type_ != F32 if DOTS[self.code].left.is_float else not type_.is_integer:
            return None
        for sign, term in terms_of(update.value, update.target):
            ways = list(self._floats(term, sign) if type_.is_float else self._integers(term, build.const(sign, type_)))
            if not ways:
                return None
            found += min(ways, key=lambda way: sum(map(self.weight, way)))
        return found

    def _floats(self, term: Expr, sign: int) -> Iterator[list[Part]]:
        match term:
            case Op(Opcode.MUL, (Op(Opcode.CAST, (a,)), Op(Opcode.CAST, (b,)))) if a.type == b.type == BF16:
                yield from [[Part(a, b, build.const(1, F32))]] * (sign > 0)

    def _integers(self, term: Expr, scale: Expr) -> Iterator[list[Part]]:
        type_, (left, right) = scale.type, DOTS[self.code]
        match term:
            case Op(Opcode.CAST, (inner,)) if inner.type.is_integer and _is_exact(term, type_):
                yield from self._integers(inner, scale)
                return
            case Op(Opcode.ABS, (Op(Opcode.SUB, (a, b)) as gap,)) if self.code is Opcode.DISTANCE_U8:
                x, y = (self._factor(each, left, type_) for each in (a, b))
                if x and y and x.element and y.element and x.offset == y.offset and _never_wraps(gap):
                    yield [Part(x.element, y.element, scale)]
            case Op(Opcode.MUL, (a, b)) if _is_exact(term, type_):
                for first, second in ((a, b), (b, a)):
                    x, y = self._factor(first, left, type_), self._factor(second, right, type_)
                    yield from self._product(x, y, scale)
        one = _Factor(None, _UNIT, build.const(1, type_))
        yield from self._product(self._factor(term, left, type_), one, scale)
        yield from self._product(one, self._factor(term, right, type_), scale)

    def _product(self, x: _Factor | None, y: _Factor | None, scale: Expr) -> Iterator[list[Part]]:
        if not (x and y):
            return
        one, parts = build.const(1, scale.type), list[Part]()
        lefts, rights = ([*[(f.element, f.span, one)] * bool(f.element), (None, _UNIT, f.offset)] for f in (x, y))
        for (a, a_span, p), (b, b_span, q) in ((a, b) for a in lefts for b in rights):
            if build.integer_value(own := build.mul(scale, build.mul(p, q))) == 0:
                continue
            if self.code is Opcode.DISTANCE_U8:  # it multiplies nothing, but a byte is its distance from 0
                if a and b:
                    return
                a, b = a or b or build.const(1, DOTS[self.code].left), build.const(0, DOTS[self.code].right)
            elif not self._has_room([2 * m * n for m in a_span for n in b_span], scale.type):
                return
            parts.append(Part(a, b, own))
        yield parts

    def _has_room(self, pairs: list[int], type_: Type) -> bool:
        """For these sums of two products, which must neither saturate nor wrap sooner than the total would."""
        span = Interval(min(pairs), max(pairs))
        return span.fits(I16) if self.code is Opcode.DOT_U8_I8_SMALL else type_.bits <= I32.bits or span.fits(I32)

    def _is_steady(self, value: Expr) -> bool:
        return walk.variables(value).isdisjoint(self.changing)

    def _factor(self, value: Expr, element: Type, type_: Type) -> _Factor | None:
        if self._is_steady(value):
            return _Factor(None, _UNIT, build.cast(value, type_))
        span = interval(value, {})
        if span.fits(element):
            return _Factor(_narrow(value, element), span, build.const(0, type_))
        match value:
            case Op(Opcode.CAST, (inner,)) if inner.type.is_integer and _is_exact(value, type_):
                return self._factor(inner, element, type_)
            case Op(Opcode.ADD | Opcode.SUB as code, (a, b)) if _is_exact(value, type_):
                a, b = (b, a) if code is Opcode.ADD and self._is_steady(a) else (a, b)
                if self._is_steady(b) and (rest := self._factor(a, element, type_)):
                    return rest._replace(offset=build.binary(code, rest.offset, build.cast(b, type_)))
        bias = element.lowest - span.low
        if not (moved := Interval(span.low + bias, span.high + bias)).fits(element):
            return None
        return _Factor(build.add(_narrow(value, element), bias), moved, build.const(-bias, type_))


def _never_wraps(op: Op) -> bool:
    return unwrapped(op, [interval(arg, {}) for arg in op.args]).fits(op.type)


def _is_exact(op: Op, total: Type) -> bool:
    """Whether it wraps no sooner than the total does."""
    return op.type.bits >= total.bits or _never_wraps(op)


def _narrow(value: Expr, element: Type) -> Expr:
    """Its low bits. The widening narrows other arithmetic, but not these into bytes."""
    match value:
        case Op(Opcode.CAST, (inner,)) if inner.type.is_integer and value.type.bits >= element.bits:
            return _narrow(inner, element)
        case Op(Opcode.ADD | Opcode.SUB | Opcode.AND | Opcode.XOR as code, (a, b)) if value.type.bits > element.bits:
            return build.op(code, _narrow(a, element), _narrow(b, element))
        case Op(Opcode.SHR, (Op(Opcode.CAST, (inner,)) as wide, Const(int(by)))) if 0 <= by < inner.type.bits:
            if inner.type.is_integer and _never_wraps(wide):
                return build.cast(build.binary(Opcode.SHR, inner, by), element)
        case Op(Opcode.ABS, (Op(Opcode.SUB, (a, b)) as gap,)) if _never_wraps(gap):
            both = interval(a, {}).union(interval(b, {}))
            for own in (each for each in (Type("u", element.bits), Type("i", element.bits)) if both.fits(each)):
                x, y = _narrow(a, own), _narrow(b, own)
                return build.cast(build.sub(build.maximum(x, y), build.minimum(x, y)), element)
    return build.cast(value, element)
