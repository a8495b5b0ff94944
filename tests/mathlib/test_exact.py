"""The operations that must match NumPy bit for bit."""

from fractions import Fraction

import numpy as np
import pytest
from support.ulp import REALS, dtype_named, edge_values, elementwise, random_bits

INTEGERS = [f"{sign}{bits}" for sign in "iu" for bits in (8, 16, 32, 64)]
on_both_targets = pytest.mark.parametrize("target", ["cpu", "cpu:x86-64-v2"])
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def assert_same(found, wanted, *inputs):
    bits = f"u{found.itemsize}"
    wanted = np.asarray(wanted, found.dtype)
    wrong = np.flatnonzero((found.view(bits) != wanted.view(bits)) & ((found == found) | (wanted == wanted)))
    assert not len(wrong), f"{[x[wrong[0]] for x in inputs]} gave {found[wrong[0]]!r}, not {wanted[wrong[0]]!r}"


def combinations(values, count):
    return [grid.ravel() for grid in np.meshgrid(*[values] * count)]


def integer_edges(name):
    limits = np.iinfo(dtype_named(name))
    small = [
        *range(-9, 10),
        15,
        16,
        31,
        32,
        33,
        63,
        64,
        65,
        100,
        limits.min,
        limits.min + 1,
        limits.max - 1,
        limits.max,
    ]
    edges = np.array([value for value in small if value >= limits.min], limits.dtype)
    return np.concatenate([edges, random_bits(np.random.default_rng(4), limits.dtype.type, 20)])


@pytest.mark.parametrize("name", INTEGERS)
@pytest.mark.parametrize("operator", ["//", "%", "<<", ">>", "**"])
def test_integer_operation(operator, name):
    a, b = combinations(integer_edges(name), 2)
    b = np.maximum(b, 0) if operator == "**" else b  # a negative exponent fails the call
    wanted = eval(f"a {operator} b")
    assert_same(elementwise(f"a {operator} b", [name, name], name, "cpu")(a, b), wanted, a, b)


@pytest.mark.parametrize("name", ["i8", "i32", "i64", "u16"])
@pytest.mark.parametrize("formula", ["a // 7 ^ a % 10", "a // 8 ^ a % 16", "a ** 13 + a ** 0", "a << 70 ^ a >> 64"])
def test_integer_operation_with_a_constant(formula, name):
    a = integer_edges(name)
    assert_same(elementwise(formula, [name], name, "cpu")(a), eval(formula), a)


@on_both_targets
@pytest.mark.parametrize("real", REALS)
@pytest.mark.parametrize("formula", ["a // b", "a % b", "fmod(a, b)", "copysign(a, b)"])
def test_float_operation(formula, real, target):
    rng, dtype = np.random.default_rng(5), REALS[real]
    divisors = rng.normal(size=3000).astype(dtype)
    near_multiples = np.round(2 ** rng.uniform(0, 60, 3000)).astype(dtype) * divisors
    edge_a, edge_b = combinations(edge_values(dtype), 2)
    a = np.concatenate([edge_a, near_multiples, -divisors[::-1] * 9, random_bits(rng, dtype, 1000)])
    b = np.concatenate([edge_b, divisors, divisors, random_bits(rng, dtype, 1000)])
    assert_same(elementwise(formula, [real, real], real, target)(a, b), eval(formula, vars(np) | locals()), a, b)


@on_both_targets
@pytest.mark.parametrize("real", REALS)
@pytest.mark.parametrize("name", ["sign", "trunc", "isinf", "isfinite", "signbit"])
def test_float_function(name, real, target):
    rng, dtype = np.random.default_rng(7), REALS[real]
    a = np.concatenate([edge_values(dtype), random_bits(rng, dtype, 500), rng.uniform(-9, 9, 500).astype(dtype)])
    assert_same(elementwise(f"{name}(a)", [real], real, target)(a), getattr(np, name)(a), a)


@pytest.mark.parametrize("name", INTEGERS)
def test_integer_functions(name):
    a, b = combinations(integer_edges(name), 2)
    cases = {
        "fmod(a, b)": np.fmod(a, b),
        "sign(a)": np.sign(a),
        "trunc(a)": a,
        "popcount(a)": np.bitwise_count(a.view(f"u{a.itemsize}")),
        "signbit(a) + 2 * i8(isinf(a)) + 4 * i8(isfinite(a))": (a < 0) + 4,
    }
    for formula, wanted in cases.items():
        assert_same(elementwise(formula, [name, name], name, "cpu")(a, b), wanted, a, b)


def nearest(value, limits):
    """Rounds a fraction once, to the format that `limits` describes."""
    exponent = abs(value.numerator).bit_length() - value.denominator.bit_length()
    exponent -= abs(value) < Fraction(2) ** exponent
    unit = max(exponent, limits.minexp) - limits.nmant
    size = np.ldexp(np.float64(abs(round(value / Fraction(2) ** unit))), unit)
    return -size if value < 0 else size


@on_both_targets
@pytest.mark.parametrize("real", REALS)
def test_fma_rounds_once(real, target):
    rng, dtype = np.random.default_rng(6), REALS[real]
    limits = np.finfo(dtype)
    a, b = (random_bits(rng, dtype, 6000) for _ in range(2))
    a[:3000], b[:3000] = 1 + rng.integers(0, 4, (2, 3000)) * 2.0 ** -rng.integers(0, limits.nmant + 1, (2, 3000))
    scales = rng.choice([-1, 1], 6000) * 2.0 ** (rng.integers(-3 * limits.nmant, 2 * limits.nmant, 6000))
    c = (a * b * np.where(np.arange(6000) % 3, scales, -1)).astype(dtype)
    a, b, c = map(np.concatenate, zip((a, b, c), combinations(edge_values(dtype)[::2], 3), strict=True))
    wanted = a.astype(np.longdouble) * b + c
    for at in np.flatnonzero(np.isfinite(wanted)):
        exact = Fraction(float(a[at])) * Fraction(float(b[at])) + Fraction(float(c[at]))
        wanted[at] = nearest(exact, limits) if exact else wanted[at]
    assert_same(elementwise("fma(a, b, c)", [real] * 3, real, target)(a, b, c), wanted, a, b, c)


@pytest.mark.parametrize("real", REALS)
@pytest.mark.parametrize("name", INTEGERS)
def test_float_to_integer_saturates(name, real):
    limits = np.iinfo(dtype_named(name))
    ends = np.array([limits.min - 1.0, limits.min, limits.max, limits.max + 1.0, limits.max // 2 + 1], REALS[real])
    a = np.concatenate([edge_values(ends.dtype), ends, np.nextafter(ends, 0 * ends), np.nextafter(ends, 2 * ends)])
    wanted = [0 if x != x else int(min(max(x, limits.min), limits.max)) for x in a.tolist()]
    assert_same(elementwise("a", [real], name, "cpu")(a), wanted, a)


@on_both_targets
@pytest.mark.parametrize("storage", ["f16", "bf16"])
def test_every_storage_value_widens(storage, target):
    a = np.arange(1 << 16, dtype=np.uint16).view(dtype_named(storage))
    assert_same(elementwise("a", [storage], "f32", target)(a), a.astype(np.float32), a)


@on_both_targets
@pytest.mark.parametrize("real", REALS)
@pytest.mark.parametrize("storage", ["f16", "bf16"])
def test_float_narrows_to_nearest_even(storage, real, target):
    values = np.arange(1 << 16, dtype=np.uint16).view(dtype_named(storage)).astype(REALS[real])
    ties = values[:-1] + (values[1:] - values[:-1]) / 2
    noisy_nans = np.array([0x7F800001, 0x7FFFFFFF, 0xFFFFFFFF], np.uint32).view(np.float32)
    around = [np.nextafter(ties, 0 * ties), ties, np.nextafter(ties, 2 * ties)]
    a = np.concatenate([values, *around, edge_values(values.dtype), noisy_nans, np.float32([65519.99, 65520])])
    assert_same(elementwise("a", [real], storage, target)(a), a.astype(dtype_named(storage)), a)


@pytest.mark.parametrize("name", ["i16", "i32", "u32", "i64", "u64"])
@pytest.mark.parametrize("storage", ["f16", "bf16"])
def test_integer_narrows_with_one_rounding(storage, name):
    limits = np.iinfo(dtype_named(name))
    ties = [
        sign * (odd << shift) + step
        for odd in (257, 259, 2049)
        for shift in range(56)
        for step in (-1, 0, 1)
        for sign in (1, -1)
    ]
    a = np.concatenate(
        [integer_edges(name), np.array([x for x in ties if limits.min <= x <= limits.max], limits.dtype)]
    )
    assert_same(elementwise("a", [name], storage, "cpu")(a), a.astype(dtype_named(storage)), a)
