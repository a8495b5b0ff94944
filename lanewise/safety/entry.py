"""The checks on a call's sizes and addresses."""

import math
from collections.abc import Iterator, Mapping
from functools import reduce
from itertools import combinations

from lanewise.analysis.in_place import InPlace
from lanewise.analysis.polynomial import Polynomial
from lanewise.analysis.ranges import LARGEST_SIZE, Ranges
from lanewise.ir import F64, Address, Buffer, Check, Const, Define, Expr, For, Kernel, Loc, Op, Opcode, Var, build, walk
from lanewise.ir.build import within
from lanewise.status import Status

_SAFE = 2.0**62


def size_checks(kernel: Kernel, bound: Mapping[Var, Expr]) -> Iterator[Check]:
    for size in kernel.sizes:
        valid = build.eq(size, bound[size]) if size in bound else within(size, build.const(LARGEST_SIZE + 1))
        yield Check(valid, Status.BAD_SIZE, kernel.loc)
    ranges = Ranges(kernel.sizes)
    for buffer in kernel.buffers:
        for value in (*buffer.shape, *buffer.strides):
            if not ranges.is_nonnegative(Polynomial.of(value)):
                yield Check(build.ge(value, 0), Status.BAD_SIZE, buffer.loc)


def wrap_checks(kernel: Kernel) -> Iterator[Check]:
    """Refuses sizes at which a loop bound or an extent would wrap: proofs take both as plain integers."""
    sizes = set(kernel.sizes)
    # For each size and loop variable: its largest magnitude at any call, and at this one.
    reach: dict[Expr, tuple[float, Expr]] = {size: (LARGEST_SIZE, build.cast(size, F64)) for size in sizes}

    def magnitude(expr: Expr) -> tuple[float, Expr]:
        always, now = 0.0, list[Expr]()
        for term, factor in Polynomial.of(expr).terms.items():
            for atom in term:
                if atom not in reach and isinstance(atom, Op) and _is_of_sizes(atom, sizes):
                    measure(atom)
            if all(atom in reach for atom in term):
                always += abs(factor) * math.prod(float(reach[atom][0]) for atom in term)
                now.append(reduce(build.mul, [build.const(abs(factor), F64), *(reach[atom][1] for atom in term)]))
        return always, reduce(build.add, now) if now else build.const(0, F64)

    def measure(atom: Op) -> None:
        if atom.code is Opcode.MUL:  # one with too many terms to multiply out
            (left, left_now), (right, right_now) = map(magnitude, atom.args)
            reach[atom] = left * right, build.mul(left_now, right_now)
        elif operands := _divided(atom):
            reach[atom] = max(magnitude(each)[0] for each in operands), build.op(Opcode.ABS, build.cast(atom, F64))

    # A sum or a product that wraps on the way still ends right if it fits, but a quotient does not.
    parts = ((part, b.loc) for b in kernel.buffers for part in walk.subexpressions(*walk.layout(b)))
    operands = ((magnitude(operand), loc) for part, loc in parts for operand in _divided(part))
    limits: dict[Expr, Loc] = {now: loc for (always, now), loc in operands if always >= _SAFE}
    for stmt in (*map(Define, kernel.buffers), *walk.statements(kernel.body)):
        values = stmt.buffer.shape if isinstance(stmt, Define) else walk.operands(stmt) if isinstance(stmt, For) else ()
        found = [magnitude(value) for value in values if build.integer_value(value) is None]
        limits |= {now: stmt.loc for always, now in found if always >= _SAFE}
        if isinstance(stmt, For):
            bounds = [magnitude(value) for value in values]
            always, now = max(bound[0] for bound in bounds), build.maximum(bounds[0][1], bounds[1][1])
            is_small = len(walk.subexpressions(now)) < 64
            reach[stmt.var] = always, now if is_small else build.const(min(always, _SAFE), F64)
    return (Check(build.lt(now, build.const(_SAFE, F64)), Status.BAD_SIZE, loc) for now, loc in limits.items())


def _is_of_sizes(expr: Expr, sizes: set[Var]) -> bool:
    """Whether it can be worked out ahead of the body."""
    return all(isinstance(part, Op | Const) or part in sizes for part in walk.subexpressions(expr))


def _divided(expr: Expr) -> tuple[Expr, ...]:
    """The operands of a quotient or a remainder, which is no larger than they are."""
    return expr.args if isinstance(expr, Op) and expr.code in (Opcode.FLOORDIV, Opcode.MOD) else ()


def alignment_checks(kernel: Kernel) -> Iterator[Check]:
    for buffer in kernel.buffers:
        if buffer.align > 1:
            aligned = build.eq(build.mod(Address(buffer), buffer.align), 0)
            yield Check(build.any_of([_is_empty(buffer), aligned]), Status.MISALIGNED, buffer.loc)


def padded_checks(kernel: Kernel, outputs: frozenset[Buffer], in_place: InPlace) -> Iterator[Check]:
    """For overlap, of the buffers whose strides may leave gaps."""
    padded = dict.fromkeys(buffer for buffer in kernel.buffers if not _is_dense(buffer))
    for buffer in padded:
        if buffer in outputs:
            yield Check(build.any_of([_is_empty(buffer), _is_injective(buffer)]), Status.OVERLAP, buffer.loc)
    for a, b in combinations(kernel.buffers, 2) if padded else ():
        if (a in outputs or b in outputs) and (own := [buffer for buffer in (a, b) if buffer in padded]):
            periods = (build.mul(stride, own[0].dtype.itemsize) for stride in own[0].strides)
            excuses = [*map(_is_empty, own), *(_interleave(a, b, period) for period in periods)]
            excuses += [_is_same(a, b)] if in_place.may_be_one(a, b) else []
            yield Check(build.select(_apart(a, b), build.TRUE, build.any_of(excuses)), Status.OVERLAP, b.loc)


def dense_checks(kernel: Kernel, outputs: frozenset[Buffer], in_place: InPlace) -> Iterator[Check]:
    """For overlap, of the other pairs."""
    for a, b in combinations(dense_buffers(kernel), 2):
        if a in outputs or b in outputs:
            excuses = [_is_same(a, b)] if in_place.may_be_one(a, b) else []
            yield Check(build.any_of([_apart(a, b), *excuses]), Status.OVERLAP, b.loc)


def dense_buffers(kernel: Kernel) -> list[Buffer]:
    return list(filter(_is_dense, kernel.buffers))


def _apart(a: Buffer, b: Buffer) -> Expr:
    """This also holds if either is dense and empty."""
    return build.le(build.minimum(end_of(a), end_of(b)), build.maximum(Address(a), Address(b)))


def _is_dense(buffer: Buffer) -> bool:
    return buffer.strides == build.suffix_products(buffer.shape)


def _is_empty(buffer: Buffer) -> Expr:
    return build.any_of(build.eq(extent, 0) for extent in buffer.shape)


def _reaches(buffer: Buffer) -> list[Expr]:
    """For each axis, how many elements lie between its first index and its last."""
    return [
        build.mul(build.sub(extent, 1), stride) for extent, stride in zip(buffer.shape, buffer.strides, strict=True)
    ]


def end_of(buffer: Buffer) -> Expr:
    count = build.product(buffer.shape) if _is_dense(buffer) else build.add(build.total(_reaches(buffer)), 1)
    return build.add(Address(buffer), build.mul(count, buffer.dtype.itemsize))


def _is_injective(buffer: Buffer) -> Expr:
    """Each stride steps over all the axes with no larger a stride."""
    strides, reaches = buffer.strides, _reaches(buffer)

    def steps_over(axis: int) -> Expr:
        others = (other for other in range(len(strides)) if other != axis)
        below = (build.select(build.le(strides[other], strides[axis]), reaches[other], build.ZERO) for other in others)
        return build.any_of([build.le(buffer.shape[axis], 1), build.gt(strides[axis], build.total(below))])

    return build.all_of(map(steps_over, range(len(strides))))


def _is_same(a: Buffer, b: Buffer) -> Expr:
    def equal(left: Expr, right: Expr) -> Expr:
        return build.TRUE if left == right else build.eq(left, right)

    start = build.eq(Address(a), Address(b))
    if _is_dense(a) and _is_dense(b):
        return build.all_of([start, *map(equal, a.shape[1:], b.shape[1:])])
    axes = zip(a.shape, a.strides, b.strides, strict=True)
    strides = (build.any_of([equal(left, right), build.le(extent, 1)]) for extent, left, right in axes)
    return build.all_of([start, *strides, *map(equal, a.shape, b.shape)])


def _interleave(a: Buffer, b: Buffer, period: Expr) -> Expr:
    """The two keep to different bytes of every `period`, as two blocks of columns of one matrix do."""

    def width(buffer: Buffer) -> Expr:
        repeats = (
            build.eq(build.mod(build.mul(stride, buffer.dtype.itemsize), period), 0) for stride in buffer.strides
        )
        reaches = (build.select(r, build.ZERO, reach) for r, reach in zip(repeats, _reaches(buffer), strict=True))
        return build.mul(build.add(build.total(reaches), 1), buffer.dtype.itemsize)

    if (known := build.integer_value(period)) is not None and known <= a.dtype.itemsize:
        return build.FALSE
    shift = build.mod(build.sub(Address(b), Address(a)), period)
    return build.all_of([build.gt(period, 0), build.ge(shift, width(a)), build.le(build.add(shift, width(b)), period)])
