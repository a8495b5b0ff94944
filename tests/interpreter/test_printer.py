import random

import pytest
from support.agree import parsed

from lanewise import ir
from lanewise.interpreter import evaluate
from lanewise.ir import Opcode, build, printer

N, M = ir.Var("N", ir.I64), ir.Var("M", ir.I64)


def random_size(rng, depth):
    if not depth:
        return rng.choice([N, M, build.const(rng.randrange(-3, 9))])
    a, b = random_size(rng, depth - 1), random_size(rng, rng.randrange(depth))
    match rng.randrange(5):
        case 0:
            divisions = [Opcode.FLOORDIV, Opcode.MOD, Opcode.QUOT, Opcode.REM]
            return build.op(rng.choice(divisions), a, rng.choice([build.const(3), build.const(-2), build.add(N, 1)]))
        case 1:
            return build.select(random_condition(rng, depth - 1), a, b)
        case 2:
            return build.op(rng.choice([Opcode.NEG, Opcode.ABS, Opcode.NOT]), a)
    return build.op(Opcode[rng.choice(["ADD", "SUB", "MUL", "MIN", "MAX", "AND", "OR", "XOR"])], a, b)


def random_condition(rng, depth):
    if depth and rng.randrange(2):
        a, b = random_condition(rng, depth - 1), random_condition(rng, depth - 1)
        joined = [build.op(code, a, b) for code in (Opcode.AND, Opcode.OR, Opcode.XOR, Opcode.EQ)]
        return rng.choice([*joined, build.negation(a), build.select(a, b, build.FALSE), build.select(a, build.TRUE, b)])
    return build.op(rng.choice([Opcode.LT, Opcode.EQ, Opcode.GE]), random_size(rng, depth), random_size(rng, 0))


def test_expressions_of_sizes_are_python():
    rng = random.Random(0)
    for _ in range(400):
        expr, sizes = random_size(rng, 4), {"N": rng.randrange(9), "M": rng.randrange(9)}
        assert eval(printer.expression(expr), dict(sizes)) == evaluate(expr, sizes), printer.expression(expr)


@pytest.mark.parametrize(
    "text",
    ["a - b - a", "a - (b - a)", "(a + b) * a", "-a ** b", "(-a) ** b", "a ** -b", "(a ** b) ** a", "a << b + a"],
)
def test_parentheses_are_minimal(text):
    store = parsed(f"def k(a: i32, b: i32, x: i32[1]):\n    x[0] = {text}\n").body[-1]
    assert printer.expression(store.value) == text


def test_a_kernel_reads_like_its_source():
    body = """
    for i in range(1, N, 2):
        if x[i] > 0.5:
            continue
        elif isnan(x[i]):
            break
        else:
            x[i] = twice(x[i])
"""
    helper, parameter = "    return v + v\n\n", "x: f32[N].strides(2).align(16)"
    printed = printer.kernel(parsed(f"def twice(v: f32):\n{helper}def k({parameter}):{body}"))
    assert printed == f"def twice(v: f32) -> f32:\n{helper}def k({parameter}, N: i64):{body}"


def test_lowered_nodes():
    wide, scratch = ir.F32.widened(2), build.dense_buffer("t", ir.F32, [N])
    loaded = ir.Load(scratch, (M,), wide, mask=ir.Var("live", ir.BOOL.widened(2)))
    store = ir.Store(scratch, (M,), ir.Shuffle(loaded, ir.Const(0.0, wide), (1, 2), wide), offset=N, streaming=True)
    team = ir.Parallel(ir.Intrinsic("threads", (), ir.I64), M, N, (ir.Region(3, (store,)), ir.Effect("barrier")))
    assert printer.block((ir.Define(scratch, zeroed=False), team)).splitlines() == [
        "t = empty(f32, N)",
        "with parallel(threads()) as (M, N):",
        "    with region(3):",
        "        store(t[M], shuffle(load(f32x2, t[M], mask=live), f32x2(0.0), [1, 2]), offset=N, streaming=True)",
        "    barrier()",
    ]
