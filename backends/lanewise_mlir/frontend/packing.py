"""`linalg.pack` and `linalg.unpack`, which copy between a tensor and its tiles.

MLIR does not bufferize them. So a `linalg.generic` with the same operands stands in for each while it bufferizes,
and the importer knows that by its place.
"""

from mlir import ir as mlir

from lanewise import ir
from lanewise.ir import build
from lanewise.status import Status
from lanewise_mlir.frontend.copies import over
from lanewise_mlir.frontend.rewrites import replace
from lanewise_mlir.frontend.scope import Packing, Scope
from lanewise_mlir.frontend.types import stored

NAMES = ("linalg.pack", "linalg.unpack")


def stand_in(operation: mlir.Operation) -> Packing:
    """A tile's extents are not kept: they are the last of the packed tensor."""
    attributes, is_pack = operation.attributes, operation.name == "linalg.pack"
    given, destination, *others = operation.operands
    padding = others[: attributes["operandSegmentSizes"][2]] if is_pack else []
    order = list(attributes["outer_dims_perm"]) if "outer_dims_perm" in attributes else []
    rank = (given if is_pack else destination).type.rank
    packing = Packing(is_pack, tuple(order or range(rank)), tuple(attributes["inner_dims_pos"]))

    loops = [mlir.AffineDimExpr.get(at) for at in range(given.type.rank + destination.type.rank)]
    results = [loops[: given.type.rank], *([] for _ in padding), loops[given.type.rank :]]
    generic = mlir.Operation.create(
        "linalg.generic",
        [destination.type],
        [given, *padding, destination],
        {
            "indexing_maps": mlir.ArrayAttr.get(
                [mlir.AffineMapAttr.get(mlir.AffineMap.get(len(loops), 0, each)) for each in results]
            ),
            "iterator_types": mlir.ArrayAttr.get(
                [mlir.Attribute.parse("#linalg.iterator_type<parallel>")] * len(loops)
            ),
            "operandSegmentSizes": mlir.DenseI32ArrayAttr.get([1 + len(padding), 1]),
        },
        regions=1,
        loc=operation.location,
        ip=mlir.InsertionPoint(operation),
    )
    types = [given.type.element_type, *(each.type for each in padding), destination.type.element_type]
    block = generic.regions[0].blocks.append(*types, arg_locs=[operation.location] * len(types))
    mlir.Operation.create(
        "linalg.yield", [], [block.arguments[0]], loc=operation.location, ip=mlir.InsertionPoint(block)
    )
    replace(operation, generic.result)
    return packing


def import_packing(scope: Scope, operation: mlir.Operation, packing: Packing) -> None:
    """Copies tile by tile. Where a tile reaches past the end of its axis, the rest is padding.

    for outer: for inner in range(min(tile, n - outer * tile)): packed[outer, inner] = plain[outer * tile + inner]
    """
    given, *padding, destination = operation.operands
    plain, packed = (scope.buffers[each] for each in (given, destination)[:: 1 if packing.is_pack else -1])
    fill = stored(scope.snapshot(scope.scalar(padding[0])), packed.dtype) if padding else None
    rank = len(packing.order)
    tiles = dict(zip(packing.tiled, packed.shape[rank:], strict=False))
    for axis, count in zip(packing.order, packed.shape, strict=False):
        _require_count(scope, count, plain.shape[axis], tiles.get(axis), packing.is_pack and not padding)

    indices, extents = list(packed.shape), list(packed.shape)
    with over(scope, extents, range(rank), indices):
        starts = {
            axis: build.mul(index, tiles.get(axis, build.ONE))
            for axis, index in zip(packing.order, indices, strict=False)
        }
        inner, left = (
            range(rank, rank + len(tiles)),
            {axis: build.sub(plain.shape[axis], starts[axis]) for axis in tiles},
        )
        for at, axis in zip(inner, tiles, strict=True):
            if build.mod(plain.shape[axis], tiles[axis]) == build.ZERO:
                del left[axis]
            elif not packing.is_pack:
                extents[at] = build.minimum(tiles[axis], left[axis])
        with over(scope, extents, inner, indices):
            offsets = {axis: indices[at] for at, axis in zip(inner, tiles, strict=True)}
            element = scope.element(
                plain, [build.add(starts[axis], offsets.get(axis, build.ZERO)) for axis in range(rank)]
            )
            if not packing.is_pack:
                scope.store(element, scope.element(packed, indices))
            elif fill is None:
                scope.store(scope.element(packed, indices), element)
            else:
                is_inside = build.all_of(build.lt(offsets[axis], left[axis]) for axis in left)
                scope.store(scope.element(packed, indices), build.select(is_inside, element, fill))


def _require_count(scope: Scope, count: ir.Expr, extent: ir.Expr, tile: ir.Expr | None, is_exact: bool) -> None:
    """That an axis has so many tiles."""
    if tile is None:
        return scope.require_equal(extent, count)
    scope.require(build.gt(tile, 0), Status.BAD_SIZE)
    if is_exact:
        return scope.require_equal(extent, build.mul(count, tile))
    return scope.require_equal(count, build.floordiv(build.add(extent, build.sub(tile, 1)), tile))
