"""The types of expressions and variables, and the values of folded constants."""

import itertools

import numpy as np
import pytest

from lanewise import ir
from lanewise.errors import CompileError
from lanewise.frontend import parse
from lanewise.interpreter import dtype_of, evaluate

SCALARS = [name for name, type_ in ir.TYPES.items() if not type_.is_storage]
INTEGERS = [name for name in SCALARS if name[0] != "f"]
PRELUDE = f"""
HALF = 1 / 2
def sign(v: f32):
    if v < 0:
        return -1
    return 1
def third(v: i32):
    return v / 3
def clipped(v: i16):
    if v < 0:
        return 0
    return v
def k({", ".join(f"{name}_: {name}" for name in SCALARS)}, h: f16[N]):
"""


def last_value(statements):
    """What `probe = ...`, the last of the statements, assigns."""
    body = "".join(f"    {line}\n" for line in statements.split("\n"))
    return parse(PRELUDE + body)[0].body[-1].value


@pytest.mark.parametrize("symbol", ["+", "*", "//", "%", "**", "&", "<<", "<"])
def test_integers_promote_as_in_numpy(symbol):
    for a, b in itertools.combinations_with_replacement(INTEGERS, 2):
        if "u64" in (a, b) and "i" in (a[0], b[0]):
            with pytest.raises(CompileError, match="mixed-sign"):
                last_value(f"probe = {a}_ {symbol} {b}_")
        else:
            one, other = (dtype_of(ir.TYPES[name]).type(1) for name in (a, b))
            wanted = eval(f"one {symbol} other", {"one": one, "other": other}).dtype
            assert dtype_of(last_value(f"probe = {a}_ {symbol} {b}_").type) == wanted, (a, b)


@pytest.mark.parametrize(
    ("expression", "wanted"),
    [
        ("u8_ + 200", "u8"),
        ("bool_ + 1", "i64"),
        ("u64_ * 0x9E3779B97F4A7C15", "u64"),
        ("f32_ / N", "f32"),
        ("u64_ + f32_", "f32"),
        ("f32_ + f64_", "f64"),
        ("h[0] + 1", "f32"),
        ("f16(f64_)", "f32"),
        ("0.5 * N", "f64"),
        ("0.5 * N * f32_", "f32"),
        ("u8_ / 300 * f32_", "f32"),
        ("sqrt(N) * f32_", "f32"),
        ("f64(N) * f32_", "f64"),
        ("floor(i32_) * f32_", "f32"),
        ("pow(i32_, 3) * f32_", "f32"),
        ("max(N, HALF) * f32_", "f32"),
        ("fma(u64_, i8_, f32_)", "f32"),
        ("abs(i8_)", "i8"),
        ("u8_ + (1 if bool_ else 2)", "u8"),
        ("u8_ if bool_ else i8_", "i16"),
        ("i64_ if bool_ else f32_", "f32"),
        ("u8_ or i8_", "i16"),
        ("i8_ * sign(f32_)", "i8"),
        ("u8_ ** -1 * f32_", "f32"),
        ("third(N) * f32_", "f32"),
        ("clipped(N)", "i16"),
        ("bool_ + bool_", "bool"),
        ("(not u8_) + (not i8_)", "i64"),
        ("bitcast(u32, f32_)", "u32"),
        ("bitcast(u16, h[0])", "u16"),
        ("bitcast(bf16, u16_)", "f32"),
    ],
)
def test_expression(expression, wanted):
    assert str(last_value(f"probe = {expression}").type) == wanted


@pytest.mark.parametrize(
    ("statements", "wanted"),
    [
        ("t = 0.0\nt += f32_\nprobe = t", "f32"),
        ("t = 0\nt += u8_\nprobe = t", "i64"),
        ("t = 0\nt += f32_\nprobe = t", "f32"),
        ("t, u = 1, 2\nprobe = t * u8_", "i64"),
        ("t = u8(0)\nt += 1\nprobe = t", "u8"),
        ("t = 1 / sqrt(N)\nprobe = t * f32_", "f32"),
        ("t = 0\nt += HALF\nprobe = t * f32_", "f32"),
        ("s, c = sincos(N)\nprobe = s * f32_", "f32"),
        ("a = b = c = 0.0\nwhile bool_:\n    c = b\n    b = a\n    a = f32_\nprobe = c", "f32"),
        ("t = u8_\nu = t + 300\nt = i32_\nprobe = u", "i32"),
        ("i8_ *= 0.5\ni8_ += f32_\nprobe = i8_", "f32"),
    ],
)
def test_variable(statements, wanted):
    assert str(last_value(statements).type) == wanted


def test_an_integer_is_compared_in_the_type_of_the_float():
    assert [arg.type for arg in last_value("probe = i64_ < f32_").args] == [ir.F32, ir.F32]


EDGES = {
    "i8": ["-128", "-1", "0", "3", "127"],
    "u64": ["0", "3", "64", "0xFFFFFFFFFFFFFFFF"],
    "i64": ["-9223372036854775808", "-1", "0", "9007199791611905"],
    "f32": ["-0.0", "0.1", "-2.5", "3e38", "1e-45", "inf", "nan"],
    "f64": ["0.0", "0.1", "-1e308", "-inf"],
    "bool": ["False", "True"],
}
FORMS = {
    "any": ["{} + {}", "{} * {}", "{} / {}", "{} // {}", "{} % {}", "{} <= {}", "abs(max({}, {}))", "f32({}) + i8({})"],
    "integer": ["{} ** ({} & 127)", "{} << {}", "{} >> {}", "~{} ^ {}"],
    "float": ["round({}) - sqrt({})", "u64({}) + bool({})", "i64(-{}) + isnan({})"],
}


@pytest.mark.parametrize("name", EDGES)
def test_constants_fold_to_what_run_time_computes(name):
    """Each form is compiled once on constants and once on parameters."""
    forms = FORMS["any"] + FORMS["float" if name[0] == "f" else "integer"]

    def lowered(a, b):
        lines = "".join(f"    t{at} = {form.format(a, b)}\n" for at, form in enumerate(forms))
        return [stmt.value for stmt in parse(f"def k(a: {name}, b: {name}, x: f32[1]):\n{lines}")[0].body]

    general, scalar = lowered("a", "b"), dtype_of(ir.TYPES[name]).type
    for texts in itertools.product(EDGES[name], repeat=2):
        a, b = (scalar(eval(text, {"inf": np.inf, "nan": np.nan})) for text in texts)
        for form, folded, expr in zip(forms, lowered(*(f"{name}({text})" for text in texts)), general, strict=True):
            wanted = np.array(evaluate(expr, {"a": a, "b": b}), dtype_of(expr.type)).item()
            assert folded == ir.Const(wanted, expr.type), form.format(*texts)


@pytest.mark.parametrize(
    ("expression", "wanted"),
    [
        ("u8(300)", 44),
        ("u64(-1)", 2**64 - 1),
        ("i32(3e9)", 2**31 - 1),
        ("7 // 0 + 7 % 0", 0),
        ("10 ** -3", 0.001),
        ("i8(-2) ** i8(-3)", -0.125),
        ("(-1) ** 0xFFFFFFFFFFFFFFFF", -1),
        ("True + True", 2),
        ("-1 / 0", -np.inf),
        ("ceil(f32(8388608.5))", 8388608.0),
        ("fma(0.1, 10, -1)", 2.0**-54),
        ("bitcast(f32, 0x3F800000)", 1.0),
    ],
)
def test_folded_value(expression, wanted):
    assert last_value(f"probe = {expression}").value == wanted


def test_approximate_functions_of_typed_constants_are_left_to_the_target():
    assert last_value("probe = exp(f32(1))").code is ir.Opcode.EXP
