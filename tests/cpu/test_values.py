"""Values on paths that small random kernels seldom reach: long sums, real teams, cache blocks and odd layouts."""

import os
import subprocess
import sys

import numpy as np
import pytest
from support.agree import agree

import lanewise
from lanewise.status import Status


def loaded(source, **options):
    return lanewise.compile(source, options=options, cache=False).load()


def repeated(value, *shape):
    return np.broadcast_to(np.float32(value), shape)


REPEAT = "def repeat(v: f32, n: i64):\n    t = 0.0\n    for i in range(n): t += v\n    return t"
LONG_SUMS = {
    "one loop": "for r in range(R): out[0] += x[r, 0]",
    "short inner loop": "for r in range(R // 4):\n        for c in range(4): out[0] += x[4 * r + c, 0]",
    "inner loop of any length": "for r in range(R // C):\n        for c in range(C): out[0] += x[r, c]",
    "columns": "for r in range(R):\n        for c in range(C): out[c] += x[r, c]",
    "with a break": "for r in range(R):\n        if x[r, 0] < 0: break\n        out[0] += x[r, 0]",
    "in a helper": "out[0] = repeat(x[0, 0], R)",
    "while": "t, r = 0.0, 0\n    while r < R:\n        t += x[r, 0]\n        r += 1\n    out[0] = t",
}


@pytest.mark.parametrize("body", LONG_SUMS.values(), ids=LONG_SUMS)
def test_a_long_sum_keeps_its_accuracy(body):
    count, out = 20_000_000, np.zeros(2, np.float32)
    loaded(f"{REPEAT}\ndef total(x: f32[R, C].strides(0, 0), out: f32[C]):\n    {body}")(repeated(0.1, count, 2), out)
    assert out[0] == pytest.approx(count * float(np.float32(0.1)), rel=1e-5)


MATMUL = """
def matmul(a: f32[B, M, K].strides(A0, A1, A2), b: f32[K, N].strides(B0, B1), bias: f32[N], out: f32[B, M, N]):
    for h in range(B):
        for i in range(M):
            for j in range(N):
                total = bias[j]
                for k in range(K):
                    total += a[h, i, k] * b[k, j]
                out[h, i, j] = max(total, 0) + out[h, i, j]
"""


def test_a_matrix_product_keeps_its_accuracy_at_any_depth():
    depth, out = 5_000_000, np.zeros((1, 1, 1), np.float32)
    loaded(MATMUL)(repeated(0.1, 1, 1, depth), repeated(1, depth, 1), np.zeros(1, np.float32), out)
    assert out.item() == pytest.approx(depth * float(np.float32(0.1)), rel=1e-5)


@pytest.mark.parametrize("turned", ["", "a", "b"])
def test_a_matrix_product_across_its_blocks(turned):
    source = MATMUL.replace(".strides(A0, A1, A2)", "").replace(".strides(B0, B1)", "")
    if turned:
        before, after = {
            "a": (("B, M, K", "h, i, k"), ("B, K, M", "h, k, i")),
            "b": (("K, N", "k, j"), ("N, K", "j, k")),
        }[turned]
        source = source.replace(before[0], after[0]).replace(before[1], after[1])
    kernel, rng = loaded(source), np.random.default_rng(0)
    for batch, rows, depth, columns in [
        (1, 1600, 520, 19),
        (1, 1600, 3100, 1100),
        (3, 13, 1100, 277),
        (2, 5, 0, 3),
        (1, 1, 7, 1),
        (2, 3, 1100, 277),
        (1, 101, 530, 2),
        (2, 1600, 1100, 6),
        (1, 2, 70, 257),
    ]:
        shapes = (batch, rows, depth), (depth, columns), (columns,), (batch, rows, columns)
        a, b, bias, out = (rng.integers(-4, 5, shape).astype(np.float32) for shape in shapes)
        wanted = np.maximum(a @ b + bias, 0) + out
        kernel(a.swapaxes(1, 2).copy() if turned == "a" else a, b.T.copy() if turned == "b" else b, bias, out)
        assert np.array_equal(out, wanted)


TEAM_KERNEL = """
def kernel(x: f32[R, C], columns: f32[C], found: i64[4], lower: f32[R, C], turned: f32[C, R]):
    top, first, last, total = f32(-inf), -1, -1, 0
    for r in range(R):
        for c in range(C):
            total += i64(x[r, c])
            if x[r, c] > top:
                top, first = x[r, c], r * C + c
            if x[r, c] == 3:
                last = r * C + c
    found[0], found[1], found[2], found[3] = top, first, last, total
    for c in range(C):
        for r in range(R):
            columns[c] += x[r, c]
    for r in range(R):
        for c in range(min(r, C)):
            lower[r, c] = x[r, c]
    for r in range(R):
        for c in range(C):
            turned[c, r] = x[r, c]
"""
TEAM_SCRIPT = """
import sys, numpy as np, lanewise
kernel = lanewise.Result.read(sys.argv[1]).load()
for shape in (1501, 703), (3, 300_007):
    x = np.random.default_rng(0).integers(0, 9, shape).astype("f4")
    columns, found, lower = np.zeros(shape[1], "f4"), np.zeros(4, "i8"), np.zeros_like(x)
    kernel(x, columns, found, lower, turned := np.zeros(shape[::-1], "f4"))
    assert np.array_equal(turned, x.T)
    assert list(found) == [8, x.argmax(), np.flatnonzero(x == 3)[-1], x.sum(dtype="i8")], found
    assert np.array_equal(columns, x.sum(0)) and np.array_equal(lower, np.tril(x, -1))
"""


def test_any_team_size(tmp_path):
    lanewise.compile(TEAM_KERNEL, cache=False).save(tmp_path)
    for asked, limit in (1, 1), (6, 6), (67, 67), (8, 3):
        team = {"OMP_NUM_THREADS": str(asked), "OMP_THREAD_LIMIT": str(limit), "OMP_WAIT_POLICY": "passive"}
        subprocess.run([sys.executable, "-c", TEAM_SCRIPT, tmp_path], env=os.environ | team, check=True)


def test_streaming_stores_from_every_alignment():
    kernel = loaded(
        "def k(x: f32[N].strides(1), y: f32[N], z: f32[N]):\n    for i in range(N): y[i], z[i] = x[i] + 1, -x[i]"
    )
    count = 12_000_003
    x, y, z = np.arange(count, dtype="f4"), np.empty(count + 16, "f4"), np.empty(count, "f4")
    for start in 0, 1, 13:
        y[:] = -1
        kernel(x, y[start : start + count], z)
        assert np.array_equal(y[start : start + count], x + 1) and np.array_equal(z, -x)
        assert (y[:start] == -1).all() and (y[start + count :] == -1).all()


def test_outputs_that_interleave_do_not_overlap():
    kernel = loaded(
        "def k(x: f32[R, C].strides(L, 1), y: f32[R, C].strides(L, 1)):\n"
        "    for r in range(R):\n        for c in range(C): y[r, c] = x[r, C - 1 - c]"
    )
    whole = np.arange(60, dtype="f4").reshape(5, 12)
    kernel(whole[:, :6], whole[:, 6:])
    assert np.array_equal(whole[:, 6:], whole[:, 5::-1])
    with pytest.raises(lanewise.KernelError) as raised:
        kernel(whole[:, :6], whole[:, 5:11])
    assert raised.value.status is Status.OVERLAP


def test_a_local_buffer_that_cannot_be_had_is_a_status():
    kernel = loaded("def k(n: i64, y: f32[1]):\n    t = zeros(f32, n, 1024)\n    t[n - 1, 0] = 1\n    y[0] = t[0, 0]")
    with pytest.raises(lanewise.KernelError) as raised:
        kernel(1 << 36, np.zeros(1, "f4"))
    assert raised.value.status is Status.OUT_OF_MEMORY


ONCE_WRONG = {
    "an unrolled loop in a shared nest": "for i in range(2, N):\n        for j in range(2): y[i, j + 4] = y[i, j]",
    "a team with no iterations": "for i in range(2, 0): y[i, 0] = i",
    "a guarded divisor": "for i in range(N): y[i, 0] = x[i] % x[0] if i < 1 else 7",
    "an index among bytes": "for i in range(N): x[i] = x[i] if i else i",
    "a bound that the loop writes": "for i in range(N):\n        y[i, 0] = x[i] % 5\n"
    "        for j in range(y[i, 0]): y[i, 0] += j",
    "a flag that guards a load": "for i in range(N):\n        ok = x[i] < N\n"
    "        ok = ok and y[x[i], 1] > 9\n        y[i, 0] = ok",
    "a loop's variable after it": "for i in range(N):\n        if x[i] > 1: break\n    y[0, 0] = i",
    "a counter": "at = 0\n    for i in range(N // 2):\n        y[at, 1] = x[i] + at\n        at += 2\n    y[0, 0] = at",
    "a team inside a loop": "for i in range(N):\n        for j in range(N): x[j] = x[j] * 3 + y[i, 0]\n"
    "        y[0, 0] = x[i]",
    "a choice that an unrolled loop makes": "top, at = 0, 9\n    for i in range(N):\n        for j in range(4):\n"
    "            v = i64(y[i, j])\n            if v > top:\n                top = v\n"
    "                at = j\n    y[0, 0] = at",
    "two stores to one element": "for i in range(N):\n        y[0, 0] = x[i]\n        y[0, 0] = x[N - 1 - i] + 1",
}


@pytest.mark.parametrize("body", ONCE_WRONG.values(), ids=ONCE_WRONG)
def test_corner(body):
    agree(f"def kernel(x: u8[N], y: u32[N, 6]):\n    {body}", sizes=[{"N": 2}, {"N": 67}])


def test_an_empty_range_whose_length_wraps():
    kernel = loaded("def k(ends: i64[2], y: f32[N]):\n    for i in range(ends[0], ends[1]): y[i] = 1")
    y = np.zeros(9, "f4")
    kernel(np.array([3 << 61, -3 << 61]), y)
    assert not y.any()


STEPPING = """
def stepping(start: i64, stop: i64, narrow: u32, seen: i64[N]):
    for i in range({start}, stop, {step}):
        if {test}:
            seen[i] += 1
        {last}
"""
END = 2**63 - 1


def stepped(start, stop, first="start", step=2, test="0 <= i < N", last=""):
    seen = np.zeros(4, np.int64)
    source = STEPPING.format(start=first, step=step, test=test, last=last)
    loaded(source)(start, stop, 2**32 - 1, seen)
    return seen.tolist()


@pytest.mark.parametrize(
    "case",
    [
        {"start": 0, "stop": END, "first": "0", "step": 2**47, "test": "i < N"},
        {"start": 0, "stop": END, "first": "max(i64(narrow) << 31, 0)", "step": 16000, "test": "i < N"},
        {"start": END - 10, "stop": END, "step": 3},
        {"start": 10 - END, "stop": -END, "step": -7},
        {"start": -END, "stop": 2**62, "step": 2**47},
    ],
)
def test_a_loop_that_would_step_past_the_end_of_i64_is_refused(case):
    with pytest.raises(lanewise.KernelError, match="OUT_OF_BOUNDS"):
        stepped(**case)


@pytest.mark.parametrize(
    ("case", "seen"),
    [
        ({"start": 1, "stop": END, "last": "if i > 9: break"}, [0, 1, 0, 1]),
        (
            {"start": 0, "stop": END, "first": "0", "step": 2**47, "test": "i < N", "last": "if i == 1: break"},
            [1, 0, 0, 0],
        ),
        ({"start": END - 10, "stop": END, "step": 3, "last": "if i > 0: continue\n        break"}, [0] * 4),
        ({"start": END - 5, "stop": END - 1}, [0] * 4),
        ({"start": END, "stop": 0}, [0] * 4),
    ],
)
def test_other_loops_may_name_the_end_of_i64(case, seen):
    assert stepped(**case) == seen


def test_a_range_too_long_to_count_is_refused():
    source = "def k(stop: i64, y: u8[N]):\n    for i in range(0, stop, 4):\n        if i < N:\n            y[i] = 1\n"
    memory = np.zeros(4096, np.uint8)
    with pytest.raises(lanewise.KernelError, match="OUT_OF_BOUNDS"):
        lanewise.compile(source, options={"threads": False}).load()(END, memory[2048:2052])
    assert not memory.any()


def test_no_prefetch_runs_a_helper_for_a_row_that_does_not_exist():
    source = """
def to_end(i: i64, n: i64):
    steps = 0
    while i != n - 1:
        i = i + 1 if i < n else i
        steps += 1
    return steps

def product(a: f32[M, K], b: f32[K, N], out: f32[M, N]):
    for i in range(M):
        for j in range(N):
            total = 0.0
            for k in range(K):
                total += a[min(abs(to_end(i, M)) % M, M - 1), k] * b[k, j]
            out[i, j] = total
"""
    result = agree(source, sizes=[{"M": 12, "K": 16, "N": 32}], values="whole")
    assert any(decision.code == "contraction" for decision in result.decisions)


def test_helpers_may_be_named_like_the_compiler_s_own_functions():
    names = ["one", "two", "kernel", "three", "four", "five", "share"]
    for order in (names, names[4:] + names[:4], names[1:] + names[:1]):
        helpers = "".join(f"def {name}(v: f32):\n    return v + 1\n" for name in order)
        steps = "".join(f"        x[i] = {name}(x[i])\n" for name in order)
        agree(f"{helpers}def k(x: f32[N]):\n    for i in range(N):\n{steps}", sizes=[{"N": 9}], values="whole")


@pytest.mark.parametrize(
    ("bounds", "index", "values"),
    [
        ("0, b[1], 4", "i + 4", (0, END)),
        ("b[0], b[1], 4", "i + 4", (0, END)),
        ("b[0], b[1]", "i + offset", (-END, END)),
        ("0, i64(u64(i32(b[1])) >> 1), 2**47", "min(i, 3)", (0, -1)),
        ("1 - 2**62, 2**62 - 1, 2**47", "0", (0, 0)),
    ],
)
def test_a_loop_whose_length_wraps_gets_past_no_check(bounds, index, values):
    source = f"def k(b: i64[2], offset: i64, x: f32[N]):\n    s = 1.0\n    for i in range({bounds}):\n"
    kernel = loaded(f"{source}        s = s * 0.5 + 1\n        x[{index}] = s\n")
    with pytest.raises(lanewise.KernelError, match=r"BAD_INDEX|OUT_OF_BOUNDS"):
        kernel(np.array(values), 3 - END, np.zeros(16, "f4"))


def test_a_bound_may_wrap_by_design():
    hashing = "    h = N\n" + "    h = h * 6364136223846793005 + 1\n" * 3
    loop = "    for i in range(min(h * h * h * h * h, N)):\n        x[i] += i\n"
    agree(f"def k(x: i64[N]):\n{hashing}{loop}", sizes=[{"N": size} for size in range(1, 5)])
