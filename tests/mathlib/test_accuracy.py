import numpy as np
import pytest
from support.ulp import BINARY_INPUTS, REALS, REFERENCES, WIDER, edge_values, elementwise, ulp_errors, unary_inputs

pytestmark = [
    pytest.mark.parametrize("target", ["cpu", "cpu:x86-64-v2"]),
    pytest.mark.parametrize("real", REALS),
    pytest.mark.filterwarnings("ignore::RuntimeWarning"),
]


def assert_within_bound(found, exact, *inputs):
    errors = ulp_errors(found, exact)
    worst = errors.argmax()
    assert errors[worst] <= 4, f"{[x[worst] for x in inputs]} gave {found[worst]!r}, not {exact[worst]!r}"


@pytest.mark.parametrize("name", REFERENCES)
def test_function_is_within_four_ulp(name, real, target):
    x = unary_inputs(np.random.default_rng(1), REALS[real], 300 if name.startswith("erf") and real == "f64" else 4000)
    found = elementwise(f"{name}(a)", [real], real, target)(x)
    assert_within_bound(found, REFERENCES[name](x.astype(WIDER[x.dtype])), x)


@pytest.mark.parametrize("name", BINARY_INPUTS)
def test_function_of_two_is_within_four_ulp(name, real, target):
    x, y = BINARY_INPUTS[name](np.random.default_rng(2), REALS[real], 8000)
    found = elementwise(f"{name}(a, b)", [real, real], real, target)(x, y)
    assert_within_bound(found, getattr(np, name)(x.astype(WIDER[x.dtype]), y.astype(WIDER[x.dtype])), x, y)


@pytest.mark.parametrize("exponent", [-1.5, -1, -0.5, 0.5, 1.5, 2, 3, 4])
def test_constant_power_is_within_four_ulp(exponent, real, target):
    x = unary_inputs(np.random.default_rng(3), REALS[real], 500)
    found = elementwise(f"a ** {exponent}", [real], real, target)(x)
    assert_within_bound(found, x.astype(WIDER[x.dtype]) ** np.full(len(x), exponent, WIDER[x.dtype]), x)


@pytest.mark.parametrize("name", ["erf", "tanh"])
def test_sigmoid_reaches_one_and_never_passes_it(name, real, target):
    # Otherwise x * (1 + erf(x)) would grow without bound for negative x.
    function = elementwise(f"{name}(a)", [real], real, target)
    assert function(np.array([-np.inf, -1e9, -25, 25, 1e9], REALS[real])).tolist() == [-1, -1, -1, 1, 1]
    assert function(np.linspace(3, 21, 200_000, dtype=REALS[real])).max() == 1


@pytest.mark.parametrize("name", ["exp", "log", "sin", "expm1", "sinh", "cbrt", "erfc"])
def test_result_does_not_depend_on_the_other_lanes(name, real, target):
    function = elementwise(f"{name}(a)", [real], real, target)
    x = np.linspace(0.1, 9, 256, dtype=REALS[real])
    mixed = x.copy()
    mixed[::2] = np.resize(edge_values(x.dtype), 128)
    np.testing.assert_array_equal(function(mixed)[1::2], function(x)[1::2])


def test_exact_cases_are_exact(real, target):
    # Code counts digits with floor(log10(n)), and tests for cubes with cbrt.
    powers, roots = np.arange(11 if real == "f32" else 23), np.arange(-256, 257)
    assert (elementwise("log10(a)", [real], real, target)(REALS[real](10.0**powers)) == powers).all()
    assert (elementwise("cbrt(a)", [real], real, target)(REALS[real](roots**3)) == roots).all()
