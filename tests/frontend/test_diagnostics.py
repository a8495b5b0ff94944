"""One small case for each diagnostic. `§` marks the place that it must point at."""

import re
from pathlib import Path

import pytest

from lanewise.errors import CompileError
from lanewise.frontend import parse

HEAD = "def k(x: f32[N], m: f32[R, C], b: u8[N], w: u64[N], n: i32):\n"
USE = "\ndef k(x: f32[N]):\n    x[0] = 1\n"

STATEMENTS = [
    ("x[0] = 1 +§", "syntax", "invalid syntax"),
    ("x[0] = §\0", "bad-character", "U+0000"),
    ("x[0] = 1  # §\udc80", "bad-character", "U+DC80"),
    ("§import math", "unsupported", "`import` is not part of the kernel language"),
    ("§try: pass\nfinally: pass", "unsupported", "`try`"),
    ("§with x: pass", "unsupported", "`with`"),
    ("§del x", "unsupported", "`del`"),
    ("§global g", "unsupported", "`global`"),
    ("§def inner(): pass", "unsupported", "a nested function"),
    ("§t: f32 = 0", "unsupported", "an annotated assignment"),
    ("§return 1", "unsupported", "`return` of a value in a kernel"),
    ("§for i in range(N): pass\nelse: pass", "unsupported", "`else` after a loop"),
    ("for v in §x: pass", "unsupported", "a loop over `x`"),
    ("for §i, j in range(N): pass", "unsupported", "a loop variable that is not a plain name"),
    ("x[0] = §lambda: 1", "unsupported", "`lambda`"),
    ("x[0] = §[1]", "unsupported", "a list"),
    ("x[0] = §[v for v in x]", "unsupported", "a list comprehension"),
    ("x[0] = §'a'", "unsupported", "a string"),
    ("x[0] = §None", "unsupported", "`None`"),
    ("x[0] = §2j", "unsupported", "a complex number"),
    ("x[0] = (§t := 1)", "unsupported", "the `:=` operator"),
    ("x[0] = §n @ n", "unsupported", "the `@` operator"),
    ("x[0] = §n is n", "unsupported", "`is`"),
    ("x[0] = §x.real", "unsupported", "the attribute `x.real`"),
    ("x[0] = §math.exp(1)", "unsupported", "a call of `math.exp` (write `exp(...)`)"),
    ("x[0] = abs(§x=1)", "unsupported", "a keyword argument"),
    ("§x[:] = 0", "unsupported", "assignment to a slice"),
    ("§x.t = 0", "unsupported", "assignment to `x.t`"),
    ("s, §*c = sincos(x[0])", "unsupported", "a starred expression"),
    ("t = zeros(f32, §(R, C))", "unsupported", "write `zeros(f32, R, C)`"),
    ("§x[0] + 1", "unused-value", "the value of `x[0] + 1` is not used"),
    ("total = 0\nx[0] = §totl", "unknown-name", "`totl` is not defined; did you mean `total`?"),
    ("größe = 1; x[0] = größe + §q", "unknown-name", "`q` is not defined"),
    ("x[0] = §sum(x)", "unknown-function", "write the loop"),
    ("x[0] = §arctan2(1, 2)", "unknown-function", "did you mean `atan2`?"),
    ("x[0] = §log1pf(2)", "unknown-function", "did you mean `log1p`?"),
    ("x[0] = §popcount(x[0])", "bad-operand", "needs an integer"),
    ("x[0] = §muladd(1, 2, 3)", "unknown-function", "`muladd` is not a function"),
    ("if §rare(n > 0): pass", "unknown-function", "`rare` is not a function"),
    ("t = zeros(§f33, N)", "unknown-type", "`f33` is not a type; did you mean `f32`?"),
    ("max = 1\nx[0] = §max(1, 2)", "not-a-function", "`max` names a value here"),
    ("x[0] = §k(1)", "recursion", "`k` calls itself"),
    ("x[0] = §exp(1, 2)", "argument-count", "`exp` takes 1 argument, not 2"),
    ("x[0] = §min(1)", "argument-count", "`min` takes at least 2 arguments, not 1"),
    ("for i in §range(): pass", "argument-count", "`range` takes 1 to 3 arguments, not 0"),
    ("§t += 1", "unassigned", "`t` is read before it is assigned"),
    ("if n: t = 1\nx[0] = §t", "unassigned", "`t` may have no value here"),
    ("for i in range(4):\n    if n: t = 1\n    x[0] = §t", "unassigned", "may have no value"),
    ("t = f64(§n + x[0])", "lost-digits", "`n + x[0]` rounds an integer to f32, but line 2 keeps the result in f64"),
    ("for i in range(§u64(-1)): break", "literal-range", "does not fit i64"),
    ("for r in range(2): v = m[r, :]\nx[0] = §v[0]", "unassigned", "the buffer `v` ended with the block"),
    ("§N = 3", "bad-assignment", "`N` is a size"),
    ("§x += 1", "bad-assignment", "`x` is a buffer"),
    ("t = 1\n§t = x[1:]", "bad-assignment", "`t` holds a number"),
    ("while n: §x = x[1:]", "bad-assignment", "a loop or branch cannot change which one"),
    ("x[0] = §m[0]", "not-a-number", "`m[0]` is a buffer of rank 1"),
    ("x[0] = §sincos(x[0])", "not-a-number", "is a tuple, not a number"),
    ("x[0] = §exp", "not-a-number", "`exp` is a function"),
    ("x[0] = §n[0]", "not-a-buffer", "`n` is not a buffer but a number"),
    ("x[0] = §x[0, 0]", "subscript-count", "`x[0, 0]` has 2 subscripts, for a buffer of rank 1"),
    ("§m[0] = 1", "subscript-count", "`m[0]` has 1 subscript, for a buffer of rank 2"),
    ("§p, q, r = sincos(x[0])", "tuple-size", "gives 2 values, for 3 targets"),
    ("§p, q = 1", "tuple-size", "`1` gives no tuple"),
    ("x[§N / 2] = 1", "not-an-integer", "a subscript must be an integer, but `N / 2` is a float; use `//`"),
    ("x[§n > 0] = 1", "not-an-integer", "is bool"),
    ("t = 0\nwhile n:\n    x[§t] = 1\n    t = x[0]", "not-an-integer", "`t` is f32"),
    ("for i in range(0, N, §0): pass", "bad-step", "must not be 0"),
    ("x[0] = §m.shape[2]", "bad-axis", "there is no axis 2"),
    ("x[0] = §x[0] & 1", "bad-operand", "needs integers, not f32"),
    ("x[0] = §(n > 0) - (n < 0)", "bad-operand", "`-` does not apply to bools"),
    ("x[0] = §w[0] + n", "mixed-sign", "u64 and i32 have no common type"),
    ("t = 0\n§t += w[0]", "mixed-sign", "i64 and u64 have no common type"),
    ("x[0] = §b[0] + 256", "literal-range", "256 does not fit u8 (0 to 255)"),
    ("x[0] = §b[0] * (1 if n else -1)", "literal-range", "-1 does not fit u8"),
    ("§t = 0xFFFFFFFFFFFFFFFF", "literal-range", "does not fit i64"),
    ("x[0] = §0x10000000000000000", "literal-too-large", "over the limit of 64 bits"),
    ("x[0] = §9**9**9", "literal-too-large", "`9**9**9` is over the limit of 64 bits"),
    ("x[0] = §1 << 10**18", "literal-too-large", "64 bits"),
    ("x[0] = §bitcast(u64, x[0])", "bad-bitcast", "f32 has 32 bits and u64 has 64"),
    ("x[0] = §bitcast(bool, b[0])", "bad-bitcast", "a bool has no bits"),
    ("§break", "outside-loop", "`break` is not inside a loop"),
    ("assert §1 > 2", "bad-assert", "`1 > 2` never holds"),
    ("v = §x[::-1]", "bad-view", "a slice's step must be from 1"),
    ("v = §x[:-1]", "bad-view", "negative indices do not wrap"),
    ("v = §x[: N + 1]", "bad-view", "a bound lies past the end"),
    ("v = §transpose(m, (0, 0))", "bad-view", "each of the axes 0 to 1 once"),
    ("v = transpose(m, §1)", "bad-view", "expected a list or a tuple"),
    ("v = §expand_shape(x, [[0, 1]], (-1, -1))", "bad-view", "only one extent of -1"),
    ("v = §expand_shape(x, [[1, 0]], (2, -1))", "bad-view", "the axes 0 to 1 in order"),
    ("v = §expand_shape(m, [[0, 1]], (2, -1))", "bad-view", "one group for each of the source's axes"),
    ("v = §expand_shape(x[:7], [[0, 1]], (2, -1))", "bad-view", "must divide"),
    ("v = §expand_shape(x[:7], [[0, 1]], (2, 3))", "bad-view", "do not multiply to"),
    ("v = §collapse_shape(zeros(f32, 4, 4)[:, :2], [[0, 1]])", "bad-view", "not contiguous"),
    ("v = §zeros(f32, -2)", "bad-view", "an extent is negative"),
]

FILES = [
    ("§", "no-kernel", "there is no kernel"),
    ("def k(§x): pass", "bad-parameter", "`x` needs a type"),
    ("def k(x: §float[N]): pass", "unknown-type", "did you mean `f32`?"),
    ("def k(x: f32[N], a: §f16): pass", "bad-parameter", "f16 is only for the elements of buffers"),
    ("def k(x: f32[N], §x: f32[N]): pass", "duplicate-name", "two parameters named `x`"),
    ("def k(x: f32[§n], n: i32): pass", "bad-parameter", "`n` is a parameter"),
    ("def k(x: f32[§f8]): pass", "bad-parameter", "`f8` looks like a type"),
    ("def k(x: f32[§N << M]): pass", "bad-parameter", "with `+ - * // %`"),
    ("def k(x: f32[§-1]): pass", "bad-parameter", "must be from 0 to 2^47"),
    ("def k(x: f32[§:]): pass", "bad-parameter", "an integer or a formula of size names"),
    ("def k(x: §f32[1, 1, 1, 1, 1, 1, 1, 1, 1]): pass", "bad-parameter", "at most 8 axes, not 9"),
    ("def k(x: §f32[R, C].strides(1)): pass", "bad-parameter", "`x` needs 2 strides"),
    ("def k(x: §f32[N].align(12)): pass", "bad-parameter", "a power of two"),
    ("def k(x: §f32[N].align(4).align(8)): pass", "bad-parameter", "`.align` is given twice"),
    ("def k(x: §f32[N].stride(2)): pass", "bad-parameter", "is not a buffer type"),
    ("def k(x: f32[N], a: f32 = §1): pass", "unsupported", "a default value"),
    ("def k(x: f32[N]) -> §None: pass", "unsupported", "a return annotation"),
    ("@§cold\ndef f(a: f32): return a" + USE, "unsupported", "a decorator"),
    ("§print(1)" + USE, "unsupported", "a statement outside a function"),
    ("def f(a: f64[N]): pass\ndef k(x: f32[N]): f(§x)", "bad-argument", "`a` takes f64 of rank 1, but `x` is f32"),
    ("A = [[1, 2], §[3]]" + USE, "bad-table", "this row has the shape [1], but the first has [2]"),
    ("§A, B = 1, 2, 3" + USE, "tuple-size", "this gives 3 values to 2 names"),
    ("A = 1\n§A = 2" + USE, "duplicate-name", "`A` is already defined"),
    ("def f(a: f32): return a\nA = §f(1)" + USE, "not-constant", "a constant cannot call `f`"),
    ("range = 3\ndef k(x: f32[N]):\n    for i in §range(N): x[i] = 1", "unsupported", "a `range` of your own"),
    ("def range(n: i64): return n\ndef k(x: f32[N]):\n    for i in §range(N): x[i] = 1", "unsupported", "your own"),
    ("f32 = 3\ndef k(x: §f32[N]): x[0] = 1", "unknown-type", "your own `f32` hides the type"),
    ("def i8(a: f32): return a\ndef f(a: §i8): return a" + USE, "unknown-type", "your own `i8`"),
    ("f64 = 3\ndef k(x: f32[N]): x[0] = zeros(§f64, 1)[0]", "unknown-type", "your own `f64`"),
    ("def u32(a: f32): return a\ndef k(x: f32[N]): x[0] = bitcast(§u32, x[0])", "unknown-type", "your own `u32`"),
    ("def f(a: f32): return §f(a)" + USE, "recursion", "`f` calls itself"),
    ("def f(a: f32): return g(a)\ndef g(a: f32): return §f(a)" + USE, "recursion", "`g` calls itself through `f`"),
    ("def f(a: f32): return 300\ndef k(x: u8[1]): x[0] = §min(x[0], f(1))", "literal-range", "300 does not fit u8"),
    ("def g(a: u8): return §a // (2 * (not a) - 1)" + USE, "literal-range", "-1 does not"),
    ("def f(a: f32): return §N" + USE, "unknown-name", "`N` is not defined"),
    ("§def f(a: f32):\n    if a: return a" + USE, "bad-return", "must end in `return` on every path"),
    ("def f(a: f32):\n    §return (a,)" + USE, "bad-return", "a helper returns a number"),
    ("def f(a: f32):\n    if a: return a\n    §return a, a" + USE, "bad-return", "an earlier `return` gives 1"),
]

WARNINGS = [
    ("h[0] = §a[0] - a[1]", "unsigned-subtraction", "`a[0] - a[1]` is u8"),
    ("if a[0] < a[1]: h[0] = §a[0] - a[1]", "unsigned-subtraction", "wraps"),
    ("t = zeros(i32, 1)\nd = f64(§t[0] * h[0] + 1)", "rounded-factor", "`t[0] * h[0]` rounds an integer to f32"),
    ("§a[0] -= 1", "unsigned-subtraction", "`a[0] -= 1` is u8"),
    ("t = 0\nfor i in range(N): t += §a[i] * a[i]", "narrow-overflow", "`a[i] * a[i]` is computed in u8"),
    ("h[0] = (§a[0] + a[1]) / 2", "narrow-overflow", "can wrap before it becomes f64; cast an operand first"),
    ("h[0] = (§a[0] + a[1]) // 2", "narrow-overflow", "as in `i32(...)`"),
    ("h[0] = u16(§a[0] << 8) | a[1]", "narrow-overflow", "as in `u16(...)`"),
    ("h[0] = §a[0] ** 2", "narrow-overflow", "in u8"),
    ("h[0] = §(a[0] & 7) ** 3", "narrow-overflow", "in u8"),
    ("h[0] = §i8(a[0]) - i8(a[1])", "narrow-overflow", "in i8"),
    ("h[0] = §i16(a[0]) * a[1]", "narrow-overflow", "in i16"),
    ("h[§a[0] * 16 + a[1]] = 1", "narrow-overflow", "becomes i64"),
    ("t = u8(0)\nfor i in range(N): §t += a[i] & 1\nh[0] = t", "narrow-overflow", "`t += a[i] & 1`"),
    ("t = §a[0] + 1\nif N > 4: t = a[1]\nh[0] = max(t, 3)", "narrow-overflow", "`a[0] + 1`"),
    ("h[0] = §a[0] * a[0] if a[0] <= 16 else 0", "narrow-overflow", "in u8"),
    ("t = u8(1)\nfor i in range(N):\n    h[i] = §t * 2\n    t = a[i]", "narrow-overflow", "`t * 2`"),
]

HARMLESS = [
    "for i in range(N): h[i] += a[i]",
    "for i in range(N): h[0] = max(h[0], a[i])",
    "for i in range(N // 4):\n    for j in range(4):\n        at = 4 * i + j\n        h[at] *= 2",
    "for i in range(0, N, 4):\n    for j in range(i, i + 4): h[j] += 1",
    "a[0] = 255 - a[1]",
    "a[0] = a[0] - a[1] if a[0] > a[1] else a[1] - a[0]",
    "a[0] = max(a[0], a[1]) - min(a[0], a[1])",
    "a[0] -= a[0] % 8",
    "a[0] = 8 - (a[1] & 7)",
    "while a[0] != 0: a[0] -= 1",
    "if 97 <= a[0] <= 122: a[0] -= 32",
    "for i in range(N):\n    if a[i] < 48: continue\n    a[i] -= 48",
    "h[0] = i16(a[0]) - a[1]",
    "for i in range(N): h[0] += h[i]",
    "a[0] = a[0] * a[1] + 1",
    "h[0] = u16(a[0]) * a[1] + a[2]",
    "h[0] = u16(a[0]) << 8 | a[1]",
    "h[0] = u8(a[0] * 3 + a[1])",
    "h[0] = (a[0] + a[1]) & 15",
    "h[0] = (a[0] + a[1]) % 16",
    "low, high = a[0] & 15, a[0] >> 4\nh[0] = low * high + low",
    "h[0] = (a[0] % 10) ** 2 + a[1] // 2",
    "h[0] = i8(a[0] & 15) - 8",
    "h[0] = a[0] * a[0] if a[0] < 16 else 0",
    "t = a[0]\nif t > 15: t = u8(15)\nh[0] = t * t",
    "for i in range(8): h[i] = u8(1) << u8(i)",
    "t = a[0] + a[1]\na[2] = t\nt = a[3]\nh[0] = t",
]


def indented(text):
    return "".join(f"    {line}\n" for line in text.split("\n"))


def assert_reports(diagnostics, marked, code, message):
    before = marked[: marked.index("§")].split("\n")
    (found,) = diagnostics
    assert (found.code, found.line, found.column) == (code, len(before), len(before[-1]) + 1), found
    assert message in found.message


def assert_refused(marked, code, message):
    with pytest.raises(CompileError) as error:
        parse(marked.replace("§", ""))
    assert_reports(error.value.diagnostics, marked, code, message)


def using_both(text):
    return "def k(h: f16[N], a: u8[N]):\n    h[1] = a[1]\n" + indented(text)


@pytest.mark.parametrize(("text", "code", "message"), STATEMENTS, ids=[case[1] for case in STATEMENTS])
def test_faulty_statement(text, code, message):
    assert_refused(HEAD + indented(text), code, message)


@pytest.mark.parametrize(("text", "code", "message"), FILES, ids=[case[1] for case in FILES])
def test_faulty_file(text, code, message):
    assert_refused(text, code, message)


@pytest.mark.parametrize(("text", "code", "message"), WARNINGS)
def test_warning(text, code, message):
    marked = using_both(text)
    assert_reports(parse(marked.replace("§", ""))[1], marked, code, message)


@pytest.mark.parametrize("text", HARMLESS)
def test_no_false_alarm(text):
    assert parse(using_both(text))[1] == ()


def test_wrapping_is_followed_through_helpers():
    marked = "def square(v: u8): return §v * v\ndef k(a: u8[2], y: i32[1]): y[0] = square(a[0])"
    source = marked.replace("§", "")
    assert_reports(parse(source)[1], marked, "narrow-overflow", "becomes i32")
    assert parse(source.replace("a[0]", "a[0] >> 4"))[1] == ()
    marked = "def half(v: i32): return v // 2\ndef k(a: u8[2]): a[0] = half(§a[0] + a[1])"
    assert_reports(parse(marked.replace("§", ""))[1], marked, "narrow-overflow", "becomes i32")


def test_unused_parameters_are_reported_only_where_the_entry_reaches():
    marked = "def f(a: f32, §b: f32, _c: f32): return a\ndef g(d: f32): return 1\ndef k(x: f32[1]): x[0] = f(1, 2, 3)"
    assert_reports(parse(marked.replace("§", ""))[1], marked, "unused-parameter", "`b` is never used")


def test_unknown_entry_lists_the_kernels():
    with pytest.raises(CompileError, match=r"the file has scale; did you mean `scale`\? \[unknown-entry\]"):
        parse("def scale(x: f32[1]): x[0] = 1", "scales")


def test_every_code_is_documented():
    manual = (Path(__file__).parents[2] / "docs/language.md").read_text()
    documented = set(re.findall(r"^\| `([a-z-]+)` \|", manual.partition("## Diagnostics")[2], re.MULTILINE))
    tested_apart = {"unused-parameter", "unknown-entry", "source-too-large", "too-deep", "too-many-operations"}
    assert documented == {code for _, code, _ in STATEMENTS + FILES + WARNINGS} | tested_apart
