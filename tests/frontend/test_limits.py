"""Long input compiles to small, shallow IR; input past a limit is refused by name."""

import numpy as np
import pytest

from lanewise import ir
from lanewise.errors import CompileError
from lanewise.frontend import inference, parse
from lanewise.interpreter import interpret
from lanewise.ir import walk
from lanewise.limits import Limits

HEAD = "def k(x: i64[N], y: i64[1]):\n"
SUM = " + ".join(["x[0]"] * 1000)


def depth(expr):
    return 1 + max(map(depth, walk.operands(expr)), default=0)


def helpers(count, body):
    chain = "".join(f"def f{at + 1}(a: i64): return {body.format(f'f{at}(a)')}\n" for at in range(count))
    return f"def f0(a: i64): return a\n{chain}{HEAD}    y[0] = f{count}(1)"


def loops(count):
    return HEAD + "".join(f"{' ' * at} for i in range(1):\n" for at in range(count)) + " " * count + " y[0] = 1"


LONG = {
    "sum": (f"y[0] = {SUM}", 1000),
    "guarded sum": (f"y[0] = {SUM.replace('0', '5')} if N > 5 else 7", 7),
    "loop condition": (f"while y[0] * 300 < {SUM}: y[0] += 1", 4),
    "conjunction": ("y[0] = " + " and ".join(["x[0] > 0"] * 500 + ["N > 5"] + ["x[5] > 0"] * 500), 0),
    "disjunction": ("y[0] = " + " or ".join(["x[0] - 1"] * 1000 + ["8"]), 8),
    "comparison": ("y[0] = " + " <= ".join(["x[0]"] * 1000), 1),
    "maximum": (f"y[0] = max({'x[0], ' * 1000} 3)", 3),
    "squares": ("y[0] = " + "(" * 90 + "x[0]" + ") ** 2" * 90, 1),
    "calls": ("y[0] = " + "abs(" * 99 + "x[0]" + ")" * 99, 1),
    "brackets": ("y[0] = " + "x[0] + (" * 98 + "1" + ")" * 98, 99),
    "branches": ("if N < 0: pass\n" + "".join(f"    elif N > {500 - at}: y[0] = {at}\n" for at in range(501)), 500),
    "views": (
        "v = x\n" + "    v = collapse_shape(expand_shape(v, [[0, 1]], (N, -1)), [[0, 1]])\n" * 40 + "    y[0] = v[0]",
        1,
    ),
    "formulas": (
        "a0 = N\n" + "".join(f"    a{at + 1} = a{at} * a{at}\n" for at in range(80)) + "    y[0] = x[:a80][0]",
        1,
    ),
}


@pytest.mark.parametrize("name", LONG)
def test_long_input_compiles(name):
    body, wanted = LONG[name]
    kernel, _ = parse(f"{HEAD}    {body}\n")
    statements = list(walk.statements(kernel.body))
    assert max(depth(expr) for stmt in statements for expr in walk.operands(stmt)) <= 40
    assert len(walk.expressions(kernel.body)) < 5 * len(body)
    y = np.zeros(1, np.int64)
    assert interpret(kernel, {"x": np.ones(1, np.int64), "y": y, "N": 1}) == 0
    assert y[0] == wanted


def test_a_constant_with_many_names_is_folded_once():
    names = " = ".join(f"A{at}" for at in range(1000))
    kernel, _ = parse(f"{names} = {' + '.join('1' * 1000)}\n{HEAD}    y[0], y[0] = A0, A999")
    assert kernel.body[0].value is kernel.body[1].value


def test_deep_blocks_compile():
    assert sum(isinstance(stmt, ir.For) for stmt in walk.statements(parse(loops(98))[0].body)) == 98


REFUSED = {
    "bytes": ("#" + "é" * 140_000, "source-too-large", "262144 bytes"),
    "parentheses": (f"{HEAD}    y[0] = {'(' * 101}1{')' * 101}", "too-deep", "limit of 100"),
    "more parentheses": (f"{HEAD}    y[0] = {'(' * 50_000}1{')' * 50_000}", "too-deep", "limit of 100"),
    "signs": (f"{HEAD}    y[0] = {'-' * 150}1", "too-deep", "limit of 100"),
    "more signs": (f"{HEAD}    y[0] = {'-' * 100_000}1", "too-deep", "limit of 100"),
    "powers": (f"{HEAD}    y[0] = {'N ** ' * 150}1", "too-deep", "limit of 100"),
    "annotation": (f"def k(x: f32[{'-' * 500}N]): pass", "too-deep", "limit of 100"),
    "constant": (f"A = {'-' * 500}1", "too-deep", "limit of 100"),
    "blocks": (loops(120), "too-deep", "limit of 100"),
    "calls": (helpers(1500, "{0}"), "too-deep", "limit of 100"),
    "views": (HEAD + "    x = x[:]\n" * 101, "too-deep", "limit of 100"),
    "inlining": (helpers(60, "{0} + {0}"), "too-many-operations", "20000 operations"),
    "statements": (HEAD + "    y[0] += 1\n" * 10_001, "too-many-operations", "20000 operations"),
    "digits": (f"{HEAD}    y[0] = {'9' * 5000}", "literal-too-large", "64 bits"),
    "hexadecimal digits": (f"{HEAD}    y[0] = 0x{'f' * 50_000}", "literal-too-large", "64 bits"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_refused(name):
    source, code, message = REFUSED[name]
    with pytest.raises(CompileError) as error:
        parse(source)
    (found,) = error.value.diagnostics
    assert found.code == code
    assert message in found.message
    assert len(found.message) < 300


@pytest.mark.parametrize("limits", [Limits(source_bytes=20), Limits(nesting_depth=2), Limits(operations=3)])
def test_limits_are_settings(limits):
    parse(loops(3))
    with pytest.raises(CompileError, match="limit of"):
        parse(loops(3), None, limits)


def test_a_delay_line_is_typed_in_two_passes(monkeypatch):
    passes, scope = [], inference.Scope
    monkeypatch.setattr(inference, "Scope", lambda *args, **rest: passes.append(args) or scope(*args, **rest))
    start = " = ".join(f"a{at}" for at in range(301))
    shifts = "".join(f"        a{at} = a{at + 1}\n" for at in range(300))
    kernel, _ = parse(f"def k(x: f32[N]):\n    {start} = 0.0\n    for i in range(N):\n{shifts}        a300 = x[i]")
    assert kernel.body[0].target.type == ir.F32
    assert len(passes) == 2
