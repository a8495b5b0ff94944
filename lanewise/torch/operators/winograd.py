"""Winograd's F(2x2, 3x3): a tile of 2 x 2 results takes 16 products for each pair of channels, and not 36.

    result = A' [sum over the channels of (G weight G') * (B' pixels B)] A

Its factors are 1, -1 and a half, so it rounds no worse than the plain sum. One kernel takes a block of tiles through
all three stages, since what lies between them is four times as large as the image.
"""

from collections.abc import Sequence
from itertools import product

import numpy as np

from lanewise.ir import F32, F64, Const, Expr, build
from lanewise.ir.build import add, mul, sub
from lanewise.specializer.code.division import unravelled
from lanewise.specializer.numpy.scalars import cast
from lanewise.torch.indices import Index
from lanewise.torch.operators.panels import in_panels
from lanewise.torch.operators.placement import padded
from lanewise.torch.operators.reductions import fold
from lanewise.torch.operators.table import Operator, known
from lanewise.torch.operators.views import view
from lanewise.torch.tensors import Kind, Nest, Tensor

_G = (1, 0, 0), (0.5, 0.5, 0.5), (0.5, -0.5, 0.5), (0, 0, 1)
_B = (0, 2, -1), (1, 2, 1), (2, 1, -1), (1, 3, -1)  # each row of B' adds two pixels, the second with this sign
_ORDER = 0, 2, 3, 1

# Below these, the transforms, or fetching weights that are 16/9 as large, take what the products save.
_FEWEST_CHANNELS, _FEWEST_TILES = 32, 36
_MOST_TILES = 64  # of a block
_TEAM = 4  # threads that the blocks should divide among
_SETUP = 8  # tiles that could be done in the time that starting a block takes


def suits_winograd(op: Operator, weight: Tensor) -> bool:
    """For a packed weight, `[*window, channels, filters]`, with a stride and a dilation of 1."""
    *window, channels, filters = map(known, weight.shape)
    if op.type != F32 or window != [3, 3] or not all(isinstance(each, Const) for each in op.shape[2:]):
        return False
    return min(channels, filters) >= _FEWEST_CHANNELS and known(mul(*op.shape[2:])) >= 4 * _FEWEST_TILES


def winograd(op: Operator, x: Tensor, weight: Tensor, padding: Sequence[int]) -> Tensor:
    """The image and the result are padded to whole blocks and panels, so that the kernel has no edges."""
    tiles = [-(-known(extent) // 2) for extent in op.shape[2:]]
    packed = in_panels(op, _transformed(op, weight))
    panels, four, _, channels, width = packed.shape
    block = _block(tiles[0], tiles[1], op.sizes.hint(mul(x.shape[0], panels)))
    blocks = [-(-count // size) for count, size in zip(tiles, block, strict=True)]
    extents = [2 * count * size for count, size in zip(blocks, block, strict=True)]
    ends = [
        (pad, extent + 2 - pad - known(old)) for pad, extent, old in zip(padding, extents, x.shape[2:], strict=True)
    ]
    image = padded(op, x, [(build.const(a), build.const(b)) for a, b in [(0, 0), (0, 0), *ends]], 0, _ORDER)
    sides, jobs = list(map(build.const, block)), [*map(build.const, blocks), panels]
    count = mul(*sides)

    def write(nest: Nest) -> None:
        with nest.loops([x.shape[0], build.product(jobs)]) as (n, job):
            *place, panel = unravelled(nest.ranges, job, jobs)
            left = nest.scratch("pixels", F32, [four, count, channels])
            sums = nest.scratch("sums", F32, [four, four, count, width])

            def corner(tile: Index) -> list[Expr]:
                return [mul(add(mul(a, size), b), 2) for a, size, b in zip(place, block, tile, strict=True)]

            with nest.loop(four) as a:
                upper, lower = (_picked(a, [build.const(row[at]) for row in _B]) for at in (0, 1))
                sign = nest.named(_picked(a, [build.const(row[2], F32) for row in _B]))
                with nest.loops([*sides, channels]) as (*tile, c):
                    top, start = corner(tile)
                    pairs = (
                        [nest.read(image, [n, c, add(top, row), add(start, at)]) for row in (upper, lower)]
                        for at in range(4)
                    )
                    mixed = [nest.named(add(first, mul(sign, second))) for first, second in pairs]
                    for b, (first, second, factor) in enumerate(_B):
                        cell = build.load(left, build.const(b), add(mul(tile[0], block[1]), tile[1]), c)
                        nest.assign(cell, (add if factor > 0 else sub)(mixed[first], mixed[second]))
                with nest.loops([four, count, width]) as (point, t, j):

                    def term(k: Index) -> Expr:
                        return mul(build.load(left, point, t, *k), nest.read(packed, [panel, a, point, *k, j]))

                    nest.assign(build.load(sums, a, point, t, j), fold(nest, np.add, F32, [channels], term))
            with nest.loops([*sides, width]) as (*tile, j):
                top, start = corner(tile)
                at = add(mul(tile[0], block[1]), tile[1]), j
                rows = [[build.load(sums, *map(build.const, (r, s)), *at) for s in range(4)] for r in range(4)]
                for across, column in enumerate(zip(*(_results(nest, row) for row in rows), strict=True)):
                    for down, value in enumerate(_results(nest, column)):
                        nest.store([n, add(mul(panel, width), j), add(top, down), add(start, across)], value)

    shape = [x.shape[0], mul(panels, width), *map(build.const, extents)]
    whole = op.tensor(Kind.WHOLE, [image, packed], shape=shape, order=_ORDER, write=write)
    return view(op, whole, op.shape, range(4), lambda _, at: at)


def _block(height: int, width: int, passes: int) -> tuple[int, int]:
    """Its tiles down and across, for so many passes over an image."""

    def time(sides: tuple[int, int]) -> int:
        jobs = -(-height // sides[0]) * -(-width // sides[1]) * passes
        return -(-jobs // _TEAM) * (sides[0] * sides[1] + _SETUP)

    shapes = product(range(1, min(height, _MOST_TILES) + 1), range(1, min(width, _MOST_TILES) + 1))
    return min((sides for sides in shapes if sides[0] * sides[1] <= _MOST_TILES), key=time)


def _results(nest: Nest, sums: Sequence[Expr]) -> tuple[Expr, Expr]:
    """A' times them."""
    a, b, c, d = map(nest.named, sums)
    return nest.named(add(add(a, b), c)), nest.named(sub(sub(b, c), d))


def _picked(at: Expr, values: Sequence[Expr]) -> Expr:
    """One of four."""
    first = values[0]
    return build.select(build.eq(at, 4 - len(values)), first, _picked(at, values[1:])) if values[1:] else first


def _transformed(op: Operator, weight: Tensor) -> Tensor:
    def element(nest: Nest, at: Index) -> Expr:
        down, across = (
            [nest.named(_picked(i, [build.const(row[tap], F64) for row in _G])) for tap in range(3)] for i in at[:2]
        )
        taps = {
            (r, s): nest.read(weight, [build.const(r), build.const(s), *at[2:]]) for r in range(3) for s in range(3)
        }
        return build.total(mul(mul(down[r], across[s]), cast(tap, F64)) for (r, s), tap in taps.items())

    shape = [build.const(4), build.const(4), *weight.shape[2:]]
    return op.tensor(Kind.POINTWISE, [weight], element, shape=shape, order=range(4))
