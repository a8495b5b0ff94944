"""Tensors that loops and branches hand on, tiles, and the reductions of `affine.parallel`."""

from pathlib import Path

import numpy as np
import pytest
from support.mlir_input import applied, check, refusal, whole

import lanewise

LOOPS = Path(__file__).with_name("loops.mlir").read_text()


@pytest.mark.parametrize("steps", [0, 5])
def test_a_loop_rotates_tensors(steps):
    a, b, c = whole(3, 21)
    old, now = a, b
    for _ in range(steps):
        old, now = now, old + now
    check(LOOPS, "rotate", [a, b, steps], [old, now])
    expected = [c, a, b, b[0]] if steps else [a, b, c, np.float32(0)]
    check(LOOPS, "rotate_three", [a, b, c, steps], expected)


def test_two_tensors_start_as_one():
    check(LOOPS, "one_start", [whole(4)], [4 * whole(4), 5 * whole(4)])


def test_a_while_loop_rotates_tensors():
    p, q = np.float32([[0, 1], [1, 2]])
    check(LOOPS, "rotate_while", [p, q, 4.0], [np.float32([13, 34]), np.float32([8, 21])])


def test_a_branch_chooses_among_tensors_of_different_lengths():
    p, q = whole(3), whole(20)
    for which, expected in enumerate([p, 2 * q, q]):
        check(LOOPS, "choose", [p, q, which], [expected])


def test_memrefs_are_not_copied_as_tensors_are():
    assert "chooses between buffers" in refusal(LOOPS, entry="swap_memrefs").message


def test_pack_pads_and_permutes():
    x = whole(9, 5)
    tiles = np.pad(x, [(0, 3), (0, 1)], constant_values=0.5).reshape(3, 4, 2, 3).transpose(2, 0, 3, 1)
    kernel = check(LOOPS, "pack", [x, whole(2, 3, 3, 4), 0.5], [tiles]).load()
    with pytest.raises(lanewise.KernelError, match="BAD_SIZE"):
        kernel(x, whole(2, 2, 3, 4), 0.5, whole(2, 2, 3, 4))


def test_unpack_drops_the_padding():
    x = whole(2, 3, 5, 4)
    check(LOOPS, "unpack", [x, whole(5, 2, 10), 4], [x.transpose(2, 0, 1, 3).reshape(5, 2, 12)[..., :10]])


def test_a_product_of_tiles():
    a, b = whole(6, 8), whole(8, 7)
    check(LOOPS, "tiled_product", [a, b], [a @ b])


def reduction(kinds, type_):
    types, values = ", ".join([type_] * len(kinds)), ", ".join(["%v"] * len(kinds))
    names = ", ".join(f'"{kind}"' for kind in kinds)
    return f"""func.func @f(%x: memref<2x?x{type_}>, %n: index) -> ({types}) {{
      %s:{len(kinds)} = affine.parallel (%i, %j) = (0, 0) to (2, symbol(%n)) reduce ({names}) -> ({types}) {{
        %v = affine.load %x[%i, %j] : memref<2x?x{type_}>
        affine.yield {values} : {types}
      }}
      return {", ".join(f"%s#{at}" for at in range(len(kinds)))} : {types}
    }}"""


def test_each_reduction_of_affine_parallel():
    x = np.float32([[1, -2, 0.5] * 7, [2, 1, -1] * 7])
    floats = {
        "addf": np.sum,
        "mulf": np.prod,
        "maximumf": np.max,
        "minimumf": np.min,
    }
    check(reduction(floats, "f32"), None, [x, 21], [fold(x) for fold in floats.values()])
    assert applied(check(reduction(["addf"], "f32"), None, [x, 21], [x.sum()]), "reduction")
    x = np.int32([[7, -3, 5], [13, 5, 7]])
    integers = {
        "addi": np.add,
        "muli": np.multiply,
        "andi": np.bitwise_and,
        "ori": np.bitwise_or,
    }
    check(reduction(integers, "i32"), None, [x, 3], [fold.reduce(x, None, np.int32) for fold in integers.values()])
    assert "`assign`" in refusal(reduction(["assign"], "f32")).message
