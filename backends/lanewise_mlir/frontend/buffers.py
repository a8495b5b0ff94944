"""The memref dialect: allocations, constants, accesses, copies and views."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from mlir import ir as mlir

from lanewise import ir
from lanewise.ir import build, views
from lanewise.status import Status
from lanewise_mlir.frontend.constants import is_dense, is_splat
from lanewise_mlir.frontend.copies import copy, local, over_all
from lanewise_mlir.frontend.operands import applied, mixed, segments
from lanewise_mlir.frontend.scope import Scope
from lanewise_mlir.frontend.types import element_type, held_as, static, stored

_WRITTEN_VIEWS = ("expand_shape", "collapse_shape", "extract_slice", "subview", "transpose", "reshape")


def _local(scope: Scope, value: mlir.Value, shape: Sequence[ir.Expr]) -> ir.Buffer:
    """A buffer that the kernel returns is its output itself."""
    if value in scope.outputs:
        return scope.outputs[value](shape)
    return local(scope, value, shape)


def _alloc(scope: Scope, operation: mlir.Operation) -> None:
    shape = mixed(scope, operation.result.type.shape, segments(operation)[0])
    scope.buffers[operation.result] = _local(scope, operation.result, shape)


def _get_global(scope: Scope, operation: mlir.Operation) -> None:
    """A constant is a table. If all its elements are one number, it is a local buffer that is filled first."""
    attributes, result = scope.globals[operation.attributes["name"].value].attributes, operation.result
    value = attributes["initial_value"] if "constant" in attributes and "initial_value" in attributes else None
    if value is None or not is_dense(value):
        raise scope.unsupported("of anything but a dense constant", "pass a variable as an argument")
    shape = [build.const(extent) for extent in result.type.shape]
    views.local(element_type(result.type), shape)
    if not is_splat(value) and build.ZERO not in shape:
        name = scope.unique(scope.source.name(result))
        scope.buffers[result] = scope.notes.constants.table(value, name, operation.location)
        return
    buffer = scope.buffers[result] = _local(scope, result, shape)
    if is_splat(value):
        number = build.const(value.get_splat_value().value, held_as(buffer.dtype))
        with over_all(scope, buffer.shape) as indices:
            scope.store(scope.element(buffer, indices), stored(number, buffer.dtype))
        scope.note_fill(buffer, number)


def _element(scope: Scope, operation: mlir.Operation, at: int) -> ir.Load:
    memref, *operands = list(operation.operands)[at:]
    indices = scope.scalars(operands)
    if "map" in operation.attributes:
        indices = applied(scope, operation.attributes["map"].value, indices)
    return scope.element(scope.buffers[memref], indices)


def _load(scope: Scope, operation: mlir.Operation) -> None:
    element = _element(scope, operation, 0)
    scope.bind(operation.result, build.cast(element, held_as(element.type)))


def _store(scope: Scope, operation: mlir.Operation) -> None:
    element = _element(scope, operation, 1)
    scope.store(element, stored(scope.scalar(operation.operands[0]), element.type))


def _dim(scope: Scope, operation: mlir.Operation) -> None:
    memref, axis = operation.operands[0], build.integer_value(scope.scalar(operation.operands[1]))
    if axis is None or not 0 <= axis < memref.type.rank:
        raise scope.unsupported("of an axis that is not a constant below the rank")
    scope.alias(operation.result, scope.buffers[memref].shape[axis])


def _cast(scope: Scope, operation: mlir.Operation) -> None:
    buffer = scope.buffers[operation.result] = scope.buffers[operation.operands[0]]
    for extent, claimed in zip(buffer.shape, map(static, operation.result.type.shape), strict=False):
        if claimed is not None:
            scope.require_equal(extent, build.const(claimed))


def _define_view(scope: Scope, view: views.View, name: str) -> ir.Buffer:
    if views.depth(view.buffer) > scope.source.limits.nesting_depth:
        raise scope.error("too-deep", scope.source.too_deep("views of views"))
    for condition in view.conditions:
        scope.require(condition, Status.BAD_VIEW)
    return scope.define(view.buffer, name)


def _view(rule: Callable[[Scope, mlir.Operation, ir.Buffer], views.View]) -> Callable[[Scope, mlir.Operation], None]:
    """A view that MLIR made for its own purposes gets a hidden name, and so no decision."""

    def handle(scope: Scope, operation: mlir.Operation) -> None:
        is_written = scope.source.written(operation.location).partition(".")[2] in _WRITTEN_VIEWS
        name = ("" if is_written else ".") + scope.source.name(operation.result)
        scope.buffers[operation.result] = _define_view(
            scope, rule(scope, operation, scope.buffers[operation.operands[0]]), name
        )

    return handle


def _groups(operation: mlir.Operation, rank: int) -> list[list[int]]:
    return [[axis.value for axis in group] for group in operation.attributes["reassociation"]] or [list(range(rank))]


def _expand(scope: Scope, operation: mlir.Operation, source: ir.Buffer) -> views.View:
    shape = mixed(scope, list(operation.attributes["static_output_shape"]), list(operation.operands)[1:]) or [build.ONE]
    return views.expanded(source, _groups(operation, len(shape)), shape)


def _collapse(scope: Scope, operation: mlir.Operation, source: ir.Buffer) -> views.View:
    return views.collapsed(source, _groups(operation, len(source.shape)))


def _reshape(scope: Scope, operation: mlir.Operation, source: ir.Buffer) -> views.View:
    flat = _define_view(scope, views.collapsed(source, [range(len(source.shape))]), ".flat")
    extents = scope.buffers[operation.operands[1]]
    shape = [
        scope.snapshot(build.cast(scope.element(extents, [build.const(axis)]), ir.I64))
        if known is None
        else build.const(known)
        for axis, known in enumerate(map(static, operation.result.type.shape))
    ] or [build.ONE]
    return views.expanded(flat, [range(len(shape))], shape)


def _transpose(scope: Scope, operation: mlir.Operation, source: ir.Buffer) -> views.View:
    return views.transposed(
        source, [each.position for each in operation.attributes["permutation"].value.results] or [0]
    )


def _subview(scope: Scope, operation: mlir.Operation, source: ir.Buffer) -> views.View:
    lists = zip(("static_offsets", "static_sizes", "static_strides"), segments(operation)[1:], strict=True)
    starts, sizes, steps = (mixed(scope, list(operation.attributes[name]), values) for name, values in lists)
    if not sizes:
        return views.transposed(source, [0])
    wanted = operation.result.type.shape or [1]
    parts: list[views.Range | ir.Expr] = []
    shape: list[ir.Expr] = []
    for start, size, step, extent, spelled in zip(
        starts, sizes, steps, source.shape, operation.attributes["static_sizes"], strict=True
    ):
        if spelled == 1 and wanted[len(shape) : len(shape) + 1] != [1]:
            parts.append(start)
            continue
        if (known := build.integer_value(step) or 0) <= 0:
            raise scope.unsupported("with a stride that is not a positive constant")
        most = build.floordiv(build.add(extent, known - 1), known)
        scope.require(build.all_of([build.ge(size, 0), build.le(size, most)]), Status.BAD_VIEW)
        span = size if known == 1 else build.maximum(build.add(build.mul(build.sub(size, 1), known), 1), 0)
        parts.append(views.Range(start, build.add(start, span), known))
        shape.append(size)
    view = views.sliced(source, parts)
    return view._replace(buffer=replace(view.buffer, shape=tuple(shape)))


def _same(scope: Scope, operation: mlir.Operation) -> None:
    scope.buffers[operation.result] = scope.buffers[operation.operands[0]]


HANDLERS: dict[str, Callable[[Scope, mlir.Operation], None]] = {
    "memref.alloc": _alloc,
    "memref.alloca": _alloc,
    "memref.dealloc": lambda scope, operation: None,  # a local buffer lasts to the end of its block
    "memref.get_global": _get_global,
    "memref.load": _load,
    "memref.store": _store,
    "affine.load": _load,
    "affine.store": _store,
    "memref.dim": _dim,
    "memref.rank": lambda scope, operation: scope.alias(operation.result, build.const(operation.operands[0].type.rank)),
    "memref.copy": lambda scope, operation: copy(scope, *(scope.buffers[each] for each in operation.operands)),
    "memref.cast": _cast,
    "memref.assume_alignment": _same,
    "memref.expand_shape": _view(_expand),
    "memref.collapse_shape": _view(_collapse),
    "memref.reshape": _view(_reshape),
    "memref.transpose": _view(_transpose),
    "memref.subview": _view(_subview),
}
