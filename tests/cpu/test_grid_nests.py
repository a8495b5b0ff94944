"""The compiler's own choice of time tiles, wavefronts and strips: it is reported, and gives the bits of plain loops."""

import textwrap

import numpy as np
import pytest
from support.agree import agree, parsed

import lanewise
from lanewise.analysis.costs import value_at
from lanewise.ir import build


def kernel(parameters, body):
    return f"def kernel({parameters}):\n{textwrap.indent(textwrap.dedent(body).strip(), '    ')}\n"


def table(cell, dtype="i32", before="", after=""):
    loops = f"for i in range(M):\n for j in range(N):\n{textwrap.indent(cell, '  ')}"
    return kernel(f"a: u8[M], b: u8[N], t: {dtype}[M + 1, N + 1], _y: i64[2]", f"{before}\n{loops}\n{after}")


INSIDE = "for i in range(1, M - 1):\n  for j in range(1, N - 1):\n   "
HEAT = kernel(
    "a: f64[M, N], b: f64[M, N]",
    f"for t in range(13):\n {INSIDE}b[i, j] = 0.25 * (a[i - 1, j] + a[i + 1, j] + a[i, j - 1] + a[i, j + 1])\n"
    f" {INSIDE}a[i, j] = b[i, j]",
)
EDIT = table("t[i + 1, j + 1] = min(t[i, j] + i32(a[i] != b[j]), min(t[i, j + 1], t[i + 1, j]) + 1)")
SMOOTH = kernel(
    "x: f32[M, N], y: f32[M, N]",
    "for i in range(M):\n s = 0.0\n for j in range(N):\n  s = 0.5 * s + x[i, j]\n  y[i, j] = s",
)
BLUR = kernel(
    "x: f32[M, N], y: f32[M, N]",
    "t = zeros(f32, M, N)\n"
    f"{INSIDE}t[i, j] = x[i, j - 1] + x[i, j] + x[i, j + 1]\n{INSIDE}y[i, j] = t[i - 1, j] + t[i, j] + t[i + 1, j]",
)
TIME, WAVEFRONT, ROWS, PRODUCER = ("tile", "time"), ("skew", "wavefront"), ("skew", "rows"), ("fuse", "producer")

KERNELS = {
    "a sweep and a copy": (HEAT, TIME),
    "a new grid in each step": (
        HEAT.replace(", b: f64[M, N]", "").replace("(13):", "(13):\n     b = zeros(f64, M, N)"),
        TIME,
    ),
    "sweeps of different ranges": (
        kernel(
            "ex: f32[M, N], ey: f32[M, N], hz: f32[M, N]",
            """
            for t in range(11):
                for j in range(N):
                    if M > 0:
                        ey[0, j] = t
                for i in range(1, M):
                    for j in range(N):
                        ey[i, j] -= 0.5 * (hz[i, j] - hz[i - 1, j])
                for i in range(M):
                    for j in range(1, N):
                        ex[i, j] -= 0.5 * (hz[i, j] - hz[i, j - 1])
                for i in range(M - 1):
                    for j in range(N - 1):
                        hz[i, j] -= 0.25 * (ex[i, j + 1] - ex[i, j] + ey[i + 1, j] - ey[i, j])
            """,
        ),
        TIME,
    ),
    "two planes in turn": (
        kernel(
            "u: i32[2, M, N]",
            f"for t in range(9):\n {INSIDE}u[(t + 1) % 2, i, j] = u[t % 2, i - 1, j] + 3 * u[t % 2, i + 1, j + 1]",
        ),
        TIME,
    ),
    "edit distance": (EDIT, WAVEFRONT),
    "time warping": (
        table("t[i + 1, j + 1] = abs(f32(a[i]) - f32(b[j])) + min(t[i, j], min(t[i, j + 1], t[i + 1, j]))", "f32"),
        WAVEFRONT,
    ),
    "the best cell and its place": (
        table(
            "h = max(max(t[i, j] + (i32(2) if a[i] == b[j] else i32(-3)), 0), max(t[i, j + 1], t[i + 1, j]) - 2)\n"
            "t[i + 1, j + 1] = h\nif h > best:\n best, at = h, i * N + j",
            before="best, at = i32(0), -1",
            after="_y[0], _y[1] = best, at",
        ),
        WAVEFRONT,
    ),
    "edges in the body": (
        kernel(
            "a: u8[M], b: u8[N], t: i16[M + 1, N + 1]",
            """
            for i in range(M + 1):
                for j in range(N + 1):
                    if i == 0 or j == 0:
                        t[i, j] = 0
                    elif a[i - 1] == b[j - 1]:
                        t[i, j] = t[i - 1, j - 1] + 1
                    else:
                        t[i, j] = max(t[i - 1, j], t[i, j - 1])
            """,
        ),
        WAVEFRONT,
    ),
    "one row of the table": (
        kernel(
            "a: u8[M], b: u8[N], row: i32[N + 1]",
            """
            for i in range(M):
                diagonal = row[0]
                row[0] = i + 1
                for j in range(N):
                    above = row[j + 1]
                    row[j + 1] = min(diagonal + i32(a[i] != b[j]), min(above, row[j]) + 1)
                    diagonal = above
            """,
        ),
        WAVEFRONT,
    ),
    "Gauss-Seidel": (
        kernel("u: f64[M, N]", f"{INSIDE}u[i, j] = (u[i - 1, j + 1] + u[i, j - 1] + u[i + 1, j] + u[i, j]) / 4"),
        WAVEFRONT,
    ),
    "rows of a filter": (SMOOTH, ROWS),
    "a blur": (BLUR, PRODUCER),
}
SIZES = [(0, 70), (70, 0), (3, 3), (5, 40000), (20000, 7), (67, 131), (811, 723)]


def applied(result):
    return {(each.kind, each.code) for each in result.decisions if each.outcome == "applied"}


def results_of(function, source, rows, columns):
    tree, rng = parsed(source), np.random.default_rng(rows)
    sizes = {size: build.const({"M": rows, "N": columns}[size.name]) for size in tree.sizes}
    arrays = [
        rng.integers(0, 4, [value_at(extent, sizes) for extent in each.shape]).astype(
            f"{each.dtype.kind}{each.dtype.itemsize}"
        )
        for each in tree.buffers
    ]
    function(*arrays)
    return [each.tobytes() for each in arrays]


@pytest.mark.parametrize("name", KERNELS)
@pytest.mark.parametrize("target", ["cpu", "mlir"])
def test_the_bits_are_those_of_plain_loops(name, target):
    source, transform = KERNELS[name]
    result = lanewise.compile(source, target=target)
    assert transform in applied(result)
    fast, plain = result.load(), lanewise.compile(source, options={"schedule": []}).load()
    for rows, columns in SIZES:
        assert results_of(fast, source, rows, columns) == results_of(plain, source, rows, columns), (rows, columns)


@pytest.mark.parametrize(
    ("source", "lanes", "threads"),
    [(HEAT, {"t/i/j", "t/i#2/j"}, {"t/i", "t/i#2"}), (EDIT, {"i"}, set()), (SMOOTH, {"i"}, {"i"})],
)
def test_the_source_loops_say_where_the_lanes_and_threads_are(source, lanes, threads):
    decisions = [x for x in lanewise.compile(source, target="cpu:x86-64-v3").decisions if x.outcome == "applied"]
    for kind, loops in (("vectorize", lanes), ("parallelize", threads)):
        assert {each.id for each in decisions if each.kind == kind} == {f"kernel/{id_}:{kind}" for id_ in loops}


@pytest.mark.parametrize("source", [HEAT, BLUR])
def test_threads_take_equal_parts_without_turns(source):
    shared = [x for x in lanewise.compile(source).decisions if (x.kind, x.outcome) == ("parallelize", "applied")]
    assert {each.details["schedule"] for each in shared} == {"static"}


@pytest.mark.parametrize("source", [SMOOTH, BLUR])
def test_the_output_may_be_the_input(source):
    x = np.random.default_rng(0).standard_normal((700, 900)).astype("f4")
    wanted = x.copy()
    lanewise.compile(source).load()(x, x)
    lanewise.compile(source, options={"schedule": []}).load()(wanted, wanted)
    np.testing.assert_array_equal(x, wanted)


@pytest.mark.parametrize("source", [HEAT, EDIT, SMOOTH, BLUR])
def test_a_grid_that_is_known_to_be_small_stays_as_it_is(source):
    result = lanewise.compile(source, options={"bind": {"M": 6, "N": 7}})
    assert applied(result).isdisjoint({TIME, WAVEFRONT, ROWS, PRODUCER})


@pytest.mark.parametrize(("letters", "refused"), [([0, 1, 2, 3], False), ([0, 1, 2, 3] * 9 + [4], True)])
def test_a_wavefront_checks_its_subscripts(letters, refused):
    cell = "t[i + 1, j + 1] = max(t[i, j] + s[a[i], b[j]], max(t[i, j + 1], t[i + 1, j]) - 2)"
    source = table(cell).replace("_y: i64[2]", "s: i32[4, 4]")
    fill = {"a": [3, 1, 0], "b": letters}
    assert WAVEFRONT in applied(agree(source, sizes=[{"M": 16, "N": 70}], fill=fill, values="whole", refused=refused))


@pytest.mark.parametrize("dtype", ["f16", "bf16"])
def test_rows_of_a_storage_type(dtype):
    assert ROWS in applied(agree(SMOOTH.replace("f32", dtype), options={"threads": False}, sizes=[{"M": 17, "N": 43}]))
