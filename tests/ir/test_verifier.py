"""One tiny kernel for each of the verifier's diagnostics."""

from dataclasses import replace
from functools import reduce

import pytest

from lanewise import ir
from lanewise.ir import BOOL, F16, F32, I32, I64, Assign, Const, For, If, Op, Opcode, Store, Var, build, vectors
from lanewise.ir.build import ONE, TRUE, ZERO, load
from lanewise.ir.verifier import InvalidIR, verify
from lanewise.status import Status

N, i, j, k = (Var(name, I64) for name in "Nijk")
a, t = Var("a", F32), Var("t", F32)
x, local = (build.dense_buffer(name, F32, [N]) for name in ("x", "local"))
row = replace(x, name="row", offset=k, origin=ir.Slice(x, (k,), (1,)))
wide = vectors.splat(a, 4)
maybe = build.lt(N, 4)


def kernel(*body, params=(a, x), sizes=(N,), results=0):
    return ir.Kernel("f", params, sizes, body, results=results)


def loop(var, *body, step=1, label=""):
    return For(var, ZERO, N, step, body, label)


def put(value, buffer=x, index=ZERO, **fields):
    return Store(buffer, (index,), value, **fields)


def helper(*body, results=(F32,)):
    return ir.Function("g", (a,), results, body)


def calling(*body):
    return put(ir.Call(helper(*body), (a,)))


def team(*body, threads=N, thread=j):
    return ir.Parallel(threads, thread, k, body)


def recursive():
    function = helper()
    object.__setattr__(function, "body", (ir.Return((ir.Call(function, (a,)),)),))
    return function


def define(**changes):
    return ir.Define(replace(local, **changes))


SAME, PAIR = helper(ir.Return((a,))), helper(ir.Return((a, a)), results=(F32, F32))
HALF = build.cast(a, F16)

FAULTS = {
    "there is no ADD from (f32, i64) to f32 [type]": [put(Op(Opcode.ADD, (a, N), F32))],
    "there is no ADD from (f32) to f32 [type]": [put(Op(Opcode.ADD, (a,), F32))],
    "there is no LT from (f32, f32) to f32 [type]": [put(Op(Opcode.LT, (a, a), F32))],
    "there is no DIV from (i64, i64) to i64 [type]": [Assign(k, build.op(Opcode.DIV, N, N))],
    "there is no NEG from (f16) to f16 [type]": [put(build.op(Opcode.NEG, HALF))],
    "there is no BITCAST from (i64) to f32 [type]": [put(Op(Opcode.BITCAST, (N,), F32))],
    "a select of f32 cannot have a condition of i64 [type]": [put(ir.Select(N, a, a, F32))],
    "each side of the select must be f32, not i64 [type]": [put(ir.Select(maybe, a, N, F32))],
    "`x` holds f32, not i64 [type]": [put(N)],
    "`x` holds f32, not i32 [type]": [Assign(k, build.cast(ir.Load(x, (ZERO,), I32), I64))],
    "a subscript must be i64, not f32 [type]": [put(a, index=a)],
    "an address must be (i64), not (f32) [type]": [put(ir.Address(x, F32))],
    "the value of `t` must be f32, not i64 [type]": [Assign(t, N)],
    "a condition must be bool, not i64 [type]": [If(N, ())],
    "a loop's bound must be i64, not f32 [type]": [For(i, ZERO, a, 1, ())],
    "a loop's variable must be (i64), not (f32) [type]": [loop(t)],
    "the arguments of `g` must be (f32), not (i64) [type]": [put(ir.Call(SAME, (N,)))],
    "`g` has 2 results, so it stands only in an Unpack [type]": [put(ir.Call(PAIR, (a,)))],
    "the targets of `g` must be (f32, f32), not (f32) [type]": [ir.Unpack((t,), ir.Call(PAIR, (a,)))],
    "the results must be (f32), not (i64) [type]": [calling(ir.Return((ONE,)))],
    "`k` has the unknown type i7 [type]": [put(Var("k", ir.Type("i", 7)))],
    "the buffer `local` cannot hold f32x4 [type]": [define(dtype=wide.type)],
    "each part of a layout must be i64, not f32 [type]": [define(shape=(a,))],
    "the elements of the view `local` must be (f32), not (i32) [type]": [define(dtype=I32, origin=row.origin)],
    "f32 does not hold 0.1 [constant]": [put(Const(0.1, F32))],
    "i32 does not hold 2147483648 [constant]": [put(Const(1 << 31, I32))],
    "`t` is f32 in one place and i64 in another [variable-type]": [Assign(t, a), Assign(Var("t", I64), N)],
    "`t` is read before it is set [unset]": [put(t), Assign(t, a)],
    "`t.2` is read before it is set [unset]": [If(maybe, (Assign(t2 := Var("t.2", F32), a),), (put(t2),))],
    "`k` is read before it is set [unset]": [loop(i, Assign(k, build.add(k, i)))],
    "`j` is read before it is set [unset]": [loop(i, If(maybe, (put(a, index=j),)))],
    "`i` is a loop's variable, and is also set elsewhere [loop-variable]": [loop(i), loop(i)],
    "`j` is a loop's variable, and is also set elsewhere [loop-variable]": [loop(j, Assign(j, N))],
    "`i` is a loop's variable, and is also used before the loop [loop-variable]": [Assign(i, N), loop(i)],
    "`i` is read outside its loop [loop-variable]": [loop(i), put(a, index=i)],
    "the loop over `i` has the step 0 [step]": [loop(i, step=0)],
    "two loops have the label `i` [label]": [loop(i, label="i"), loop(j, label="i")],
    "the parameter `a` is assigned [parameter]": [Assign(a, a)],
    "the parameter `N` is assigned [parameter]": [loop(N)],
    "`x` has rank 1, not 2 [rank]": [put(load(x, N, N))],
    "`local` has rank 1, and strides for rank 0 [rank]": [define(strides=())],
    "the axes of the view `local` do not fit those of `x` [rank]": [define(origin=ir.Transpose(x, (1, 0)))],
    "the buffer `local` is not in scope [scope]": [If(maybe, (ir.Define(local),)), put(a, local)],
    "the buffer `x` is defined again while it is in scope [scope]": [ir.Define(x)],
    "the layout of `local` holds a load [layout]": [define(shape=(build.cast(load(x, ZERO), I64),))],
    "`k` is set while `row`, whose layout reads it, is in use [layout]": [
        *(Assign(k, ZERO), ir.Define(row)),
        loop(i, put(a, row), Assign(k, i)),
    ],
    "`break` is outside a loop [jump]": [ir.Break()],
    "`continue` is outside a loop [jump]": [loop(i, calling(ir.Continue()))],
    "`return` is outside a helper [return]": [ir.Return(())],
    "a path reaches the helper's end with no `return` [return]": [calling(If(build.lt(a, a), (ir.Return((a,)),)))],
    "a helper is pure, and cannot hold an access to memory [pure]": [calling(put(a))],
    "a helper is pure, and cannot hold a buffer [pure]": [calling(define())],
    "a helper is pure, and cannot hold a check [pure]": [calling(ir.Check(TRUE, Status.BAD_INDEX))],
    "`g` calls itself [recursion]": [put(ir.Call(recursive(), (a,)))],
    "a Var is not a statement [node]": [a],
    "a float is not an expression [node]": [put(1.0)],
    "expressions or blocks are nested too deeply [depth]": [put(reduce(build.add, [a] * 50_000))],
}

ONLY_LOWERED = {
    "SPLAT": put(wide),
    "the type f32x4": put(Const(0.0, wide.type)),
    "a Shuffle": put(ir.Shuffle(a, a, (0,), F32)),
    "the intrinsic `barrier`": ir.Effect("barrier"),
    "an access with an offset": put(a, offset=ONE),
    "an access with a mask": put(a, mask=TRUE),
    "a streaming store": put(a, streaming=True),
    "a Parallel": team(),
    "a Region": ir.Region(1, ()),
}

LOWERED_FAULTS = {
    "the mask must be boolx4, not bool [type]": put(wide, mask=TRUE),
    "an access of f32x4 cannot have an offset of i64x8 [type]": put(wide, offset=vectors.ramp(8)),
    "there is no ADD from (f32x4, f32) to f32x4 [type]": put(build.add(wide, a)),
    "a shuffle's second vector must be f32x4, not f32 [type]": put(ir.Shuffle(wide, a, (0,), F32)),
    "the shuffle must be (f32), not (f32x4) [type]": put(ir.Shuffle(wide, wide, (0,), wide.type)),
    "a shuffle of two f32x4 picks a lane that they lack [type]": put(ir.Shuffle(wide, wide, (8,), F32)),
    "the number of threads must be i64, not f32 [type]": team(threads=a),
    "a thread's number and its team's size must be (i64, i64), not (f32, i64) [type]": team(thread=t),
    "`t` is read before it is set [unset]": ir.Region(1, (team(Assign(t, a)), put(t))),
    "`break` is outside a loop [jump]": loop(i, team(ir.Break())),
    "a helper is pure, and cannot hold an effect [pure]": calling(ir.Effect("barrier")),
    "a helper is pure, and cannot hold a Parallel [pure]": calling(team()),
}

SIGNATURE_FAULTS = {
    "two parameters are named `x` [parameter]": {"params": (x, Var("x", BOOL))},
    "the parameter `row` is a view [parameter]": {"params": (k, x, row)},
    "3 of 2 parameters cannot be results [parameter]": {"results": 3},
    "the size `t` must be i64, not f32 [type]": {"sizes": (N, t)},
}

VALID = {
    "set on one side": [If(maybe, (Assign(t, a),)), put(t)],
    "set by an earlier iteration": [loop(i, If(build.gt(i, 0), (put(t),)), Assign(t, a))],
    "set by an iteration that went on": [loop(i, If(build.gt(i, 0), (), (ir.Continue(),)), put(t), Assign(t, a))],
    "set after a view's last use": [Assign(k, ZERO), loop(i, ir.Define(row), put(a, row), Assign(k, i))],
    "a helper sets its parameter": [calling(Assign(a, a), ir.While(TRUE, (ir.Return((a,)),)))],
}


def fault_of(whole, **mode):
    try:
        verify(whole, **mode)
    except InvalidIR as fault:
        return f"{fault.message} [{fault.rule}]"
    return None


@pytest.mark.parametrize("message", FAULTS)
def test_a_fault(message):
    assert fault_of(kernel(*FAULTS[message])) == message


@pytest.mark.parametrize("message", SIGNATURE_FAULTS)
def test_a_fault_in_the_signature(message):
    assert fault_of(kernel(**SIGNATURE_FAULTS[message])) == message


@pytest.mark.parametrize("message", LOWERED_FAULTS)
def test_a_fault_in_lowered_ir(message):
    assert fault_of(kernel(LOWERED_FAULTS[message]), lowered=True) == message


@pytest.mark.parametrize("what", ONLY_LOWERED)
def test_a_lowered_node_needs_the_mode(what):
    assert fault_of(kernel(ONLY_LOWERED[what])) == f"{what} belongs only in lowered IR [lowered]"
    assert fault_of(kernel(ONLY_LOWERED[what]), lowered=True) is None


def test_lowered_loops_share_and_assign_their_variables():
    body = loop(i, label="i"), loop(i, Assign(i, N), label="i"), put(a, index=i)
    assert fault_of(kernel(*body), lowered=True) is None


@pytest.mark.parametrize("name", VALID)
def test_what_only_looks_wrong(name):
    assert fault_of(kernel(*VALID[name])) is None


def test_a_fault_has_its_function_and_place():
    with pytest.raises(InvalidIR) as fault:
        verify(kernel(calling(ir.Break(ir.Loc(3, 5)))))
    assert str(fault.value) == "in g at 3:5: `break` is outside a loop [jump]"
