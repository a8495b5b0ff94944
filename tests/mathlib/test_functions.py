"""The language's functions on every back end, against the interpreter."""

import numpy as np
import pytest
from support.agree import agree
from support.cpp import Builder
from support.routes import ROUTES, agree_by
from support.ulp import REALS

import lanewise

# Random kernels cover the others.
UNARY = "tan asin acos atan sinh cosh asinh acosh atanh log10 log1p expm1 cbrt erfc sign trunc isinf isfinite signbit"
BINARY = "atan2 hypot copysign fmod"
FORMULAS = [
    *(f"{name}(x[i])" for name in UNARY.split()),
    *(f"{name}(x[i], y[i])" for name in BINARY.split()),
    *("popcount(n[i])", "popcount(i8(n[i]))", "sign(n[i])", "fmod(n[i], i8(n[i] >> 1))"),
]


def check(real, target, step=1, **rest):
    stores = "".join(f"        out[{at}, i] = {formula}\n" for at, formula in enumerate(FORMULAS))
    params = f"x: {real}[N], y: {real}[N], n: i64[N], out: {real}[{len(FORMULAS)}, N]"
    source = f"def k({params}):\n    for i in range(0, N, {step}):\n{stores}"
    return agree(source, target, sizes=[{"N": 70 * step}], values=("random", "wide", "edges"), **rest)


@pytest.mark.parametrize("real", REALS)
@pytest.mark.parametrize("target", ["cpu:x86-64-v3", "mlir:x86-64-v3"])
def test_all_take_the_lanes(target, real):
    result = check(real, target, options={"threads": False})
    assert [each.outcome for each in result.decisions if each.kind == "vectorize"] == ["applied"]


@pytest.mark.parametrize("real", REALS)
@pytest.mark.parametrize("target", ["cuda:sm_90", "intel:pvc"])
def test_on_a_gpu(target, real):
    check(real, target, step=3)  # with no wide accesses, there is only one copy of each function to build


def test_as_cpp(tmp_path):
    check("f32", "cpu:x86-64-v3", emit=["cpp"], load=Builder(tmp_path, "g++", "-O0").load, options={"threads": False})


@pytest.mark.parametrize("route", ROUTES)
def test_popcount_in_bounds_and_scalar_code(route, tmp_path):
    source = """
def ones(v: i64):
    return popcount(v)
def k(popcounts: u16[N], state: u64[1]):
    for i in range(ones(N)):
        popcounts[i] = popcount(popcounts[i])
    for i in range(N):
        state[0] = state[0] * 3 + popcount(state[0]) + popcount(u8(state[0])) + ones(i)
"""
    agree_by(route, tmp_path, source, sizes=[{"N": 63}], values="wide")


def test_users_names_hide_the_functions():
    source = """
cbrt = 2
def tan(x: f64):
    return x + 1
def hypot(fmod: f64[N], trunc: f64):
    for sign in range(N):
        popcount = tan(trunc) * cbrt
        fmod[sign] = popcount + sign
"""
    lanewise.compile(source).load()(out := np.zeros(2), 3.0)
    assert out.tolist() == [8, 9]


@pytest.mark.parametrize("name", ["log1", "sinc", "exp10", "erfinv", "sqr", "fmax", "roundf", "np.sinc", "np.cot"])
def test_a_different_function_is_never_suggested(name):
    with pytest.raises(lanewise.CompileError) as caught:
        lanewise.compile(f"def k(x: f32[1]):\n    x[0] = {name}(x[0])")
    assert "did you mean" not in str(caught.value) and "write `" not in str(caught.value)
