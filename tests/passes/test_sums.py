"""One table of the ways to write a sum, on every back end."""

import tempfile

import ml_dtypes
import numpy as np
import pytest
from support.agree import agree, emulated, parsed
from support.cpp import Builder

import lanewise
from lanewise.ir import Define, If, printer, walk
from lanewise.options import Options
from lanewise.passes.shared import analyse

HELPERS = """
def add(a: f32, b: f32):
    return a + b
def add_product(a: f32, b: f32, total: f32):
    return total + a * b
def add_if_positive(total: f32, v: f32):
    if v <= 0:
        return total
    return add(total, v)
def add_both(s: f32, q: f32, v: f32):
    return s + v, q - v
def add_scaled(total: f32, v: f32, n: i64):
    return total + v * 2 ** n
def repeated(v: f32, times: i64):
    s = 0.0
    for _ in range(times):
        s += v
    return s
"""
R, C = 4000, 2  # in order, so many terms of 0.1 drift by 4e-5

# Each body adds x[r, c] over some rows and columns to y[0], and says how many terms that makes.
FORMS = {
    "a variable in a while": ("s, r = 0.0, 0\nwhile r < R:\n s += x[r, 0]\n r += 1\ny[0] = s", R),
    "an element in a while": ("r = 0\nwhile r < R:\n y[0] += x[r, 0]\n r += 1", R),
    "a row in nested whiles": ("r = 0\nwhile r < R:\n c = 0\n while c < C:\n  y[c] += x[r, c]\n  c += 1\n r += 1", R),
    "a row in a for in a while": ("r = 0\nwhile r < R:\n for c in range(C):\n  y[c] += x[r, c]\n r += 1", R),
    "a row in a while in a branch": (
        "for r in range(R):\n if x[r, 0] > 0:\n  c = 0\n  while c < C:\n   y[c] += x[r, c]\n   c += 1",
        R,
    ),
    "over a whole matrix": ("for r in range(R):\n for c in range(C):\n  y[0] += x[r, c]", R * C),
    "before a break": ("for r in range(R):\n if x[r, 0] < 0:\n  break\n y[0] += x[r, 0]", R),
    "beside a recurrence": ("for r in range(1, R):\n z[r] = z[r - 1] / 2\n y[0] += x[r, 0]", R - 1),
    "beside row sums": (
        "for r in range(R):\n s = 0.0\n for c in range(C):\n  s += x[r, c]\n  y[c] += x[r, c]\n z[r] = s",
        R,
    ),
    "in a second loop of the nest": (
        "for r in range(R):\n for c in range(C):\n  z[r] += x[r, c]\n for c in range(C):\n  y[c] += x[r, c]",
        R,
    ),
    "over two loops of an imperfect nest": (
        "for r in range(R):\n z[r] = 1\n for b in range(C):\n  for c in range(C):\n   y[b] += x[r, c]",
        R * C,
    ),
    "in a triangle": ("for r in range(R):\n for c in range(min(r + 1, C)):\n  y[c] += x[r, c]", R),
    "in a segment": ("for r in range(R):\n y[r // 3900] += x[r, 0]", 3900),
    "in a remainder's bin": ("for r in range(R):\n y[r % 2] += x[r, 0]\n y[r % 2] += x[r, 1]", R),
    "in a view of the loop": ("for r in range(R):\n head = y[0:1]\n head[0] += x[r, 0]", R),
    "in one row of a local buffer": (
        "t = zeros(T, 2, C)\nfor r in range(R):\n z[r] = 1\n for c in range(C):\n"
        "  t[0, c] += x[r, c]\n  t[1, c] = max(t[1, c], x[r, c])\ny[0] = t[0, 0]\ny[1] = t[1, 0]",
        R,
    ),
    "between maxima": (
        "t = zeros(T, 2 * C)\nfor r in range(R):\n z[r] = 1\n for c in range(C):\n"
        "  t[2 * c] += x[r, c]\n  t[2 * c + 1] = max(t[2 * c + 1], x[r, c])\ny[0] = t[0]\ny[1] = t[1]",
        R,
    ),
    "ahead of maxima": (
        "t = zeros(T, 2 * C)\nfor r in range(R):\n z[r] = 1\n for c in range(C):\n"
        "  t[c] += x[r, c]\n  t[C + c] = max(t[C + c], x[r, c])\ny[0] = t[0]\ny[1] = t[C]",
        R,
    ),
    "in a local buffer of one element": ("t = zeros(T, 1)\nfor r in range(R):\n t[0] += x[r, 0]\ny[0] = t[0]", R),
    "in a slice of a flat output": (
        "for b in range(2):\n y[b] = 0\n for r in range(R):\n  z[r] = 1\n  for c in range(C - 1):\n"
        "   y[b * (C - 1) + c] += x[r, c]",
        R,
    ),
    "through a helper": ("s = 0.0\nfor r in range(R):\n s = add(s, x[r, 0])\ny[0] = s", R),
    "an element through a helper": ("for r in range(R):\n y[0] = add_product(x[r, 0], 1, y[0])", R),
    "a row through two helpers": (
        "for r in range(R):\n z[r] = 1\n for c in range(C):\n  y[c] = add_if_positive(y[c], x[r, c])",
        R,
    ),
    "through a helper that can fail": ("for r in range(R):\n y[0] = add_scaled(y[0], x[r, 0], min(R - r, 0))", R),
    "through a tuple": ("s, q = 0.0, 0.0\nfor r in range(R):\n s, q = add_both(s, q, x[r, 0])\ny[0], y[1] = s, q", R),
    "assigned together": (
        "s, q = 0.0, 0.0\nfor r in range(R):\n s, q = s + x[r, 0], q + x[r, 1]\ny[0], y[1] = s, q",
        R,
    ),
    "neighbours assigned together": (
        "for r in range(R):\n for c in range(C - 1):\n  y[c], y[c + 1] = y[c] + x[r, 0], y[c + 1] + x[r, 1]",
        R,
    ),
    "through another variable": ("for r in range(R):\n t = y[0] + x[r, 0]\n z[r] = 1\n y[0] = t", R),
    "on one side of a condition": ("for r in range(R):\n y[0] = y[0] + x[r, 0] if x[r, 0] > 0 else y[0]", R),
    "cast at each step": ("s = f32(0)\nfor r in range(R):\n s = f32(f64(s) + x[r, 0])\ny[0] = s", R),
    "inside a helper": ("y[0] = repeated(x[0, 0], R)", R),
    "in short loops": (
        "for b in range(C):\n s = 0.0\n for i in range(15):\n  for j in range(15):\n   for k in range(15):\n"
        "    s += x[i * 225 + j * 15 + k, b]\n y[b] = s",
        15**3,
    ),
    "in short loops inside a long one": (
        "s = 0.0\nfor r in range(R // 64):\n for j in range(8):\n  for k in range(8):\n"
        "   s += x[r * 64 + j * 8 + k, 0]\ny[0] = s",
        R // 64 * 64,
    ),
    "across time steps": (
        "s = 0.0\nfor t in range(R):\n for c in range(C):\n  z[c] = z[c] / 2\n s += x[t, 0]\ny[0] = s",
        R,
    ),
    "around a row that a team shares": (
        "for b in range(C):\n s = 0.0\n for t in range(R):\n  s += x[t, b]\n  z[b] = z[b] / 2\n"
        "  for c in range(C):\n   s += x[t, c]\n y[b] = s",
        R * (1 + C),
    ),
}
TARGETS = ["cpu", "cpp", "mlir", "cuda:sm_90", "intel:pvc"]
TYPES = {"f32": np.float32, "f16": np.float16, "bf16": ml_dtypes.bfloat16}


def source_of(form, total="f32"):
    body = FORMS[form][0].replace("zeros(T", f"zeros({total}").replace("\n", "\n ")
    return f"{HELPERS}def k(x: f32[R, C], y: {total}[C], z: f32[R]):\n {body}"


# With C unknown, a GPU gives these a team or a launch for each row, which takes an emulator minutes.
LAUNCHED_BY_ROWS = {
    "beside row sums",
    "in a second loop of the nest",
    "over two loops of an imperfect nest",
    "in short loops",
}


def loaded(source, target, **options):
    if target == "cpp":
        with tempfile.TemporaryDirectory() as folder:
            return Builder(folder, "g++", "-O1").load(
                lanewise.compile(source, emit=["cpp"], options=options, cache=False)
            )
    emit = {"cuda": ["ptx", "launch"], "intel": ["opencl", "launch"]}.get(target.partition(":")[0])
    return emulated(lanewise.compile(source, target=target, emit=emit, options=options, cache=False))


def summed(form, target, total):
    y = np.zeros(C, TYPES[total])
    options = {"bind": {"C": C}} if ":" in target and form in LAUNCHED_BY_ROWS else {}
    loaded(source_of(form, total), target, **options)(np.full((R, C), 0.1, "f4"), y, np.zeros(R, "f4"))
    return float(y[0]), FORMS[form][1] * float(np.float32(0.1))


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("form", FORMS)
def test_a_long_sum_keeps_its_accuracy(form, target):
    got, exact = summed(form, target, "f32")
    assert got == pytest.approx(exact, rel=1e-5)


@pytest.mark.parametrize("total", ["f16", "bf16"])
@pytest.mark.parametrize("form", FORMS)
def test_a_narrow_total_is_rounded_once(form, total):
    got, exact = summed(form, "cpu", total)
    assert got == float(TYPES[total](exact))


@pytest.mark.parametrize("target", TARGETS[1:])
@pytest.mark.parametrize("form", ["an element in a while", "beside row sums", "an element through a helper"])
def test_a_narrow_total_is_rounded_once_on_each_back_end(form, target):
    got, exact = summed(form, target, "f16")
    assert got == float(np.float16(exact))


@pytest.mark.parametrize("total", ["f32", "f16"])
@pytest.mark.parametrize("math", ["default", "strict"])
@pytest.mark.parametrize("form", [name for name in FORMS if "short" not in name])
def test_a_sum_agrees_with_the_interpreter(form, math, total):
    sizes = [{"R": rows, "C": columns} for rows, columns in ((1, 2), (9, 3), (300, 19))]
    agree(source_of(form, total), options={"math": math}, sizes=sizes, values=("whole", "random", "edges"))


@pytest.mark.parametrize("target", ["cpu", "cuda:sm_90", "intel:pvc"])
def test_a_deep_matrix_product_keeps_its_accuracy(target):
    source = (
        "def k(a: f32[M, K], b: f32[K, N], c: f32[M, N]):\n for i in range(M):\n  for j in range(N):\n"
        "   for k in range(K):\n    c[i, j] += a[i, k] * b[k, j]"
    )
    c = np.zeros((16, 80), "f4")
    loaded(source, target)(np.full((16, 6000), 0.1, "f4"), np.ones((6000, 80), "f4"), c)
    np.testing.assert_allclose(c, 6000 * float(np.float32(0.1)), rtol=1e-5)


def test_a_polynomial_product_keeps_its_accuracy():
    source = (
        "def k(a: f32[N], b: f32[N], y: f32[2 * N]):\n for i in range(N):\n  for j in range(N):\n"
        "   y[i + j] += a[i] * b[j]"
    )
    y = np.zeros(12_000, "f4")
    loaded(source, "cpu")(np.full(6000, 0.1, "f4"), np.ones(6000, "f4"), y)
    assert y[5999] == pytest.approx(6000 * float(np.float32(0.1)), rel=1e-5)


@pytest.mark.parametrize("total", ["f32", "f16"])
def test_both_sides_of_a_pair_keep_their_accuracy(total):
    source = (
        f"def k(x: f32[N], y: {total}[N]):\n for i in range(N):\n  for j in range(i):\n   y[i] += x[j]\n   y[j] += x[i]"
    )
    y = np.zeros(R + 1, TYPES[total])
    loaded(source, "cpu")(np.full(R + 1, 0.1, "f4"), y)
    np.testing.assert_allclose(y, R * float(np.float32(0.1)), rtol=1e-5)
    agree(source, sizes=[{"N": 1}, {"N": 37}])


def test_a_value_stored_after_its_subscript_changed_is_no_sum():
    source = "def k(at: i32[N], y: f16[B]):\n for i in range(N):\n  t = y[at[i]] + 1\n  at[i] = 0\n  y[at[i]] = t"
    y = np.array([10, 20], "f2")
    loaded(source, "cpu")(np.ones(3, "i4"), y)
    assert y.tolist() == [21, 20]


HISTOGRAM = "def k(at: i32[N], w: f32[N], bins: {}[B]):\n for i in range(N):\n  bins[at[i]] += w[i]"


def test_a_bin_is_summed_in_order():
    bins, terms = np.zeros(2, "f4"), np.full(R, 0.1, "f4")
    loaded(HISTOGRAM.format("f32"), "cpu")(np.zeros(R, "i4"), terms, bins)
    assert bins[0] == np.cumsum(terms)[-1]


def test_a_narrow_bin_is_rounded_once():
    bins = np.array([0, -0.0], "f2")
    loaded(HISTOGRAM.format("f16"), "cpu")(np.zeros(5000, "i4"), np.ones(5000, "f4"), bins)
    assert bins.tobytes() == np.array([5000, -0.0], "f2").tobytes()


@pytest.mark.parametrize(
    "body",
    [
        "s = 0.0\nfor r in range(R):\n s = add(s, x[r, 0])\n z[r] = s",
        "s = 0.0\nfor r in range(R):\n t = s + x[r, 0]\n z[r] = t\n s = t",
        "s, t = 0.0, 0.0\nfor r in range(R):\n t = s\n s = add(s, x[r, 0])\ny[0], y[1] = s, t",
        "s = 0.0\nfor r in range(R):\n s = add(s, s) + x[r, 0]\ny[0] = s",
        "s = 0.0\nfor r in range(R):\n s = add_if_positive(x[r, 0], s)\ny[0] = s",
        "s = 0.0\nfor r in range(R):\n s = f16(s + x[r, 0])\ny[0] = s",
        "for r in range(R):\n for c in range(C):\n  y[c] += x[r, c]\n z[r] = y[0]",
        "r = 0\nwhile r < R:\n z[r] = add(add(z[r], x[r, 0]), x[r, 1])\n r += 1",
    ],
)
def test_what_is_no_reduction_keeps_every_rounding(body):
    source = f"{HELPERS}def k(x: f32[R, C], y: f32[C], z: f32[R]):\n " + body.replace("\n", "\n ")
    x, results = np.random.default_rng(0).random((1000, 2), "f4"), []
    for math in ("default", "strict"):
        y, z = np.zeros(2, "f4"), x[:, 0].copy()
        lanewise.compile(source, options={"math": math}, cache=False).load()(x, y, z)
        results.append(y.tobytes() + z.tobytes())
    assert results[0] == results[1]


def test_a_while_loop_works_in_place_beside_its_total():
    source = "def k(x: f32[N], y: f32[N], t: f32[M]):\n i = 0\n while i < N:\n  t[0] += x[i]\n  y[i] += x[i]\n  i += 1"
    kernel, x, t = loaded(source, "cpu"), np.ones(5, "f4"), np.zeros(1, "f4")
    kernel(x, x, t)
    assert (x.tolist(), t[0]) == ([2] * 5, 5)
    with pytest.raises(lanewise.KernelError, match="overlap"):
        kernel(x, np.ones(5, "f4"), x)


def temporaries(source):
    body = analyse(parsed(source), Options()).kernel.body
    return [list(map(printer.expression, s.buffer.shape)) for s in walk.statements(body) if isinstance(s, Define)]


@pytest.mark.parametrize("total", ["f32", "f16"])
@pytest.mark.parametrize(
    "body",
    [
        "for b in range(0, R, 64):\n for r in range(b, min(b + 64, R)):\n  y[r, 0] += x[r, 0]",
        "for p in range(R * C):\n y[p // C, p % C] += x[p // C, p % C]",
        "for r in range(R):\n for c in range(C):\n  y[(r + 1) % R, (c + r) % C] += x[r, c]",
    ],
)
def test_elements_that_take_one_term_each_need_no_temporary(body, total):
    assert not temporaries(f"def k(x: f32[R, C], y: {total}[R, C]):\n " + body.replace("\n", "\n "))


@pytest.mark.parametrize("total", ["f32", "f16"])
def test_the_totals_of_a_clipped_tile_need_a_temporary_of_only_its_size(total):
    source = (
        f"def k(x: f32[R, C], y: {total}[C], z: f32[R]):\n for b in range(0, C, 8):\n"
        "  for c in range(b, min(b + 8, C)):\n   y[c] = 0\n"
        "  for r in range(R):\n   z[r] = 1\n   for c in range(b, min(b + 8, C)):\n    y[c] += x[r, c]"
    )
    assert all("8" in extent for (extent,) in temporaries(source))
    agree(source, sizes=[{"R": 300, "C": columns} for columns in (0, 3, 8, 21)])


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("total", ["f32", "f16"])
def test_a_stride_of_the_call_decides_whether_rows_are_summed(total, target):
    source = (
        f"def k(ld: i64, x: f32[R, C], y: {total}[M]):\n for r in range(R):\n"
        "  for c in range(C):\n   y[r * ld + c] += x[r, c]"
    )
    kernel, x = loaded(source, target, bind={"C": C}), np.full((R, C), 0.1, "f4")
    stacked, apart = np.zeros(C, TYPES[total]), np.zeros(R * C, TYPES[total])
    kernel(0, x, stacked)
    kernel(C, x, apart)
    assert stacked[0] == pytest.approx(R * float(np.float32(0.1)), rel=1e-5)
    assert (apart == TYPES[total](0.1)).all()


def test_rows_that_do_not_overlap_run_with_no_temporary():
    source = (
        "def k(ld: i64, x: f32[R, C], y: f32[M]):\n for r in range(R):\n"
        "  for c in range(C):\n   y[r * ld + c] += x[r, c]"
    )
    (guard,) = (stmt for stmt in analyse(parsed(source), Options()).kernel.body if isinstance(stmt, If))
    assert [any(isinstance(stmt, Define) for stmt in side) for side in (guard.then, guard.otherwise)] == [False, True]


SCATTER = (
    "def k(at: i32[N], x: f32[N, C], y: f16[B, C]):\n for i in range(N):\n"
    "  for c in range(C):\n   y[at[i], c] += x[i, c]"
)


@pytest.mark.parametrize("target", TARGETS)
def test_a_sparse_scatter_copies_only_the_rows_that_it_touches(target):
    signalling_nan = 0x7C01  # which a trip through f32 would make quiet
    y = np.full((6000, C), signalling_nan, "u2").view("f2")
    y[7] = 2040
    loaded(SCATTER, target, bind={"C": C})(np.full(40, 7, "i4"), np.ones((40, C), "f4"), y)
    assert y[7].tolist() == [2080] * C
    assert (np.delete(y, 7, axis=0).view("u2") == signalling_nan).all()


def test_a_scatter_agrees_with_the_interpreter():
    sizes = [{"N": count, "C": 9, "B": 20} for count in (0, 5, 300)]
    agree(SCATTER, sizes=sizes, fill={"at": [3, 19, 3, 0]})
