"""The algebra of views: each function folds one view to an offset, sizes and strides over its root buffer.

A result is unnamed. Its conditions are what the sizes must satisfy, in order; where none could, `ViewError` is raised.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from math import prod
from typing import NamedTuple

from lanewise.decisions import Decision
from lanewise.ir import (
    Assign,
    Buffer,
    Collapse,
    Define,
    Expand,
    Expr,
    Kernel,
    Op,
    Opcode,
    Origin,
    Slice,
    Transpose,
    Type,
    Var,
    build,
    walk,
)
from lanewise.ir.printer import expression

HIGHEST_RANK = 8
LARGEST_EXTENT = 1 << 47
_LARGEST_PRODUCT = 1 << 59  # of extents: its size in bytes still fits an i64


class ViewError(ValueError):
    """A view that is wrong at every size."""


class View(NamedTuple):
    buffer: Buffer
    conditions: tuple[Expr, ...]


class Range(NamedTuple):
    """One axis of a slice. A `stop` of None is the end of the axis."""

    start: Expr = build.ZERO
    stop: Expr | None = None
    step: int = 1


def local(dtype: Type, shape: Sequence[Expr]) -> View:
    """A row-major buffer with memory of its own."""
    _check_rank(len(shape) or 1)
    return View(build.dense_buffer("", dtype, shape), tuple(_valid_extents(shape)))


def transposed(source: Buffer, order: Sequence[int]) -> View:
    if sorted(order) != list(range(len(source.shape))):
        raise ViewError(f"the order must list each of the axes 0 to {len(source.shape) - 1} once")
    axes = [(source.shape[axis], source.strides[axis]) for axis in order]
    return _view(Transpose(source, tuple(order)), axes, source.offset, ())


def sliced(source: Buffer, parts: Sequence[Range | Expr]) -> View:
    """One part for each axis: a range, or an index, which drops the axis."""
    starts = tuple(part.start if isinstance(part, Range) else part for part in parts)
    steps = tuple(part.step if isinstance(part, Range) else None for part in parts)
    if not all(step is None or 0 < step <= LARGEST_EXTENT for step in steps):
        raise ViewError("a slice's step must be from 1 to 2^47")
    axes = [
        (_length(part, extent), build.mul(stride, part.step))
        for part, extent, stride in zip(parts, source.shape, source.strides, strict=True)
        if isinstance(part, Range)
    ]
    conditions = [c for part, extent in zip(parts, source.shape, strict=True) for c in _inside(part, extent)]
    return _view(Slice(source, starts, steps), axes, build.flat_index(source, starts), conditions)


def expanded(source: Buffer, groups: Sequence[Sequence[int]], shape: Sequence[Expr | None]) -> View:
    """Splits each axis into a group of `shape`, where None is the extent that the others leave."""
    _check_rank(len(shape))
    _check_groups(groups, len(shape))
    if len(groups) != len(source.shape):
        raise ViewError(
            f"there must be one group for each of the source's axes: {len(source.shape)}, not {len(groups)}"
        )
    axes: list[tuple[Expr, Expr]] = []
    conditions: list[Expr] = []
    for group, extent, stride in zip(groups, source.shape, source.strides, strict=True):
        extents, needed = _split(extent, [shape[axis] for axis in group])
        axes += zip(extents, (build.mul(stride, later) for later in build.suffix_products(extents)), strict=True)
        conditions += needed
    return _view(Expand(source, tuple(map(tuple, groups))), axes, source.offset, conditions)


def collapsed(source: Buffer, groups: Sequence[Sequence[int]]) -> View:
    _check_groups(groups, len(source.shape))
    merged = [_merged([(source.shape[axis], source.strides[axis]) for axis in group]) for group in groups]
    empty = build.any_of(build.eq(extent, 0) for extent in source.shape)
    conditions = [
        condition
        for _, contiguous in merged
        for condition in _required(build.any_of([contiguous, empty]), "the axes of a group are not contiguous")
    ]
    return _view(Collapse(source, tuple(map(tuple, groups))), [axis for axis, _ in merged], source.offset, conditions)


def depth(buffer: Buffer) -> int:
    """How many views lie between a buffer and its root."""
    count = 0
    while buffer.origin:
        buffer, count = buffer.origin.source, count + 1
    return count


def equal(a: Expr, b: Expr) -> Expr:
    """The condition that two extents are equal: a constant, if their form decides it."""
    return build.TRUE if _factors(a) == _factors(b) else _compared(Opcode.EQ, a, b)


def _view(origin: Origin, axes: Sequence[tuple[Expr, Expr]], offset: Expr, conditions: Iterable[Expr]) -> View:
    shape, strides = tuple(extent for extent, _ in axes), tuple(stride for _, stride in axes)
    buffer = Buffer("", origin.source.dtype, shape, strides, offset, origin=origin, loc=origin.source.loc)
    return View(buffer, tuple(dict.fromkeys(conditions)))


def _required(condition: Expr, fault: str) -> list[Expr]:
    if condition == build.FALSE:
        raise ViewError(fault)
    return [] if condition == build.TRUE else [condition]


def _check_rank(rank: int) -> None:
    if not 1 <= rank <= HIGHEST_RANK:
        raise ViewError(f"a buffer has 1 to {HIGHEST_RANK} axes, not {rank}")


def _check_groups(groups: Sequence[Sequence[int]], rank: int) -> None:
    if not all(groups) or [axis for group in groups for axis in group] != list(range(rank)):
        raise ViewError(f"the groups must list the axes 0 to {rank - 1} in order, and none may be empty")


def _valid_extents(extents: Sequence[Expr]) -> list[Expr]:
    """That none is negative and that their product does not wrap."""
    conditions = [c for extent in extents for c in _required(build.ge(extent, 0), "an extent is negative")]
    fixed = prod(max(build.integer_value(extent) or 1, 1) for extent in extents)
    if fixed > _LARGEST_PRODUCT:
        raise ViewError("the extents multiply to more than 2^59")
    varying = [extent for extent in extents if build.integer_value(extent) is None]
    room: Expr = build.const(_LARGEST_PRODUCT // fixed)
    for extent in varying:
        conditions.append(build.le(extent, room))
        room = build.floordiv(room, build.maximum(extent, 1))
    return conditions


def _split(whole: Expr, group: Sequence[Expr | None]) -> tuple[list[Expr], list[Expr]]:
    """The extents of a group, and the conditions under which they multiply to `whole`."""
    known = [extent for extent in group if extent is not None]
    if len(group) - len(known) > 1:
        raise ViewError("a group can have only one extent of -1")
    conditions, product = _valid_extents(known), build.product(known)
    if len(known) == len(group):
        fault = "a group's extents do not multiply to that of the source's axis"
        return known, conditions + _required(equal(product, whole), fault)
    fault = "the other extents of the group with -1 must not be 0, and must divide that of the source's axis"
    conditions += _required(build.gt(product, 0), fault) + _required(build.eq(build.mod(whole, product), 0), fault)
    return [build.floordiv(whole, product) if extent is None else extent for extent in group], conditions


def _merged(axes: Sequence[tuple[Expr, Expr]]) -> tuple[tuple[Expr, Expr], Expr]:
    """One extent and stride for a run of axes, and whether the run is contiguous."""
    size, step = axes[-1]
    contiguous = []
    for extent, stride in reversed(axes[:-1]):
        if _factors(stride) != _factors(span := build.mul(size, step)):
            contiguous.append(build.any_of([build.eq(extent, 1), build.eq(size, 1), build.eq(stride, span)]))
            step = step if extent == build.ONE else build.select(build.eq(size, 1), stride, step)
        size = build.mul(extent, size)
    return (size, step), build.all_of(contiguous)


def _inside(part: Range | Expr, extent: Expr) -> list[Expr]:
    bounds = [part.start, part.stop or extent] if isinstance(part, Range) else [part]
    below = Opcode.LE if isinstance(part, Range) else Opcode.LT
    conditions = []
    for bound in bounds:
        if below is Opcode.LT or bound not in (build.ZERO, extent):
            conditions += _required(build.ge(bound, 0), "a bound is negative, and negative indices do not wrap")
            conditions += _required(_compared(below, bound, extent), "a bound lies past the end of its axis")
    return conditions


def _length(part: Range, extent: Expr) -> Expr:
    stop = part.stop or extent
    gap = _gap(stop, part.start)
    span = build.sub(stop, part.start) if gap is None else build.const(gap)
    if stop != extent and part.start != build.ZERO:  # otherwise the bounds' conditions put them in order
        span = build.maximum(span, 0)
    return build.floordiv(build.add(span, part.step - 1), part.step)


def _compared(code: Opcode, a: Expr, b: Expr) -> Expr:
    gap = _gap(a, b)
    return build.binary(code, a, b) if gap is None else build.binary(code, build.const(gap), 0)


def _gap(a: Expr, b: Expr) -> int | None:
    """`a - b`, if that is the same at every size."""
    terms = _terms(a)
    terms.subtract(_terms(b))
    constant = terms.pop(frozenset(), 0)
    return None if any(terms.values()) else constant


_Product = frozenset[tuple[Expr, int]]  # each factor with its power


def _terms(expr: Expr) -> Counter[_Product]:
    """A sum as the coefficient of each of its products."""
    if isinstance(expr, Op) and expr.code in (Opcode.ADD, Opcode.SUB):
        terms = _terms(expr.args[0])
        (terms.update if expr.code is Opcode.ADD else terms.subtract)(_terms(expr.args[1]))
        return terms
    coefficient, product = _factors(expr)
    if len(product) == 1 and expr not in (only := dict(product)) and set(only.values()) == {1}:
        return Counter({term: coefficient * count for term, count in _terms(*only).items()})
    return Counter({product: coefficient})


def _factors(expr: Expr) -> tuple[int, _Product]:
    """A product in a form that does not depend on the order of its factors."""
    coefficient, powers, pending = 1, Counter[Expr](), [expr]
    for part in pending:
        if isinstance(part, Op) and part.code is Opcode.MUL:
            pending += part.args
        elif (value := build.integer_value(part)) is not None:
            coefficient *= value
        else:
            powers[part] += 1
    return coefficient, frozenset(powers.items())


def view_decisions(kernel: Kernel) -> list[Decision]:
    """One decision for each named view: the layout that it folded to."""
    seen: Counter[str] = Counter()
    snapshots: dict[Var, Expr] = {}
    decisions = []
    for stmt in walk.statements(kernel.body):
        if isinstance(stmt, Assign) and "." in stmt.target.name:
            snapshots[stmt.target] = stmt.value
        elif isinstance(stmt, Define) and stmt.buffer.origin and not (name := stmt.buffer.name).startswith("."):
            seen[name] += 1
            path = name if seen[name] == 1 else f"{name}#{seen[name]}"
            decisions.append(_decision(f"{kernel.name}/{path}:view", stmt.buffer, snapshots))
    return decisions


def _decision(decision_id: str, view: Buffer, snapshots: Mapping[Var, Expr]) -> Decision:
    root = "a local buffer" if view.root.name.startswith(".") else view.root.name
    reason = f"{view.name} folds to one offset, sizes and strides in the memory of {root}, so nothing is copied"
    offset, *axes = (_as_written(walk.substitute(expr, snapshots)) for expr in walk.layout(view))
    details = {"offset": offset, "sizes": axes[: len(view.shape)], "strides": axes[len(view.shape) :]}
    return Decision(decision_id, "view", "applied", view.name, view.loc.line, "folded", reason, details=details)


def _as_written(expr: Expr) -> int | str:
    """A number, or a Python expression in the author's names: `r`, not `r.2`."""
    if (value := build.integer_value(expr)) is not None:
        return value
    names = {var: Var(var.name.partition(".")[0], var.type) for var in walk.variables(expr)}
    return expression(walk.substitute(expr, names))
