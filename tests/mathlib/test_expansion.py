import itertools

import pytest

from lanewise import ir
from lanewise.ir import Opcode, build, walk
from lanewise.mathlib import Features, expand

ARITHMETIC = "ADD SUB MUL DIV NEG ABS MIN MAX FLOOR CEIL ROUND SQRT MULADD QUOT REM"
MACHINE = ir.COMPARISONS | {
    Opcode[name] for name in f"{ARITHMETIC} AND OR XOR NOT SHL SHR ISNAN TO_INT BITCAST CAST".split()
}


def computing(*values):
    return tuple(ir.Assign(ir.Var(f"v{at}", value.type), value) for at, value in enumerate(values))


def operations(block):
    bodies = [block, *(function.body for function in walk.callees(block))]
    return [expr for body in bodies for expr in walk.expressions(body) if isinstance(expr, ir.Op)]


def everything():
    for type_ in ir.TYPES.values():
        x = ir.Var("x", type_)
        yield from (build.cast(x, target) for target in ir.TYPES.values())
        if type_.is_integer:
            yield from (build.op(Opcode[name], x, x) for name in ("FLOORDIV", "MOD", "POW", "SHL", "SHR"))
            yield build.op(Opcode.POPCOUNT, build.cast(x, ir.Type("u", type_.bits)))
        elif type_ in (ir.F32, ir.F64):
            binary = [Opcode[name] for name in ("FLOORDIV", "MOD", "FMOD", "POW", "ATAN2", "HYPOT", "COPYSIGN")]
            unary = [*sorted(ir.APPROXIMATE.difference(binary), key=str), Opcode.TRUNC, Opcode.SIGN]
            yield from (build.op(code, x) for code in unary)
            yield from (build.op(code, x, x) for code in binary)
            yield build.op(Opcode.FMA, x, x, x)


@pytest.mark.parametrize("modern", [False, True])
def test_only_machine_operations_are_left(modern):
    block = expand(computing(*everything()), Features(has_fma=modern, has_f16=modern))
    found = operations(block)
    assert {op.code for op in found} <= MACHINE | ({Opcode.FMA} if modern else set())
    for source, target in {(op.args[0].type, op.type) for op in found if op.code is Opcode.CAST}:
        assert not (source.is_float and target.is_integer)
        assert not (source.is_storage or target.is_storage) or (modern and {source, target} == {ir.F16, ir.F32})
    names = [function.name for function in walk.callees(block)]
    assert len(set(names)) == len(names)
    assert expand(block, Features(has_fma=modern, has_f16=modern)) == block


def test_index_arithmetic_is_left_alone():
    block = computing(build.add(build.mul(ir.Var("i", ir.I64), 4), 1))
    assert expand(block, Features())[0] is block[0]


def test_native_operations_are_left_to_the_target():
    x = ir.Var("x", ir.F32)
    block = computing(build.op(Opcode.EXP, x), build.op(Opcode.LOG, x))
    left = {op.code for op in operations(expand(block, Features(native=frozenset({Opcode.EXP}))))}
    assert left & ir.APPROXIMATE == {Opcode.EXP}


@pytest.mark.parametrize("divide", [build.floordiv, build.mod])
def test_nested_divisions_do_not_repeat_their_operand(divide):
    nested = ir.Var("i", ir.I64)
    for divisor in itertools.islice(itertools.cycle([3, 8]), 20):
        nested = divide(nested, divisor)
    assert len(operations(expand(computing(nested), Features()))) < 40
