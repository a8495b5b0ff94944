"""A team of threads is an scf.parallel over its members, each of which calls one function for its share."""

from __future__ import annotations

from lanewise import ir
from lanewise.ir import build, walk
from lanewise_mlir.backend.interfaces import OpenFunction
from lanewise_mlir.backend.structure import JUMP, TEAM_STATUS, Structured


def fork(function: OpenFunction, team: ir.Parallel, inputs: list[ir.Var], share: Structured) -> None:
    """A team of one just calls the function, at no cost from OpenMP."""
    body = function.body
    memrefs = {buffer: memref for buffer in _buffers(team.body) if (memref := function.memory.find(buffer))}
    name = function.module.share(share, [team.thread, team.team, *inputs], memrefs)
    threads = function.values[team.team] = function.value(team.threads)
    zero, one = body.constant(build.ZERO), body.constant(build.ONE)
    if share.can_fail:
        slot = body.at_top("memref.alloca() : memref<i32>", "worst")
        body.do(f"memref.store {body.constant(build.const(0, ir.I32))}, {slot}[] : memref<i32>")

    def call(thread: ir.Expr) -> None:
        (status,) = function.call(name, [thread, team.team, *inputs, *memrefs.values()], [JUMP])
        if share.can_fail:
            body.value(f"memref.atomic_rmw maxs {status}, {slot}[] : (i32, memref<i32>) -> i32")

    body.do(f"scf.if {function.value(build.gt(team.team, 1))} {{")
    with function.region("} else {"):
        thread = function.values[team.thread] = body.name("thread")
        body.do(f"scf.parallel ({thread}) = ({zero}) to ({threads}) step ({one}) {{")
        with function.region():
            call(team.thread)
    with function.region():
        call(build.ZERO)
    if share.can_fail:
        function.values[TEAM_STATUS] = body.value(f"memref.load {slot}[] : memref<i32>", "status")


def _buffers(block: ir.Block) -> dict[ir.Buffer, None]:
    """Those that the block reaches or takes views of, each with its root."""
    reached = [part.buffer for part in walk.expressions(block) if isinstance(part, ir.Load | ir.Address)]
    for stmt in walk.statements(block):
        if isinstance(stmt, ir.Store):
            reached.append(stmt.buffer)
        elif isinstance(stmt, ir.Define) and stmt.buffer.origin:
            reached.append(stmt.buffer.origin.source)
    return dict.fromkeys(each for buffer in reached for each in (buffer.root, buffer))
