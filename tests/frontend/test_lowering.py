"""The shape of the IR that later passes rely on, and the meaning of control flow."""

import numpy as np
import pytest

from lanewise import ir
from lanewise.frontend import kernel_names, parse, parse_library
from lanewise.interpreter import call, interpret
from lanewise.ir import printer, walk
from lanewise.status import Status


def kernel_of(body, head="def k(x: i64[N], y: i64[N], n: i64):"):
    return parse(head + "\n" + "".join(f"    {line}\n" for line in body.strip().split("\n")))[0]


def nodes(kernel, kind):
    return [stmt for stmt in walk.statements(kernel.body) if isinstance(stmt, kind)]


# Each is also Python, which is the reference.
PROGRAMS = [
    "a, b = 0, 1\nfor i in range(N):\n    a, b = b, a + b\n    y[i] = a",
    "x[0], x[1], x[2] = x[1], x[2], x[0]",
    "i = 0\ni, y[i] = 2, i + 7",
    "(a, b), c = (n, 2), 3\na = y[a] = b = a + b + c - 4\ny[0] = b",
    "for i in range(N):\n    y[i] = i\n    i += 10\n    x[0] += i",
    "i = -1\nfor i in range(N):\n    if x[i] > 4: break\ny[0] = i",
    "i = -1\nfor i in range(0 * n): pass\ny[0] = i",
    "for i in range(3): t = i * 2\ny[0] = t + i",
    "for i in range(2):\n    for i in range(4): x[i] += 1\n    y[i] += 1",
    "i = 5\nfor t in range(3):\n    y[t] = i\n    for i in range(t): pass",
    "for i in range(n):\n    n -= 1\n    y[i] = n",
    "assert n > 0 and N > n, 'room'\nwhile n:\n    n -= 1\n    y[n] = 1",
    "for i in range(N - 1, -1, -2): y[i] = i",
    "while True:\n    t = n\n    n += 1\n    if n > 5: break\ny[0] = t",
    "for i in range(N):\n    if x[i] > 2: t = 1\n    else: continue\n    y[i] = t",
    "for i in range(N): y[i] = (x[i] and n) + (x[i] or 9) + (i + 1 < N and x[i + 1] > 2)",
    "for i in range(N): y[i] = 0 < i < x[i - 1] * x[i - 1] + x[i - 1] * 3 <= 40 != x[i]",
    "for i in range(N): y[i] = (x[i + 1] * x[i] + x[i] * 2) ** 2 if i + 1 < N else -1",
    "i = 0\nwhile i < N and (x[i] * x[i] + x[i] * 2) ** 2 < 900:\n    i += 1\n    if i == 2: continue\n    y[0] += i",
    "for i in range(N): y[i] = x[i + 1 :][0] if i + 1 < N else max(n, 1, x[0])",
    "v = x[n:]\nn = 0\nv[0] = 99\nv = v[1:]\nv[0] = 98",
    "x, y = y, x\ny[0] = 77",
    "for i in range(N):\n    if x[i] == 50: t = 0\n"
    + "".join(f"    elif x[i] * 9 >= {60 - at}: t = {at}\n" for at in range(60))
    + "    else: t = -1\n    y[i] = t",
]


@pytest.mark.parametrize("body", PROGRAMS, ids=range(len(PROGRAMS)))
def test_means_what_python_computes(body):
    found, wanted = ({"x": np.array([3, 0, 1, 4, 5, 2, 6]), "y": np.zeros(7, int), "n": 3, "N": 7} for _ in range(2))
    exec(body, dict(wanted))
    assert interpret(kernel_of(body), found) is Status.OK
    assert (found["x"].tolist(), found["y"].tolist()) == (wanted["x"].tolist(), wanted["y"].tolist())


def test_updates_need_no_temporaries():
    body = "t = 0\nfor i in range(N):\n    t += x[i]\n    y[n] += t\n    a, b = t, i"
    assert printer.block(kernel_of(body).body[1].body).split("\n") == [
        "t = t + x[i]",
        "y[n] = y[n] + t",
        "a = t",
        "b = i",
    ]


def test_each_loop_has_its_own_variable_and_label():
    inner = "    for c in range(N): x[c] = r\n"
    kernel = kernel_of(f"for r in range(N):\n{inner * 2}    while x[0]: pass\nfor r in range(N):\n{inner}")
    assert [loop.label for loop in nodes(kernel, ir.For | ir.While)] == ["r", "r/c", "r/c#2", "r/while", "r#2", "r#2/c"]
    assert [loop.var.name for loop in nodes(kernel, ir.For)] == ["r", "c", "c.2", "r.2", "c.3"]
    assert not nodes(kernel, ir.Assign)


def test_parameters_are_never_assigned():
    kernel = kernel_of("n += 1\nx[0] = n")
    assert not set(kernel.scalars) & set(walk.assigned_in(kernel.body))


def test_accesses_keep_their_text_and_place():
    (store,) = kernel_of("é[n] = é[n -  1]", "def k(é: i64[N], n: i64):").body
    assert (store.loc, store.value.loc) == ((2, 5, "é[n]"), (2, 12, "é[n -  1]"))


def test_signature():
    kernel = kernel_of("pass", "G = 4\ndef k(x: f16[C + 2 * R, G].strides(LD, 1).align(16), a: u8, y: bool[R, K]):")
    x, a, y = kernel.params
    assert [size.name for size in kernel.sizes] == ["C", "R", "LD", "K"]
    assert [printer.expression(part) for part in (*x.shape, *x.strides, *y.strides)] == [
        *("C + 2 * R", "4", "LD", "1", "K", "1")
    ]
    assert (x.dtype, x.align, y.align, a) == (ir.F16, 16, 0, ir.Var("a", ir.U8))


def test_a_store_rounds_once():
    (store,) = kernel_of("h[0] = a", "def k(h: f16[1], a: f64):").body
    assert store.value == ir.Op(ir.Opcode.CAST, (ir.Var("a", ir.F64),), ir.F16)


def test_tuples_are_unpacked_from_one_function_for_each_type():
    head = "def both(a: f32):\n    return sincos(a)\ndef k(x: f32[2]):"
    kernel = kernel_of("s, c = sincos(x[0])\nx[0], x[1] = both(s + c)", head)
    assert [(f.name, f.builtin) for f in walk.callees(kernel.body)] == [("sincos", True), ("both", False)]
    assert [var.name for var in kernel.body[0].targets] == ["s", "c"]


@pytest.mark.parametrize("name", ["\N{MICRO SIGN}", "gro\N{COMBINING DIAERESIS}ße"])
def test_an_entry_may_be_spelled_as_in_the_file(name):
    assert parse(f"def {name}(x: f32[1]): x[0] = 1\ndef last(y: f32[1]): y[0] = 2", name)[0].params[0].name == "x"


def test_entry():
    source = "def a(x: f32[1]): x[0] = 1\ndef b(x: f32[1]): x[0] = 2\ndef helper(v: f32): return v"
    assert kernel_names(source) == ["a", "b"]
    assert (parse(source)[0].name, parse(source, "a")[0].name) == ("b", "a")


CLEAN = 'def k(x: f32[N]):\n    """Doubles (all of) it."""\n    for i in range(N):\n        x[i] *= 2  # :-(\n'


@pytest.mark.parametrize(
    "saved",
    ["\ufeff" + CLEAN, CLEAN.replace("\n", "\r\n"), CLEAN.replace("\n", "\r"), CLEAN.replace("    ", "\t"), CLEAN[:-1]],
)
def test_files_as_people_save_them(saved):
    assert printer.kernel(parse(saved)[0]) == printer.kernel(parse(CLEAN)[0])


LIBRARY = """
@cold
def slow(a: i32):
    return quot(a, 4) * 10 + rem(a, 4)

def fast(a: f32):
    if rare(a < 0):
        return slow(to_int(i32, a))
    if WIDE:
        return undefined
    return i32(muladd(a, SCALE, 1))

def broken(a: f32):
    return undefined
"""


def test_library_is_lowered_lazily_with_its_extras():
    library = parse_library(LIBRARY, {"WIDE": False, "SCALE": 2.0})
    fast = library["fast"]
    assert list(library) == ["slow", "fast", "broken"]
    assert fast is library["fast"] and fast.builtin and not fast.cold and library["slow"].cold
    assert [branch.rare for branch in nodes(fast, ir.If)] == [True]
    assert (call(fast, 3.0), call(fast, -7.5)) == (7, -13)
