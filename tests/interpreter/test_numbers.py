"""The scalar operations, against NumPy's array loops and exact arithmetic."""

import itertools
import math
from fractions import Fraction

import mpmath
import numpy as np
import pytest

from lanewise import ir
from lanewise.interpreter import dtype_of, evaluate
from lanewise.interpreter.numbers import operation
from lanewise.ir import Opcode, build

INTEGERS = [type_ for type_ in ir.TYPES.values() if type_.is_integer]
SHARED = {
    Opcode.ADD: np.add,
    Opcode.SUB: np.subtract,
    Opcode.MUL: np.multiply,
    Opcode.FLOORDIV: np.floor_divide,
    Opcode.MOD: np.remainder,
    Opcode.NEG: np.negative,
    Opcode.ABS: np.abs,
    Opcode.LT: np.less,
    Opcode.GE: np.greater_equal,
    Opcode.NE: np.not_equal,
}
ON_INTEGERS = {
    Opcode.SHL: np.left_shift,
    Opcode.SHR: np.right_shift,
    Opcode.XOR: np.bitwise_xor,
    Opcode.NOT: np.invert,
    Opcode.MIN: np.minimum,
}
ON_FLOATS = {Opcode.DIV: np.divide, Opcode.ROUND: np.round, Opcode.SQRT: np.sqrt, Opcode.ISNAN: np.isnan}


def edges(type_):
    if type_.is_integer:
        return [type_.wrap(n) for n in (0, 1, -1, 2, -7, 5, type_.bits - 1, type_.bits, type_.lowest, type_.highest)]
    info = np.finfo(dtype_of(type_))
    magnitudes = (0, 0.1, 0.5, 2.5, 3, info.max, info.smallest_subnormal, math.inf, math.nan)
    return [dtype_of(type_).type(sign * one) for one in magnitudes for sign in (1.0, -1.0)]


def apply(code, type_, *args, result=None):
    variables = tuple(ir.Var(name, type_) for name in "abc"[: len(args)])
    return evaluate(ir.Op(code, variables, result or type_), dict(zip("abc", args, strict=False)))


@pytest.mark.parametrize("type_", [*INTEGERS, ir.F32, ir.F64], ids=str)
@np.errstate(all="ignore")
def test_arithmetic_is_numpys(type_):
    for code, ufunc in (SHARED | (ON_FLOATS if type_.is_float else ON_INTEGERS)).items():
        operands = list(itertools.product(edges(type_), repeat=getattr(ufunc, "nin", 1)))
        expected = ufunc(*np.array(operands, dtype_of(type_)).T)
        for args, want in zip(operands, expected, strict=True):
            got = operation(code, type_, type_)(*args)
            assert repr(got) == repr(want if isinstance(want, np.floating) else want.item()), (code, args)


@pytest.mark.parametrize(
    ("code", "args", "want"),
    [
        (Opcode.POW, (2, -1), 0),
        (Opcode.POW, (1, -1), 0),
        (Opcode.POW, (0, 0), 1),
        (Opcode.POW, (3, 5), -13),
        (Opcode.FLOORDIV, (-128, -1), -128),
        (Opcode.QUOT, (-7, 2), -3),
        (Opcode.QUOT, (7, -2), -3),
        (Opcode.REM, (-7, 2), -1),
        (Opcode.MULADD, (100, 2, 1), -55),
    ],
)
def test_integer_rules(code, args, want):
    assert apply(code, ir.I8, *args) == want


@pytest.mark.parametrize("code", [Opcode.MIN, Opcode.MAX])
def test_extremes_keep_nan(code):
    assert math.isnan(apply(code, ir.F32, math.nan, 1))
    assert math.isnan(apply(code, ir.F32, 1, math.nan))
    assert apply(code, ir.F32, 1, 2) == (1 if code is Opcode.MIN else 2)


@pytest.mark.parametrize(
    ("source", "value", "target", "want"),
    [
        (ir.F32, 3e9, ir.I32, 2**31 - 1),
        (ir.F32, -1.9, ir.I32, -1),
        (ir.F32, -1.9, ir.U8, 0),
        (ir.F64, 2.0**64, ir.U64, 2**64 - 1),
        (ir.F64, -math.inf, ir.I64, -(2**63)),
        (ir.F32, math.nan, ir.I16, 0),
        (ir.F32, math.nan, ir.BOOL, True),
        (ir.I32, 256, ir.BOOL, True),
        (ir.I32, -1, ir.U16, 65535),
        (ir.F32, 65520, ir.F16, math.inf),
        (ir.F32, 1 + 2**-8, ir.BF16, 1),
        # Just past a tie, where rounding twice goes the wrong way.
        (ir.I64, 2**60 + 2**36 + 1, ir.F32, 2**60 + 2**37),
        (ir.F64, 1 + 2**-11 + 2**-40, ir.F16, 1 + 2**-10),
        (ir.F64, 1 + 2**-8 + 2**-40, ir.BF16, 1 + 2**-7),
        (ir.U64, 2**63 + 2**55 + 1, ir.BF16, 2**63 + 2**56),
    ],
)
def test_casts(source, value, target, want):
    got = apply(Opcode.CAST, source, value, result=target)
    assert (float(got) if target.is_float else got) == want


def test_bitcast_keeps_every_bit():
    bits = ir.Var("bits", ir.U32)
    there = ir.Op(Opcode.BITCAST, (bits,), ir.F32)
    assert evaluate(there, {"bits": 0xBF800000}) == -1
    assert evaluate(ir.Op(Opcode.BITCAST, (there,), ir.U32), {"bits": 0x7F800001}) == 0x7F800001


@pytest.mark.parametrize("type_", [ir.F32, ir.F64], ids=str)
def test_fma_gives_the_nearest_value(type_):
    for a, b, c in np.random.default_rng(0).standard_normal((200, 3)).astype(dtype_of(type_)):
        for addend in (c, -(a * b)):
            got = apply(Opcode.FMA, type_, a, b, addend)
            exact = Fraction(float(a)) * Fraction(float(b)) + Fraction(float(addend))
            errors = [abs(Fraction(float(np.nextafter(got, to))) - exact) for to in (got, math.inf, -math.inf)]
            assert errors[0] == min(errors)


def test_fma_corners():
    assert apply(Opcode.FMA, ir.F32, 1 + 2**-12, 1 + 2**-12, 2**-80) == np.float32(1 + 2**-11 + 2**-23)
    assert apply(Opcode.FMA, ir.F64, 1e308, 2, -1e308) == 1e308
    assert apply(Opcode.FMA, ir.F64, 1e308, 2, -math.inf) == -math.inf
    assert apply(Opcode.FMA, ir.F64, 1e308, -4, 1e308) == -math.inf
    assert repr(apply(Opcode.FMA, ir.F32, -1e-30, 1e-30, 0)) == "np.float32(-0.0)"
    assert repr(apply(Opcode.FMA, ir.F64, -1e-300, 1e-300, 0)) == "np.float64(-0.0)"


@pytest.mark.parametrize("type_", [ir.F32, ir.F64], ids=str)
@pytest.mark.parametrize("name", ["exp", "exp2", "log", "log2", "sin", "cos", "tanh", "erf", "rsqrt"])
def test_functions_are_within_one_ulp(name, type_):
    special = {"exp2": lambda x: 2**x, "log2": lambda x: mpmath.log(x, 2), "rsqrt": lambda x: x**-0.5}
    for x in np.array([1e-7, 0.3, 1.5, 45, 1e10 if name in ("sin", "cos") else 80], dtype_of(type_)):
        got = apply(Opcode[name.upper()], type_, x)
        with mpmath.workprec(120):
            exact = (special.get(name) or getattr(mpmath, name))(mpmath.mpf(float(x)))
            assert abs(float(got) - exact) <= float(np.spacing(abs(got)))


def test_an_operation_of_the_wrong_type_is_named():
    with pytest.raises(ValueError, match="DIV is not an operation on i64"):
        evaluate(build.op(Opcode.DIV, build.ONE, build.ONE), {})
