"""Floating-point sums: fusing their products, and keeping long ones accurate."""

import math
from dataclasses import replace

from lanewise import ir
from lanewise.analysis.normalize import exits
from lanewise.analysis.reductions import Reduction
from lanewise.gpu.context import Context
from lanewise.ir import Opcode, build, walk

_BLOCK = 64  # f32 terms that are added plainly; their sum is within 1e-6 of exact


def fused(context: Context, block: ir.Block, sums: frozenset[ir.Var] = frozenset()) -> ir.Block:
    """Turns `total += a * b` into one operation, where `total` is a reduction and the math mode allows it."""

    def fuse(stmt: ir.Stmt) -> ir.Stmt:
        inside = sums | {each.var for each in _sums(context, stmt)} if isinstance(stmt, ir.For) else sums
        if not (isinstance(stmt, ir.Assign) and stmt.target in sums):
            return walk.map_blocks(stmt, lambda inner: fused(context, inner, inside))
        match stmt.value:
            case ir.Op(Opcode.ADD, (total, ir.Op(Opcode.MUL, (a, b)))) if total == stmt.target:
                return replace(stmt, value=build.op(Opcode.FMA, a, b, total))
            case ir.Op(Opcode.ADD, (ir.Op(Opcode.MUL, (a, b)), total)) if total == stmt.target:
                return replace(stmt, value=build.op(Opcode.FMA, a, b, total))
            case ir.Op(Opcode.SUB, (total, ir.Op(Opcode.MUL, (a, b)))) if total == stmt.target:
                return replace(stmt, value=build.op(Opcode.FMA, build.op(Opcode.NEG, a), b, total))
        return stmt

    return tuple(map(fuse, block))


def _sums(context: Context, loop: ir.For) -> list[Reduction]:
    return (
        []
        if context.facts.strict
        else [each for each in context.reductions(loop) if each.rounds and each.kind == "sum"]
    )


def needs_care(reduction: Reduction) -> bool:
    return reduction.kind == "sum" and reduction.var.type == ir.F32


class CompensatedSum:
    """An f32 sum in two parts. Terms go into `running`; `settle` moves all of it that fits into a second variable.

    What rounding leaves over stays in `running`, so the error does not grow with the length. It needs no f64, which
    some devices lack and most are slow at.
    """

    def __init__(self, context: Context, running: ir.Var) -> None:
        self.running = running
        self._settled = context.var(f"{running.name.partition('.')[0]}_settled", running.type)
        self._next = context.var("next", running.type)

    def open(self) -> ir.Block:
        return (ir.Assign(self._settled, build.const(-0.0, self.running.type)),)

    def settle(self) -> ir.Block:
        return settled(self.running, self._settled, self._next)

    def close(self) -> ir.Block:
        return (ir.Assign(self.running, build.op(Opcode.ADD, self._settled, self.running)),)


def settled(running: ir.Var, total: ir.Var, scratch: ir.Var) -> ir.Block:
    """Moves what fits from `running` to `total`. An infinity or a NaN stays where it is."""
    is_finite = build.op(Opcode.LT, build.op(Opcode.ABS, scratch), build.const(math.inf, running.type))
    left_over = build.op(Opcode.SUB, running, build.op(Opcode.SUB, scratch, total))
    return (
        ir.Assign(scratch, build.op(Opcode.ADD, total, running)),
        ir.If(is_finite, (ir.Assign(running, left_over), ir.Assign(total, scratch))),
    )


def in_order(context: Context, block: ir.Block) -> ir.Block:
    """Code for one thread to run, with each long f32 sum compensated."""
    result: list[ir.Stmt] = []
    for stmt in block:
        stmt = walk.map_blocks(stmt, lambda inner: in_order(context, inner))
        result += compensated(context, stmt) if isinstance(stmt, ir.For) else (stmt,)
    return tuple(result)


def compensated(context: Context, loop: ir.For) -> ir.Block:
    sums = [CompensatedSum(context, each.var) for each in _sums(context, loop) if needs_care(each)]
    trips = build.integer_value(context.trips(loop))
    if not sums or (trips is not None and trips <= _BLOCK):
        return (loop,)
    opening, settling, closing = (
        [stmt for each in sums for stmt in part(each)]
        for part in (CompensatedSum.open, CompensatedSum.settle, CompensatedSum.close)
    )
    bounds = walk.subexpressions(loop.stop)
    steady = not any(isinstance(part, ir.Load) for part in bounds) and walk.assigned_in(loop.body).keys().isdisjoint(
        bounds
    )
    if exits(loop.body, ir.Break) or abs(loop.step) > 1 << 32:
        return (*opening, replace(loop, body=(*settling, *loop.body)), *closing)
    stop = loop.stop if steady else context.var("stop")
    if isinstance(stop, ir.Var) and not steady:
        opening.append(ir.Assign(stop, loop.stop))
    first, reach = context.var(f"{loop.var.name.partition('.')[0]}_block"), _BLOCK * loop.step
    nearer = build.minimum if loop.step > 0 else build.maximum
    inner = replace(loop, start=first, stop=build.add(first, nearer(build.sub(stop, first), reach)))
    return (*opening, ir.For(first, loop.start, stop, reach, (inner, *settling)), *closing)
