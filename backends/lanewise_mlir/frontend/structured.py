"""The linalg dialect. By now MLIR has made a `linalg.generic` on memrefs of each named operation but softmax."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from mlir import ir as mlir

from lanewise import ir
from lanewise.ir import build
from lanewise_mlir.frontend.carried import accumulating, drops_nan, update
from lanewise_mlir.frontend.control import body_of, terminator
from lanewise_mlir.frontend.copies import over
from lanewise_mlir.frontend.operands import applied, segments
from lanewise_mlir.frontend.packing import import_packing
from lanewise_mlir.frontend.scope import Scope
from lanewise_mlir.frontend.types import held_as, rounded, stored

_WRITE_NOTHING = ("arith.", "math.", "linalg.index", "linalg.yield", "memref.load", "memref.dim", "affine.apply")


def _extents(scope: Scope, operands: Sequence[mlir.Value], maps: Sequence[mlir.AffineMap]) -> list[ir.Expr]:
    """Each loop's extent is that of the axes which it alone indexes, and these must agree."""
    found: dict[int, ir.Expr] = {}
    for operand, affine in zip(operands, maps, strict=True):
        for axis, result in enumerate(affine.results):
            if isinstance(result, mlir.AffineDimExpr):
                extent = scope.buffers[operand].shape[axis]
                scope.require_equal(found.setdefault(result.position, extent), extent)
    if len(found) < (count := maps[0].n_dims if maps else 0):
        raise scope.unsupported("with a loop that no operand gives an extent")
    return [found[loop] for loop in range(count)]


def _generic(scope: Scope, operation: mlir.Operation) -> None:
    if packing := scope.notes.packings.get(scope.loc):
        import_packing(scope, operation, packing)
        return
    (inputs, outputs), block = segments(operation), body_of(operation)
    maps = [each.value for each in operation.attributes["indexing_maps"]]
    extents, arguments = _extents(scope, [*inputs, *outputs], maps), list(block.arguments)[len(inputs) :]
    yielded, indices = list(terminator(block).operands), list(extents)
    given = {value: scope.steady(scope.scalar(value)) for value in inputs if value not in scope.buffers}
    written = [result for affine in maps[len(inputs) :] for result in affine.results]
    kept = {result.position for result in written if isinstance(result, mlir.AffineDimExpr)}
    reduced = [loop for loop, kind in enumerate(operation.attributes["iterator_types"]) if "reduction" in str(kind)]
    is_plain = all(isinstance(result, mlir.AffineDimExpr) for result in written) and kept.isdisjoint(reduced)
    # The analyses find accumulators in memory, but for those that drop NaN, which need a step before and after.
    inner = reduced if is_plain and any(map(drops_nan, arguments, yielded)) else []

    is_once = len(outputs) == 1 and len(kept) + len(reduced) == len(extents)  # no element is started twice
    fill = scope.fill_of(scope.buffers[outputs[0]]) if is_once else None

    def element(operand: mlir.Value, affine: mlir.AffineMap) -> ir.Load:
        return scope.element(scope.buffers[operand], applied(scope, affine, indices))

    with over(scope, extents, (loop for loop in range(len(extents)) if loop not in inner), indices):
        elements = list(map(element, outputs, maps[len(inputs) :]))
        places: Sequence[ir.Var | ir.Load] = (
            [_in_variable(scope, each, fill) for each in elements] if inner else elements
        )
        carried = list(zip(places, arguments, yielded, strict=True)) if reduced else []
        with accumulating(scope, carried), over(scope, extents, inner, indices), _as_body(scope, block, indices):
            for argument, operand, affine in zip(block.arguments, inputs, maps, strict=False):
                value = given.get(operand) or element(operand, affine)
                scope.bind(argument, build.cast(value, held_as(value.type)))
            for argument, place in zip(arguments, places, strict=True):
                (scope.alias if scope.is_frozen else scope.bind)(argument, build.cast(place, held_as(place.type)))
            scope.run(block)
            update(scope, places, values := scope.scalars(yielded))
        update(scope, elements, places)
    if is_once and is_plain and not reduced and len(written) == len(kept):
        scope.note_fill(scope.buffers[outputs[0]], values[0])


def _in_variable(scope: Scope, element: ir.Load, fill: ir.Const | None) -> ir.Var:
    var = scope.variable(element.buffer.name.lstrip("."), held_as(element.type))
    scope.emit(ir.Assign(var, fill or build.cast(element, var.type), scope.loc))
    return var


@contextmanager
def _as_body(scope: Scope, block: mlir.Block, indices: list[ir.Expr]) -> Iterator[None]:
    scope.settle()
    outer = scope.loop_indices, scope.is_frozen
    scope.loop_indices = indices
    scope.is_frozen = all(view.operation.name.startswith(_WRITE_NOTHING) for view in block.operations)
    yield
    scope.loop_indices, scope.is_frozen = outer


def _index(scope: Scope, operation: mlir.Operation) -> None:
    scope.alias(operation.result, scope.loop_indices[operation.attributes["dim"].value])


def _softmax(scope: Scope, operation: mlir.Operation) -> None:
    source, target = (scope.buffers[operand] for operand in operation.operands)
    if not (source.dtype.is_float and target.dtype == source.dtype):
        raise scope.unsupported("on anything but floats of one type")
    for a, b in zip(source.shape, target.shape, strict=True):
        scope.require_equal(a, b)
    axis, real, indices = operation.attributes["dimension"].value, held_as(source.dtype), list(source.shape)
    top, total = scope.variable("top", real), scope.variable("total", real)

    def held(buffer: ir.Buffer) -> ir.Expr:
        return build.cast(scope.element(buffer, indices), real)

    with over(scope, source.shape, (other for other in range(len(indices)) if other != axis), indices):
        update(scope, [top], [build.const(-math.inf, real)])
        with over(scope, source.shape, [axis], indices):
            update(scope, [top], [build.maximum(top, held(source))])
        update(scope, [total], [build.const(0, real)])
        with over(scope, source.shape, [axis], indices):
            power = scope.snapshot(rounded(build.op(ir.Opcode.EXP, build.sub(held(source), top)), source.dtype))
            scope.store(scope.element(target, indices), stored(power, target.dtype))
            update(scope, [total], [build.add(total, power)])
        with over(scope, source.shape, [axis], indices):
            update(scope, [scope.element(target, indices)], [build.op(ir.Opcode.DIV, held(target), total)])


HANDLERS = {"linalg.generic": _generic, "linalg.index": _index, "linalg.softmax": _softmax}
