"""Removes the code whose result nothing uses."""

from lanewise.analysis.liveness import without_dead_assignments
from lanewise.ir import (
    Block,
    For,
    walk,
)
from lanewise.program import Program


def run(program: Program) -> Program:
    return program.with_body(without_idle_loops(without_dead_assignments(program.kernel.body)))


def without_idle_loops(block: Block) -> Block:
    stmts = (walk.map_blocks(stmt, without_idle_loops) for stmt in block)
    return tuple(stmt for stmt in stmts if not isinstance(stmt, For) or stmt.body)
