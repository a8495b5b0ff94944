"""IR as clang emits it from C loops."""

import ctypes
import subprocess
from pathlib import Path

import numpy as np
import pytest
from support.llvm import SOURCES, clang, codes, compiled, warned
from support.tools import need

import lanewise
from lanewise.limits import Limits
from lanewise.runtime.library import open_library

LOOPS = (SOURCES / "loops.c").read_text()
DOT = """float dot(const float *x, const float *y, long n) {
    float s = 0;
    for (long i = 0; i < n; i++) s += x[i] * y[i];
    return s;
}"""


@pytest.mark.parametrize(
    "flags", ["-O0 -g", "-O1 -g", "-O2 -g -fno-vectorize -fno-unroll-loops -fno-discard-value-names"]
)
def test_each_loop_has_a_decision_that_the_assembly_confirms(flags):
    source = clang(LOOPS, *flags.split())
    result = compiled(source)
    by_line = {decision.details["source_line"]: decision for decision in result.decisions}
    assert len({decision.id for decision in result.decisions}) == len(result.decisions) == 6
    assert {line: decision.code for line, decision in by_line.items() if line != 7} == {
        6: "llvm-vectorizer",
        8: "unknown-dependence",
        10: "disabled",
        11: "outer-loop",
        12: "llvm-vectorizer",
    }
    assert by_line[7].code in ("dependence", "carried-variable")
    assembly = " ".join(result.artifact("asm").decode().split())
    for line, operation in ((6, "mul"), (12, "add")):
        assert by_line[line].details["width"] > 1
        assert all(each in assembly for each in by_line[line].evidence)
        assert {name for name in ("mul", "add") if any(name in each for each in by_line[line].evidence)} == {operation}
        assert source.splitlines()[by_line[line].line - 1].startswith(by_line[line].details["block"] + ":")

    x, at, y = np.float32(np.arange(101) % 5), np.int32(np.arange(101) // 2), np.zeros(101, np.float32)
    result.load()(x, y, at, 101, True)
    expected = 2 * x * x
    expected[1:] = expected[1:].cumsum()
    np.add.at(expected, at, np.arange(101) % 4 + 1)
    np.testing.assert_array_equal(y, expected + 1 + x.sum())
    assert [(each.dtype, each.role) for each in result.signature[:3]] == [
        ("f32", "in"),
        ("f32", "inout"),
        ("i32", "in"),
    ]
    with pytest.raises(lanewise.KernelError, match="contiguous"):
        result.load()(x[::2], y, at, 3, True)


def test_code_that_clang_has_vectorized():
    source = clang("void twice(int *x, long n) { for (long i = 0; i < n; i++) x[i] *= 2; }", "-O2")
    result = compiled(source)
    assert [decision.code for decision in result.decisions] == ["already-vectorized", "scalar-remainder"]
    result.load()(x := np.arange(37, dtype=np.uint32), 37)
    np.testing.assert_array_equal(x, 2 * np.arange(37))


def test_a_sum_keeps_its_order_unless_told_otherwise():
    source, x = clang(DOT, "-O1"), np.arange(100, dtype=np.float32)
    (strict,) = compiled(source).decisions
    assert (strict.code, "fast" in strict.fix) == ("float-order", True)
    result = compiled(source, options={"math": "fast"})
    assert [decision.outcome for decision in result.decisions] == ["applied"]
    result.load()(x, x, 100, out := np.zeros(1, np.float32))
    original = open_library(result.artifact("library")).dot
    original.restype = ctypes.c_float
    assert out[0] == original(x.ctypes, x.ctypes, ctypes.c_long(100)) == x @ x


@pytest.mark.parametrize(("real", "suffix", "flags"), [("float", "f", "-O1 -fno-math-errno"), ("double", "", "-O0")])
def test_math_is_vectorized_and_needs_no_libm(real, suffix, flags):
    names = ["exp", "exp2", "log", "log2", "log10", "sin", "cos", "tan", "tanh", "sqrt"]
    stores = "".join(f"y[{at} * 101 + i] = {name}{suffix}(x[i]);" for at, name in enumerate(names))
    text = f"""#define _GNU_SOURCE
    #include <math.h>
    void all(const {real} *restrict x, {real} *restrict y, long n) {{ for (long i = 0; i < 101; i++) {{ {stores}
        y[1010 + i] = pow{suffix}(x[i], x[i]); sincos{suffix}(x[i], &y[1111 + i], &y[1212 + i]); }} }}"""
    result = compiled(clang(text, *flags.split()))
    assert {(each.kind, each.outcome) for each in result.decisions} == {
        ("vectorize", "applied"),
        ("struct-return", "applied"),
    }
    assert b"libm" not in result.artifact("library")
    x = np.linspace(0.01, 20, 101).astype(np.float32 if suffix else np.float64)
    result.load()(x, y := np.zeros((13, 101), x.dtype), 101)
    wide = np.longdouble(x)
    expected = [*(getattr(np, name)(wide) for name in names), wide**wide, np.sin(wide), np.cos(wide)]
    np.testing.assert_allclose(y, np.float64(expected), rtol=8 * np.finfo(x.dtype).eps)


def test_the_rest_of_the_math_needs_no_libm():
    arguments = dict.fromkeys(("asin", "atanh", "cbrt", "cosh", "expm1", "log1p"), "x[i]")
    arguments |= dict.fromkeys(("atan2", "hypot"), "x[i], 2")
    stores = "".join(f"y[{at} * 99 + i] = {name}({given});" for at, (name, given) in enumerate(arguments.items()))
    text = f"#include <math.h>\nvoid k(double *restrict x, double *y) {{ for (int i = 0; i < 99; i++) {{ {stores} }} }}"
    result = compiled(clang(text, "-O1"))
    assert [each.outcome for each in result.decisions] == ["applied"] and b"libm" not in result.artifact("library")
    result.load()(x := np.linspace(-0.9, 0.9, 99), y := np.zeros((len(arguments), 99)))
    expected = [getattr(np, name)(*(x, 2)[: 1 + given.count(",")]) for name, given in arguments.items()]
    np.testing.assert_allclose(y, expected, rtol=2e-15)


def test_a_c_program_links_with_the_header_and_the_library(tmp_path):
    text = "#include <math.h>\nvoid turn(double *x, int n) { for (int i = 0; i < n; i++) x[i] = ldexp(x[i], n); }"
    result = compiled(clang(text, "-O1"), emit=["library", "header", "object"])
    assert [(each.code, each.fix) for each in result.decisions] == [("call", "Make the IR with -fno-math-errno")]
    result.save(tmp_path)
    main = '#include "turn.h"\nint main(void) { double x = 3; return turn(&x, 1) || x != 6; }'
    command = [need("clang-22"), "-xc", "-", "-L.", "-lturn", "-Wl,-rpath,$ORIGIN", "-o", "main"]
    subprocess.run(command, input=main, text=True, cwd=tmp_path, check=True, timeout=60)
    subprocess.run([tmp_path / "main"], check=True, timeout=60)


def test_another_cpu_the_same_bytes_and_a_quiet_process(capfd):
    source = (Path(__file__).parents[2] / "examples/llvm/polar.ll").read_text()
    first = compiled(source, target="cpu:aarch64")
    second = compiled("\ufeff" + source.replace("\n", " ; größe ((\r\n"), target="cpu:aarch64")
    assert (first.artifacts, first.decisions) == (second.artifacts, second.decisions)
    assert first.decisions[1].details["type"] == "{<4 x float>, <4 x float>}"
    assert capfd.readouterr().err == ""


EXTREME = "{0} f(const {0} *x, long n, {0} m) {{ for (long i = 0; i < n; i++) m = {1}; return m; }}"


@pytest.mark.parametrize(
    ("real", "update"),
    [
        ("float", "x[i] > m ? x[i] : m"),
        ("double", "m > x[i] ? x[i] : m"),
        ("float", "!(m <= x[i]) ? m : x[i]"),
    ],
)
def test_a_float_extreme_gets_lanes_under_fast_and_keeps_its_way_with_nan(real, update):
    source = clang(EXTREME.format(real, update), "-O1")
    strict, fast = compiled(source), compiled(source, options={"math": "fast"})
    assert (codes(strict), "fast" in strict.decisions[0].fix, codes(fast)) == (
        ["float-order"],
        True,
        ["llvm-vectorizer"],
    )
    x = np.random.default_rng(0).normal(size=301).astype(np.float32 if real == "float" else np.float64)
    x[[0, 17, 200, 300]] = np.nan
    for start in (0.0, np.nan, np.inf, -np.inf):
        outs = np.zeros((2, 1), x.dtype)
        strict.load()(x, 301, start, outs[0])
        fast.load()(x, 301, start, outs[1])
        np.testing.assert_array_equal(outs[0], outs[1])


def test_a_float_extreme_that_clang_has_unrolled_gets_lanes_too():
    result = compiled(clang(EXTREME.format("float", "x[i] > m ? x[i] : m"), "-O2"), options={"math": "fast"})
    assert codes(result) == ["llvm-vectorizer"] * 2
    x, out = np.random.default_rng(0).normal(size=303).astype(np.float32), np.zeros(1, np.float32)
    x[::7] = np.nan
    for start in (-np.inf, 9, np.nan):
        for n in (0, 3, 200, 303):
            result.load()(x, n, start, out)
            np.testing.assert_array_equal(out, np.maximum(np.fmax.reduce(x[:n], initial=-np.inf), start))


def test_an_extreme_in_a_helper_has_a_fix():
    helper = "static float larger(float a, float b) { return a > b ? a : b; }"
    result = compiled(clang(helper + EXTREME.format("float", "larger(m, x[i])"), "-O0"), options={"math": "fast"})
    assert "fmax" in result.decisions[0].fix


def test_an_extreme_that_takes_a_nan_stays_in_order_and_has_a_fix():
    result = compiled(clang(EXTREME.format("float", "m > x[i] ? m : x[i]"), "-O1"), options={"math": "fast"})
    assert (result.decisions[0].outcome, "fmax" in result.decisions[0].fix) == ("missed", True)


def test_only_symbols_that_no_system_library_has_are_warned_of():
    text = """#include <assert.h>\n#include <ctype.h>\n#include <errno.h>\n#include <stdio.h>
    int mine(int);
    void f(char *s, __int128 *w) {
        assert(s); errno = isalpha(*s); sscanf(s, "%c", s); fputs(s, stderr); w[0] /= w[1]; *s = mine(1);
    }"""
    (message,) = warned(compiled(clang(text, "-O1")))
    assert "`mine`" in message


def test_debug_information_does_not_count_towards_the_size_limit():
    bare, full = clang(LOOPS, "-O1"), clang(LOOPS, "-O1", "-g")
    limits = Limits(ir_source_bytes=len(bare) * 11 // 10)
    assert len(full) > 2 * limits.ir_source_bytes
    assert codes(compiled(full, limits=limits)) == codes(compiled(bare))
    with pytest.raises(lanewise.LimitError, match="without debug information"):
        compiled(full, limits=Limits(ir_source_bytes=len(bare) // 2))
    with pytest.raises(lanewise.LimitError):
        compiled(bare + "!99 = !DIExpression()\n" * len(bare) * 2, limits=limits)


def estimated(body, flags="-O1", bound="n"):
    text = f"void f(int *restrict x, int *restrict y, long n) {{ for (long i = 1; i < {bound}; i++) {body}; }}"
    result = compiled(clang(text, *flags.split()), target="cpu:x86-64-v3")
    return next(each.details for each in result.decisions if not each.details.get("remainder"))


def test_an_estimate_is_for_one_element_however_the_loop_was_unrolled():
    chain = "y[i] = y[i - 1] * x[i]"
    assert estimated(chain)["cycles_per_element"] == estimated(chain, "-O2")["cycles_per_element"] == 3
    light, divided = estimated("y[i] += x[i]", bound="2049"), estimated("y[i] = (y[i] + 1) / x[i]")
    assert (light["elements"], divided["elements"], light["lane_by_lane"]) == (2048, 512, [])
    assert light["cycles_per_element"] < 1 < divided["cycles_per_element"]


def test_what_runs_lane_by_lane_is_listed():
    found = estimated("y[2 * i] = (int)(x[i] / 3.f / n)")
    assert found["width"] > 1 and [each["operation"] for each in found["lane_by_lane"]] == ["store"]
