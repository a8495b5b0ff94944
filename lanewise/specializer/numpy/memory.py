"""Reads, writes and makes arrays.

A new array starts as a formula, which is evaluated wherever an element is read, so array expressions fuse. Once that
would be wrong or slow, the array is given memory, back at the place where it was made.
"""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from lanewise.ir import Buffer, Const, Expr, Load, build, walk
from lanewise.specializer.code import tree
from lanewise.specializer.code.builder import Builder
from lanewise.specializer.code.faults import Raises, Refusal
from lanewise.specializer.code.tree import Allocate, Block
from lanewise.specializer.numpy.scalars import converted
from lanewise.specializer.numpy.values import Array, Axis, Doubt, DType, Formula, Number, Storage, part_type

Element = Callable[[Sequence[Expr]], Number]

COSTLY = 40  # a formula that is dearer than this is not evaluated twice
_DEAREST = 400  # keeps expressions of a size that compiles quickly
_HIGHEST_RANK = 7


def new_storage(builder: Builder, hint: str, dtype: DType, shape: Sequence[Expr]) -> Storage:
    if len(shape) > _HIGHEST_RANK:
        raise Refusal(f"an array has at most {_HIGHEST_RANK} axes")
    halves, name = [build.const(2)] * (dtype.kind == "c"), builder.name(hint)
    buffer = build.dense_buffer(name, part_type(dtype), [*shape, *halves])
    flat = build.dense_buffer(f"{name}_flat", buffer.dtype, [build.product(shape), *halves])
    return Storage(dtype, tuple(shape), buffer, flat, builder.place, builder.tick(), builder.depth)


def whole(storage: Storage) -> Array:
    axes = tuple(Axis(extent, root) for root, extent in enumerate(storage.shape))
    return Array(storage, (build.ZERO,) * len(axes), axes)


def empty(builder: Builder, dtype: DType, shape: Sequence[Expr], order: Sequence[int] | None = None) -> Array:
    array = _unmade(builder, dtype, shape, order)
    array.storage.site.append(Allocate(builder.place, array.storage.buffer, array.storage.flat, []))
    return array


def lazy(
    builder: Builder,
    dtype: DType,
    shape: Sequence[Expr],
    element: Element,
    operands: Iterable[Array] = (),
    cost: int = 0,
    order: Sequence[int] | None = None,
) -> Array:
    """`element` reads no arrays but `operands`, and otherwise only values that stay the same."""
    array, sources = _unmade(builder, dtype, shape, order), [operand.storage for operand in operands]
    for source in sources:
        if source.formula and source.formula.cost > _DEAREST:
            force(builder, source)
    formulas = [source.formula for source in sources if source.formula]
    originals = [original for source in sources if source.doubt for original in source.doubt.originals]
    array.storage.formula = Formula(
        lambda position: converted(element([position[axis.root or 0] for axis in array.axes]), dtype),
        frozenset(sources).union(originals, *(formula.reads for formula in formulas)),
        cost + sum(formula.cost for formula in formulas),
    )
    return array


def copied(builder: Builder, array: Array, dtype: DType | None = None, order: Sequence[int] | None = None) -> Array:
    dtype, order = array.dtype if dtype is None else dtype, array.order if order is None else order
    return lazy(builder, dtype, array.shape, lambda at: read(builder, array, at), [array], 1, order)


def _unmade(builder: Builder, dtype: DType, shape: Sequence[Expr], order: Sequence[int] | None) -> Array:
    order = list(range(len(shape)) if order is None else order)
    storage = new_storage(builder, "array", dtype, [shape[axis] for axis in order] or [build.ONE])
    storage.site = builder.reserve()
    axes = tuple(Axis(extent, order.index(axis)) for axis, extent in enumerate(shape))
    return Array(storage, (build.ZERO,) * len(storage.shape), axes)


def force(builder: Builder, storage: Storage) -> None:
    """Puts an array in memory. Reads that were already written keep the formula, which gave the same values."""
    formula, storage.formula = storage.formula, None
    if formula is None:
        return
    fill: Block = []
    now, builder.now = builder.now, storage.birth
    try:
        with builder.inside(fill, storage.depth, storage.place), builder.loops(storage.shape) as position:
            value = formula.element(position)
            _store(builder, storage.buffer, position, value)
    finally:
        builder.now = now
    is_zero = all(isinstance(part, Const) and repr(part.value) in ("0", "0.0", "False") for part in value.parts)
    made = Allocate(storage.place, storage.buffer, storage.flat, fill if is_zero else [])
    storage.site += [made] if is_zero else [made, *fill]


def reused(builder: Builder, array: Array, limit: int = COSTLY) -> None:
    """Its elements are going to be read more than once."""
    if array.storage.formula and array.storage.formula.cost > limit:
        force(builder, array.storage)


def prepare_read(builder: Builder, array: Array) -> None:
    """Gives it memory, unless its formula will do here."""
    storage = array.storage
    if storage.formula and (array.is_flat or builder.depth > storage.depth or _is_stale(builder, storage)):
        force(builder, storage)


def read(builder: Builder, array: Array, indices: Sequence[Expr]) -> Number:
    storage, position = array.storage, array.position(indices)
    prepare_read(builder, array)
    require_current(builder, storage)
    if storage.formula:
        number = storage.formula.element([builder.shared(index) for index in position])
    else:
        number = Number(_cells(storage.flat if array.is_flat else storage.buffer, position))
    return number if array.half is None else Number((number.parts[array.half],))


def require_current(builder: Builder, storage: Storage) -> None:
    """A copy that stands for a view does not see later writes to its original."""
    if storage.doubt:
        builder.last_doubt = builder.tick() if builder.depth > storage.depth else builder.last_doubt
        for original in storage.doubt.originals:
            _watch_rivals(builder, original, storage.birth)
            if _is_written(builder, original, storage.birth):
                _require_copy(builder, storage.doubt)


def _require_copy(builder: Builder, doubt: Doubt) -> None:
    if doubt.is_copy == build.FALSE:
        raise Refusal(doubt.reason)
    builder.require(doubt.is_copy, ValueError, doubt.reason)


def _watch_rivals(builder: Builder, storage: Storage, since: int) -> None:
    storage.taken_apart.update(rival for rival in storage.rivals if _is_written(builder, rival, since))


def _is_written(builder: Builder, storage: Storage, since: int) -> bool:
    return any(since < time <= (builder.now or builder.clock) for time in storage.writes)


def _is_stale(builder: Builder, storage: Storage) -> bool:
    """Whether something that its formula reads has been written since."""
    assert storage.formula
    for source in storage.formula.reads:
        _watch_rivals(builder, source, storage.birth)
    return any(_is_written(builder, source, storage.birth) for source in storage.formula.reads)


def write(builder: Builder, array: Array, indices: Sequence[Expr], value: Number) -> None:
    storage = array.storage
    _open(builder, storage)
    buffer = storage.flat if array.is_flat else storage.buffer
    halves = [] if array.half is None else [build.const(array.half)]
    _store(builder, buffer, [*array.position(indices), *halves], converted(value, array.dtype))
    builder.last_write = builder.tick()
    storage.writes.append(builder.last_write)


def _open(builder: Builder, storage: Storage) -> None:
    if storage.read_only:
        raise Raises(ValueError, storage.read_only) if storage.is_argument else Refusal(storage.read_only)
    if storage.doubt:
        _require_copy(builder, storage.doubt)
    force(builder, storage)


def _cells(buffer: Buffer, position: Sequence[Expr]) -> tuple[Load, ...]:
    halves = [[build.ZERO], [build.ONE]] if len(buffer.shape) > len(position) else [[]]
    return tuple(build.load(buffer, *position, *half) for half in halves)


def _store(builder: Builder, buffer: Buffer, position: Sequence[Expr], value: Number) -> None:
    parts = value.parts
    if len(parts) > 1:  # writing one half must not change the other
        parts, position = tuple(map(builder.shared, parts)), [builder.shared(index) for index in position]
    for cell, part in zip(_cells(buffer, position), parts, strict=True):
        builder.assign(cell, part)


def fill(builder: Builder, target: Array, source: Array, where: Array | None = None) -> None:
    """`target[...] = source`, for equal shapes. As in NumPy, all is read before anything is written."""
    _open(builder, target.storage)
    if where is not None and _overlaps(builder, target, where):
        force(builder, (where := copied(builder, where)).storage)
    if _overlaps(builder, target, source):
        source = source if source.storage.formula else copied(builder, source)
        force(builder, source.storage)
    with builder.loops(target.shape, target.order) as at:
        if where is None:
            write(builder, target, at, read(builder, source, at))
        else:
            with builder.when(converted(read(builder, where, at), np.dtype(bool)).expr):
                write(builder, target, at, read(builder, source, at))


def _overlaps(builder: Builder, target: Array, source: Array) -> bool:
    """Whether one step of copying in place may read what another step writes."""
    trial: Block = []
    start, storage = builder.clock, target.storage
    with builder.inside(trial), builder.loops(target.shape) as at:
        parts, written = read(builder, source, at).parts, target.position(at)
    loads = walk.loads(*parts, *(expr for statement in tree.walk(trial) for expr in statement.operands))
    buffers = {load.buffer for load in loads}
    storage.taken_apart.update(rival for rival in storage.rivals if {rival.buffer, rival.flat} & buffers)
    own, other = (storage.flat, storage.buffer) if target.is_flat else (storage.buffer, storage.flat)

    def is_harmless(load: Load) -> bool:
        pairs = [(a, b, builder.is_older(a, start)) for a, b in zip(written, load.indices, strict=False)]
        is_in_step = all(is_fixed or builder.ranges.equal(a, b) for a, b, is_fixed in pairs)
        return is_in_step or any(is_fixed and builder.ranges.difference(a, b) for a, b, is_fixed in pairs)

    return other in buffers or not all(is_harmless(load) for load in loads if load.buffer is own)
