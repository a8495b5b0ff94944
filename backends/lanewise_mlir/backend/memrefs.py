"""Memref types, and the operation for each view: the one that the author wrote, where MLIR gives it the same layout."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeAlias

from lanewise import ir
from lanewise.ir import build
from lanewise_mlir.backend.syntax import Body, stored_type

Static: TypeAlias = int | None  # None is MLIR's `?`
Evaluate: TypeAlias = Callable[[ir.Expr], str]


@dataclass(frozen=True)
class MemRefType:
    """`strides` and `offset` are those that MLIR's verifier infers, which can know less than the view algebra."""

    dtype: ir.Type
    shape: tuple[Static, ...]
    strides: tuple[Static, ...]
    offset: Static = 0
    is_identity: bool = False

    @staticmethod
    def dense(dtype: ir.Type, shape: Sequence[Static]) -> "MemRefType":
        return MemRefType(dtype, tuple(shape), _strides(shape, 1), 0, is_identity=True)

    @staticmethod
    def of(buffer: ir.Buffer) -> "MemRefType":
        shape, strides = _statics(buffer.shape), _statics(buffer.strides)
        if buffer.offset == build.ZERO and buffer.strides == build.suffix_products(buffer.shape) and 0 not in shape:
            return MemRefType.dense(buffer.dtype, shape)
        # A stride of 0 is valid at run time, but not in a type.
        return MemRefType(buffer.dtype, shape, tuple(stride or None for stride in strides), _static(buffer.offset))

    def __str__(self) -> str:
        offset = f", offset: {_spelled(self.offset)}" if self.offset != 0 else ""
        layout = "" if self.is_identity else f", strided<[{', '.join(map(_spelled, self.strides))}]{offset}>"
        return f"memref<{''.join(f'{_spelled(extent)}x' for extent in self.shape)}{stored_type(self.dtype)}{layout}>"


class MemRef(NamedTuple):
    name: str
    type: MemRefType


def _static(expr: ir.Expr) -> Static:
    """A negative constant belongs to a call that is refused before the memref is used."""
    value = build.integer_value(expr)
    return value if value is not None and 0 <= value < 1 << 60 else None


def _statics(exprs: Sequence[ir.Expr]) -> tuple[Static, ...]:
    return tuple(map(_static, exprs))


def _spelled(value: Static) -> str:
    return "?" if value is None else str(value)


def _times(a: Static, b: Static) -> Static:
    return 0 if 0 in (a, b) else None if a is None or b is None else a * b


def _strides(shape: Sequence[Static], last: Static) -> tuple[Static, ...]:
    strides = [last]
    for extent in reversed(shape[1:]):
        strides.append(_times(strides[-1], extent))
    return tuple(reversed(strides))


def _mixed(statics: Sequence[Static], exprs: Sequence[ir.Expr], evaluate: Evaluate) -> str:
    pairs = zip(statics, exprs, strict=True)
    return "[" + ", ".join(evaluate(expr) if known is None else str(known) for known, expr in pairs) + "]"


def reinterpreted(body: Body, base: MemRef, buffer: ir.Buffer, evaluate: Evaluate) -> MemRef:
    """`buffer`, with its folded layout, in the memory of `base`."""
    type_ = MemRefType.of(buffer)
    offset = _mixed([type_.offset], [buffer.offset], evaluate)
    sizes, strides = _mixed(type_.shape, buffer.shape, evaluate), _mixed(type_.strides, buffer.strides, evaluate)
    layout = f"offset: {offset}, sizes: {sizes}, strides: {strides}"
    return MemRef(
        body.value(f"memref.reinterpret_cast {base.name} to {layout} : {base.type} to {type_}", buffer.name), type_
    )


def viewed(body: Body, source: MemRef, view: ir.Buffer, evaluate: Evaluate) -> MemRef | None:
    """None where only `reinterpreted` can express the view."""
    if 0 in source.type.shape or 0 in _statics(view.shape):
        return None  # MLIR divides by static extents, and refuses an empty slice at the end of an axis
    if (source.type.strides, source.type.offset) == ((1,), 0):  # to MLIR this is the identity layout, however spelled
        source = _cast(body, source, MemRefType.dense(view.dtype, source.type.shape))
    match view.origin:
        case ir.Expand(_, groups):
            return _expanded(body, source, view, groups, evaluate)
        case ir.Collapse(whole, groups):
            is_last_stride = view.strides == tuple(whole.strides[group[-1]] for group in groups)
            return _collapsed(body, source, view.name, groups) if is_last_stride or source.type.is_identity else None
        case ir.Slice() as origin:
            return _sliced(body, source, view, origin, evaluate)
    return None


def _cast(body: Body, source: MemRef, type_: MemRefType) -> MemRef:
    if type_ == source.type:
        return source
    return MemRef(body.value(f"memref.cast {source.name} : {source.type} to {type_}"), type_)


def _groups(groups: Sequence[Sequence[int]]) -> str:
    return str([list(group) for group in groups])


def _expanded(
    body: Body, source: MemRef, view: ir.Buffer, groups: Sequence[Sequence[int]], evaluate: Evaluate
) -> MemRef | None:
    parts = [[_static(view.shape[axis]) for axis in group] for group in groups]
    if any(part.count(None) > 1 for part in parts):
        return None  # expand-strided-metadata can work out only one extent of a group
    extents = tuple(_times(part[0], _strides(part, 1)[0]) for part in parts)
    if any(None not in pair and pair[0] != pair[1] for pair in zip(extents, source.type.shape, strict=True)):
        return None
    old = source.type  # an axis must be static exactly if its whole group is
    source = _cast(
        body, source, MemRefType.dense(old.dtype, extents) if old.is_identity else replace(old, shape=extents)
    )
    shape = tuple(extent for part in parts for extent in part)
    strides = tuple(s for part, last in zip(parts, source.type.strides, strict=True) for s in _strides(part, last))
    type_ = (
        MemRefType.dense(view.dtype, shape)
        if source.type.is_identity
        else replace(source.type, shape=shape, strides=strides)
    )
    operands = f"{source.name} {_groups(groups)} output_shape {_mixed(shape, view.shape, evaluate)}"
    return MemRef(body.value(f"memref.expand_shape {operands} : {source.type} into {type_}", view.name), type_)


def _collapsed(body: Body, source: MemRef, name: str, groups: Sequence[Sequence[int]]) -> MemRef | None:
    """MLIR takes the groups' contiguity on trust: the entry checks have tested it."""
    old = source.type
    shape: list[Static] = []
    for group in groups:
        extents, strides = [old.shape[axis] for axis in group], [old.strides[axis] for axis in group]
        contiguous = _strides(extents, strides[-1])
        clash = any(None not in pair and pair[0] != pair[1] for pair in zip(strides, contiguous, strict=True))
        # If the last extent can be 1, its stride says nothing, and MLIR guesses at the group's.
        if not old.is_identity and len(group) > 1 and (clash or extents[-1] in (1, None)):
            return None
        shape.append(_times(extents[0], _strides(extents, 1)[0]))
    last = tuple(old.strides[group[-1]] for group in groups)
    type_ = MemRefType.dense(old.dtype, shape) if old.is_identity else replace(old, shape=tuple(shape), strides=last)
    return MemRef(
        body.value(f"memref.collapse_shape {source.name} {_groups(groups)} : {old} into {type_}", name), type_
    )


def _sliced(body: Body, source: MemRef, view: ir.Buffer, origin: ir.Slice, evaluate: Evaluate) -> MemRef | None:
    old, kept = source.type, iter(view.shape)
    sizes = [build.ONE if step is None else next(kept) for step in origin.steps]
    starts, steps = _statics(origin.starts), [step or 1 for step in origin.steps]
    offset, strides = old.offset, []
    for start, size, step, extent, stride in zip(
        starts, _statics(sizes), origin.steps, old.shape, old.strides, strict=True
    ):
        if start is not None and extent is not None and start + ((size or 1) - 1) * (step or 1) >= extent:
            return None
        moved = _times(start, stride)
        offset = None if offset is None or moved is None else offset + moved
        strides += [_times(stride, step)] if step else []
    if None in origin.steps and build.ONE in view.shape:
        return None  # MLIR would have to guess which axes of extent 1 are dropped
    type_ = MemRefType(old.dtype, _statics(view.shape), tuple(strides), offset)
    operands = f"{_mixed(starts, origin.starts, evaluate)} {_mixed(_statics(sizes), sizes, evaluate)} {steps}"
    return MemRef(body.value(f"memref.subview {source.name}{operands} : {old} to {type_}", view.name), type_)


def flattened(body: Body, root: MemRef) -> MemRef:
    """All the memory of a parameter or a local buffer, as one axis."""
    old, rank, name = root.type, len(root.type.shape), f"{root.name[1:]}_flat"
    if old.strides == (1,):
        return root
    if old.is_identity and (whole := _collapsed(body, root, name, [range(rank)])):
        return whole
    types = f"{old} -> memref<{stored_type(old.dtype)}>{', index' * (1 + 2 * rank)}"
    _, _, *layout = body.values(f"memref.extract_strided_metadata {root.name} : {types}", [""] * (2 + 2 * rank))
    span = one = body.constant(build.ONE)
    for size, stride in zip(layout[:rank], layout[rank:], strict=True):
        reach = body.value(f"arith.muli {body.value(f'arith.subi {size}, {one} : index')}, {stride} : index")
        span = body.value(f"arith.addi {span}, {reach} : index")
    flat = MemRefType.dense(old.dtype, [None])
    cast = f"memref.reinterpret_cast {root.name} to offset: [0], sizes: [{span}], strides: [1] : {old} to {flat}"
    return MemRef(body.value(cast, name), flat)
