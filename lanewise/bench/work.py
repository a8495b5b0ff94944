"""What a kernel must move and compute, read off its IR."""

from collections import Counter
from collections.abc import Mapping
from math import prod
from typing import NamedTuple

from lanewise import interpreter, ir, mathlib
from lanewise.ir import Opcode, build, walk

_FLOPS = {Opcode.FMA: 2, Opcode.MULADD: 2} | dict.fromkeys(
    (Opcode.ADD, Opcode.SUB, Opcode.MUL, Opcode.DIV, Opcode.SQRT, Opcode.MIN, Opcode.MAX), 1
)


class Work(NamedTuple):
    read: int  # bytes: each buffer that is read counts once, whole
    written: int
    flops: int | None  # those inside math functions included; None if the data decides how often a loop runs
    precision: ir.Type  # of most of them


class _DataDependent(Exception):
    pass


def estimate(kernel: ir.Kernel, values: Mapping[str, int | float]) -> Work:
    """`values` has the sizes, and any scalars that loop bounds use."""
    known: dict[ir.Var, ir.Expr] = {
        var: build.const(values[var.name], var.type) for var in (*kernel.sizes, *kernel.scalars) if var.name in values
    }
    written = walk.stored_in(kernel.body)
    read = {load.buffer.root for load in walk.expressions(kernel.body) if isinstance(load, ir.Load)} - written

    def size(buffers: set[ir.Buffer]) -> int:
        params = [buffer for buffer in kernel.buffers if buffer in buffers]
        return sum(buffer.dtype.itemsize * prod(_value(extent, known) for extent in buffer.shape) for buffer in params)

    try:
        flops = _count(mathlib.expand(kernel.body, mathlib.Features(has_fma=True, has_f16=True)), known)
    except _DataDependent:
        return Work(size(read), size(written), None, ir.F32)
    return Work(size(read), size(written), flops.total(), ir.F64 if flops[ir.F64] > flops[ir.F32] else ir.F32)


def _value(expr: ir.Expr, known: Mapping[ir.Var, ir.Expr]) -> int:
    expr = walk.substitute(expr, known)
    if any(isinstance(part, ir.Var | ir.Load) for part in walk.subexpressions(expr)):
        raise _DataDependent
    return int(interpreter.evaluate(expr, {}))


def _count(block: ir.Block, known: dict[ir.Var, ir.Expr]) -> Counter[ir.Type]:
    """A branch counts as its longer side, and a loop as its middle iteration times its length."""
    flops: Counter[ir.Type] = Counter()
    for stmt in block:
        for expr in walk.subexpressions(*walk.operands(stmt)):
            if isinstance(expr, ir.Op) and expr.type.is_float:
                flops[expr.type] += _FLOPS.get(expr.code, 0)
            elif isinstance(expr, ir.Call) and not expr.callee.cold:
                flops += _count(expr.callee.body, {})
        match stmt:
            case ir.Assign() if stmt.target.type.is_integer:
                try:
                    known[stmt.target] = build.const(_value(stmt.value, known), stmt.target.type)
                except _DataDependent:
                    known.pop(stmt.target, None)
            case ir.If():
                flops += _count(stmt.otherwise, known) | _count(() if stmt.rare else stmt.then, known)
            case ir.For():
                start = _value(stmt.start, known)
                trips = len(range(start, _value(stmt.stop, known), stmt.step))
                known[stmt.var] = build.const(start + trips // 2 * stmt.step)
                flops += Counter({type_: count * trips for type_, count in _count(stmt.body, known).items()})
            case ir.While() | ir.Break():
                raise _DataDependent
    return flops
