"""Constant tables."""

import ml_dtypes
import numpy as np
import pytest
from support.agree import agree
from support.routes import ROUTES, agree_by, same_as_python

import lanewise
from lanewise.errors import CompileError, KernelError
from lanewise.frontend import parse
from lanewise.status import Status

MIXED = f"""
TAPS = f32([0.25, 0.5, 1 / 4])
PLAIN = (0.1, 2, -3.5)
STEPS = [[1, 2], [3, 4], [5, 250]]
BITS = u8({[bin(byte).count("1") for byte in range(256)]})
ODD = f64([inf, -inf, nan, -0.0])
HALVES, BRAINS, FLAGS = f16([0.1, 65519.0]), bf16([0.1, -3e38]), (True, False)
ENDS = i64([-2 ** 63, 2 ** 63 - 1])
ROWS, COLUMNS = STEPS.shape[0], STEPS.shape[1]

def ones(word: u32):
    return BITS[word & 255] + BITS[(word >> 8) & 255]

def k(x: f32[N + 2], n: u8[N], y: f32[N], z: i64[N], w: f64[N]):
    a, b, c = PLAIN
    last = STEPS[ROWS - 1]
    for i in range(N):
        total = 0.0
        for t in range(len(TAPS)):
            total += TAPS[t] * x[i + t]
        y[i] = total * PLAIN[n[i] % 3] + a * b * c + HALVES[i % 2] * FLAGS[n[i] % 2]
        z[i] = ones(n[i] * u32(77)) + (n[i] + STEPS[i % 3, n[i] % 2]) + last[i % 2] + ENDS[i % 2]
        w[i] = ODD[n[i] % 4] if i % 3 else BRAINS[i % 2]
"""
WEIGHTS = (np.arange(24 * 32).reshape(24, 32) % 7 - 3).tolist()
LAYER = f"""
W = f32({WEIGHTS})

def k(x: f32[R, 24], y: f32[R, 32], z: f32[R, 32]):
    for r in range(R):
        for c in range(32):
            total = 0.0
            for t in range(24):
                total += x[r, t] * W[t, c]
            y[r, c] = total
    for r in range(R):
        for c in range(32):
            z[r, c] = y[r, c] + W[5, c]
"""
LOOKUP = "T = i32([7, 8, 9])\ndef k(at: i64[N], y: i32[N]):\n    for i in range(N):\n        y[i] = T[at[i]]\n"


@pytest.mark.parametrize("route", ROUTES)
def test_tables_of_each_type(route, tmp_path):
    agree_by(route, tmp_path, MIXED, sizes=[{"N": 0}, {"N": 70}], values=("whole", "wide"), options={"math": "strict"})


@pytest.mark.parametrize("route", ROUTES)
def test_a_table_as_a_factor_of_a_product(route, tmp_path):
    agree_by(route, tmp_path, LAYER, sizes=[{"R": 3}, {"R": 65}], values="whole")


def test_a_plain_table_holds_literals_and_a_cast_one_its_type():
    source = """
PLAIN, TYPED, SMALL = (0.1, 0.7), f64([0.1, 0.7]), ((200, 100), (3, 4))
def k(x: f32[N], n: u8[N], y: f64[N, 3]):
    for i in range(N):
        y[i, 0] = x[i] * PLAIN[i % 2]
        y[i, 1] = x[i] * TYPED[i % 2]
        y[i, 2] = n[i] + SMALL[0][i % 2]
"""
    with np.errstate(over="ignore"):
        same_as_python(source, {"N": 4}, np.float32([3, 5, 7, 9]), np.uint8([1, 99, 100, 200]), np.zeros((4, 3)))


@pytest.mark.parametrize(("name", "dtype"), [("f16", np.float16), ("bf16", ml_dtypes.bfloat16)])
def test_a_16_bit_table_rounds_to_nearest_even(name, dtype):
    bits = np.random.default_rng(0).integers(0, 0x7F80_0000, 300, np.uint32)
    numbers = np.concatenate([bits.view("f4"), np.float32([2049, 2051, 257, -259, 65520, 2**-25, 3 * 2**-25, 3.4e38])])
    y = np.zeros(len(numbers), "f4")
    source = f"T = {name}({numbers.tolist()})\ndef k(y: f32[N]):\n    for i in range(N):\n        y[i] = T[i]"
    lanewise.compile(source).load()(y)
    with np.errstate(over="ignore"):
        np.testing.assert_array_equal(y, numbers.astype(dtype).astype("f4"))


@pytest.mark.parametrize("index", [-1, 3])
def test_an_index_outside_a_table_fails_the_call(index):
    with pytest.raises(KernelError) as caught:
        lanewise.compile(LOOKUP).load()(np.array([0, 1, index, 2]), np.zeros(4, "i4"))
    assert caught.value.status is Status.BAD_INDEX


@pytest.mark.parametrize("target", ["cpu", "mlir"])
def test_threads_share_a_table(target):
    at, y = np.arange(400_000) % 3, np.zeros(400_000, "i4")
    lanewise.compile(LOOKUP, target=target).load()(at, y)
    np.testing.assert_array_equal(y, at + 7)


def test_a_constant_subscript_is_a_constant():
    source = "SHAPE = (2, 3)\nLAST = SHAPE[1] - 1\ndef k(y: f32[SHAPE[0], SHAPE[1]]):\n    y[1, LAST] = SHAPE.size"
    assert agree(source).signature[0].shape == (2, 3)


@pytest.mark.parametrize(
    ("table", "statement", "code", "place"),
    [
        ("[[1, 2], [3]]", "pass", "bad-table", (1, 14)),
        ("[1, [2]]", "pass", "bad-table", (1, 9)),
        ("f32([])", "pass", "bad-table", (1, 9)),
        ("[" * 9 + "1" + "]" * 9, "pass", "bad-table", (1, 5)),
        (f"{[1] * 300}\nU = [{'T, ' * 300}]", "pass", "bad-table", (2, 5)),
        ("u8([1, 256])", "pass", "literal-range", (1, 12)),
        ("[exp(f32(1))]", "pass", "not-constant", (1, 6)),
        ("[1, 2]\nA = T[2]", "pass", "not-constant", (2, 5)),
        ("['a']", "pass", "unsupported", (1, 6)),
        ("[1, 2]", "T[0] = 1", "bad-assignment", (3, 5)),
        ("[1, 2]", "v = T[1:]; v[0] += 1", "bad-assignment", (3, 16)),
        ("[1, 2]", "y[0] = T", "not-a-number", (3, 12)),
        ("[1, 2]", "y[0] = T[2]", "out-of-bounds", (3, 12)),
        ("[1, 300]", "y[0] += T[N]", "literal-range", (3, 5)),
    ],
    ids=lambda value: str(value)[:30],
)
def test_faults(table, statement, code, place):
    with pytest.raises(CompileError) as caught:
        lanewise.compile(f"T = {table}\ndef k(y: u8[N]):\n    {statement}\n")
    (fault,) = caught.value.diagnostics
    assert (fault.code, (fault.line, fault.column)) == (code, place)


def test_a_tables_name_stays_text_in_generated_code():
    source = "é = [1, 2]\nint = [3, 4]\ndef k(y: i64[N]):\n    for i in range(N):\n        y[i] = é[i % 2] * int[i % 2]"
    assert not parse(source)[1]
    for target in ("mlir", "cuda"):
        agree(source, target, sizes=[{"N": 5}])


def test_the_decorator_takes_arrays_and_tuples_and_sees_them_change():
    gains, offsets, signs = np.float32([[0.1, 2], [3, 4]]).T, [[10, 20]], (np.int8(1), -1)

    def gain(row: "i64", column: "i64"):  # noqa: F821
        return gains[row % gains.shape[0], column]

    @lanewise.kernel
    def k(x: "f32[N]"):  # noqa: F821
        for i in range(len(x)):
            x[i] = gain(i, 0) * signs[i % 2] + offsets[0][i % 2]

    def check():
        k(x := np.zeros(2, "f4"))
        np.testing.assert_array_equal(x, gains[:, 0] * np.float32([1, -1]) + np.float32(offsets[0]))

    check()
    gains[1, 0] = 7
    check()
    offsets[0][1] = 30
    check()


def test_the_decorator_takes_an_array_of_rank_0_as_its_scalar():
    gain, steps = np.array(0.1), np.array([3], np.longlong)

    @lanewise.kernel
    def k(x: "f32[1]", y: "f64[1]"):  # noqa: F821
        y[0] = x[0] * gain + steps[0]

    k(np.float32([3]), y := np.zeros(1))
    assert y[0] == 3 * 0.1 + 3


@pytest.mark.parametrize(
    "table", [np.zeros(70_000), np.full(20_000, np.pi), np.zeros(2, complex), np.ma.zeros(2), (1, "a"), [[1], [2, 3]]]
)
def test_the_decorator_points_at_a_table_that_it_cannot_take(table):
    def k(x: "f32[1]"):  # noqa: F821
        x[0] = table[0]

    with pytest.raises(CompileError) as caught:
        lanewise.kernel(k)
    assert (caught.value.diagnostics[0].line, caught.value.diagnostics[0].column) == (k.__code__.co_firstlineno + 1, 16)
