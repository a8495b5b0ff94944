"""Tensors that loops and branches hand on, tiles, and the reductions of `affine.parallel`."""

import itertools
import random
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
    as_before = LOOPS.replace("linalg.pack", "tensor.pack").replace("linalg.unpack", "tensor.unpack")
    check(as_before, "tiled_product", [a, b], [a @ b])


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
    found = refusal(reduction(["addi"], "i32").replace("[%i, %j]", "[%i mod 0, %j]"))
    assert (found.line, found.message) == (3, "`affine.load` with a divisor that is not positive is not supported")
    assert "`assign`" in refusal(reduction(["assign"], "f32")).message


@pytest.mark.parametrize(("type_", "dtype"), [("i8", "i1"), ("i64", "i8")])
def test_the_integer_reductions_of_later_versions(type_, dtype):
    source = "// é\n" + reduction(["maxs", "addi", "mins", "maxu", "minu", "xori"], type_).replace(
        "to (", '// "{\nto ('
    )
    for x in (np.array([[7, 3, 5], [13, 5, 6]], dtype) * sign for sign in (1, -1, np.int8([1, -1, 1]))):
        unsigned = x.view(dtype.replace("i", "u"))
        expected = [x.max(), x.sum(), x.min(), unsigned.max(), unsigned.min(), np.bitwise_xor.reduce(x, None)]
        check(source, None, [x, 3], [each.astype(dtype) for each in expected])


def test_the_reductions_that_drop_nan():
    x = np.float32([[np.nan, -2, -3] * 7, [-4, np.nan, -1] * 7])
    check(reduction(["maxnumf", "minnumf"], "f32"), None, [x, 21], [np.nanmax(x), np.nanmin(x)])
    check(reduction(["maxnumf"], "f32"), None, [x, 0], [np.float32("nan")])
    after_a_longer_name = reduction(["maxnumf"], "f32").replace("%s:", "%g = util.global.load @g : f32 %s:")
    check(f"util.global private @g = 1.0 : f32\n{after_a_longer_name}", None, [x, 21], [np.nanmax(x)])


def random_steps(rng, names, depth, fresh):
    """MLIR that makes new tensors out of the named ones, the same in Python, and all the names after it."""
    mlir, python = [], []
    for _ in range(rng.randint(1, 3)):
        kind = rng.choice(["add", "shift", *(["for", "while", "if"] if depth else [])])
        count = 1 if kind in ("add", "shift") else rng.randint(1, 3)
        made, inner, passed = ([next(fresh) for _ in range(count)] for _ in range(3))
        types, (a, b), firsts = ", ".join(["!t"] * count), rng.choices(names, k=2), rng.choices(names, k=count)

        def region(arguments, end, targets, names=names, count=count, types=types):
            text, lines, known = random_steps(rng, [*names, *arguments], depth - 1, fresh)
            yielded = rng.choices(known[-5:], k=count)
            lines.append(f"{', '.join(targets)} = {', '.join(yielded)}")
            return f"{text}\n{end} %{', %'.join(yielded)}, %next : {types}, index", [f"  {line}" for line in lines]

        head = f"%{', %'.join(made)}, %{made[0]}n ="
        starts = ", ".join(f"%{name} = %{first}" for name, first in zip(inner, firsts, strict=True))
        begin, finish = (f"{', '.join(to)} = {', '.join(of)}" for to, of in ((inner, firsts), (made, inner)))
        if kind == "add":
            mlir += [f"%{made[0]} = arith.subf %{a}, %{b} : !t"]
            python += [f"{made[0]} = {a} - {b}"]
        elif kind == "shift":
            mlir += [f"%{inner[0]} = tensor.extract_slice %{a}[0] [3] [1] : !t to tensor<3xf32>"]
            mlir += [f"%{made[0]} = tensor.insert_slice %{inner[0]} into %{b}[1] [3] [1] : tensor<3xf32> into !t"]
            python += [f"{made[0]} = np.concatenate([{b}[:1], {a}[:3]])"]
        elif kind == "if":
            (then, first), (otherwise, second) = (region([], "scf.yield", made) for _ in range(2))
            mlir += [
                f"{head} scf.if %flag -> ({types}, index) {{ {then} }} else {{ {otherwise} }}".replace("%next", "%c0")
            ]
            python += ["if flag:", *first, "else:", *second]
        elif kind == "for":
            body, lines = region(inner, "scf.yield", inner)
            mlir += [f"{head} scf.for %{made[0]}i = %c0 to %n step %c1 iter_args({starts}, %{made[0]}k = %c0)"]
            mlir += [f"-> ({types}, index) {{ {body} }}".replace("%next", "%c0")]
            python += [begin, "for _ in range(n):", *lines, finish]
        else:
            k = f"{made[0]}k"
            (before, first), (after, second) = (
                region(inner, f"scf.condition(%{k}c)", made),
                region(passed, "scf.yield", inner),
            )
            mlir += [f"{head} scf.while ({starts}, %{k} = %c0) : ({types}, index) -> ({types}, index) {{"]
            mlir += [f"%{k}c = arith.cmpi slt, %{k}, %n : index {before.replace('%next', f'%{k}')} }} do {{"]
            mlir += [f"^bb0({', '.join(f'%{name}: !t' for name in passed)}, %{k}d: index):"]
            mlir += [f"%{k}e = arith.addi %{k}d, %c1 : index {after.replace('%next', f'%{k}e')} }}"]
            python += [begin, f"for {k} in range(n + 1):", *first, f"  if {k} == n: break"]
            python += [f"  {', '.join(passed)} = {', '.join(made)}", *second]
        names = [*names, *made]
    return "\n".join(mlir), python, names


@pytest.mark.parametrize("seed", range(8))
def test_random_loops_and_branches_keep_each_tensors_value(seed):
    rng = random.Random(seed)
    body, python, names = random_steps(rng, ["p", "q"], 2, (f"v{n}" for n in itertools.count()))
    a, b = rng.choices(names[-4:], k=2)
    source = f"""!t = tensor<4xf32>
    func.func @f(%p: !t, %q: !t, %n: index, %flag: i1) -> (!t, !t) {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      {body}
      return %{a}, %{b} : !t, !t
    }}"""
    kernel = lanewise.compile(source, language="mlir", cache=False).load()
    for n, flag in [(0, True), (1, False), (2, True), (3, False)]:
        (p, q), found = whole(2, 4), np.zeros((2, 4), np.float32)
        exec("\n".join(python), values := {"np": np, "p": p.copy(), "q": q.copy(), "n": n, "flag": flag})
        kernel(p, q, n, flag, *found)
        np.testing.assert_array_equal([p, q, *found], [*whole(2, 4), values[a], values[b]])
