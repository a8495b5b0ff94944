"""Writes out the loops that clear local buffers, so that a schedule can spread them like any other.

t = zeros(f32, R, C)      ->      t = empty(f32, R, C)
                                  for at in range(R * C): flat_t[at] = 0
"""

from dataclasses import replace

from lanewise import ir
from lanewise.ir import build, walk
from lanewise.ir.builder import Code
from lanewise.program import Program


def run(program: Program) -> Program:
    code = Code("z")

    def filled(block: ir.Block) -> ir.Block:
        result: list[ir.Stmt] = []
        for stmt in block:
            if isinstance(stmt, ir.Define) and stmt.zeroed and not stmt.buffer.origin:
                result += replace(stmt, zeroed=False), *_fill(stmt.buffer, code.fresh("at"))
            else:
                result.append(walk.map_blocks(stmt, filled))
        return tuple(result)

    return program.with_body(filled(program.kernel.body))


def _fill(buffer: ir.Buffer, at: ir.Var) -> ir.Block:
    count = build.product(buffer.shape)
    whole = ir.Collapse(buffer, (tuple(range(len(buffer.shape))),))
    flat = ir.Buffer(buffer.name, buffer.dtype, (count,), (build.ONE,), build.ZERO, origin=whole)
    store = ir.Store(flat, (at,), build.const(0, buffer.dtype))
    return ir.Define(flat), ir.For(at, build.ZERO, count, 1, (store,), loc=buffer.loc)
