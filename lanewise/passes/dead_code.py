"""Removes the code whose result nothing uses."""

from lanewise.analysis.liveness import Liveness
from lanewise.ir import (
    Block,
    For,
    Var,
    walk,
)
from lanewise.program import Program


def run(program: Program) -> Program:
    return program.with_body(without_idle_loops(without_dead_assignments(program.kernel.body)))


def without_dead_assignments(block: Block, live_out: frozenset[Var] = frozenset()) -> Block:
    liveness = Liveness(block, live_out)

    def kept(inner: Block) -> Block:
        return tuple(walk.map_blocks(stmt, kept) for stmt in inner if not liveness.is_dead(stmt))

    return kept(block)


def without_idle_loops(block: Block) -> Block:
    stmts = (walk.map_blocks(stmt, without_idle_loops) for stmt in block)
    return tuple(stmt for stmt in stmts if not isinstance(stmt, For) or stmt.body)
