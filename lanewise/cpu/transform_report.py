"""The decisions about reshaped loops: fusion, interchange, tiles, unrolling, shuffles, hoisting, streaming."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from lanewise.analysis.facts import source_name
from lanewise.analysis.nests import enclosing
from lanewise.cpu.peephole.hoist import hoisted_from
from lanewise.cpu.plan import Lanes, Plan
from lanewise.decisions import Decision
from lanewise.ir import Block, For, Region, Var, build, printer, walk
from lanewise.program import Program

if TYPE_CHECKING:
    from lanewise.cpu.report import Evidence


def transform_decisions(
    program: Program, plan: Plan, vectorized: Mapping[Var, Decision], evidence: "Evidence", lowered: Block = ()
) -> Iterator[Decision]:
    hoisted = hoisted_from(lowered)
    regions = {stmt.tag for stmt in walk.statements(lowered) if isinstance(stmt, Region)}
    loops = {stmt.var: stmt for stmt in walk.statements(program.source.body) if isinstance(stmt, For)}

    def applied(var: Var, kind: str, code: str, reason: str, **details: Any) -> Decision:
        loop = loops[var]
        id_ = f"{program.source.name}/{loop.label}:{kind}"
        return Decision(id_, kind, "applied", source_name(var), loop.loc.line, code, reason, details=details)

    def seen_in(var: Var, decision: Decision) -> Decision:
        """A transform of a vector loop is borne out by that loop's instructions."""
        return decision.confirmed_by(vectorized[var].evidence, "vector instruction")

    for var, host in program.fused.items():
        reason = f"It is merged into the loop on line {loops[host].loc.line}, which has its range and shares a buffer"
        yield applied(var, "fuse", "shared-buffer", reason, into=loops[host].label)
    for var, outer in _sunk(program).items():
        reason = (
            f"It now runs inside the loop over `{source_name(outer)}`, so that each element accumulates in a register"
        )
        yield applied(var, "interchange", "accumulate-inside", reason, inside=source_name(outer))
    for var, tiles in plan.tiles.items():
        shape: dict[str, Any] = {
            "rows": tiles.rows,
            "columns": tiles.columns,
            "depth": tiles.depth,
            "panel": tiles.panel,
        }
        if tiles.thin != build.FALSE:
            shape["guard"] = printer.expression(build.negation(tiles.thin))
        reason = f"The nest is a matrix product: packed, and summed in register tiles of {tiles.rows} x {tiles.columns}"
        yield seen_in(tiles.contraction.columns.var, applied(var, "tile", "contraction", reason, **shape))
    for var, factor in ((var, factor) for var, factor in plan.jams.items() if var in loops):
        inner = next(
            s.var
            for s in walk.statements(program.facts.memory(var).loop.body)
            if isinstance(s, For) and s.var in plan.lanes
        )
        reason = (
            f"{factor} iterations run together and share the vectors that the loop over `{source_name(inner)}` loads"
        )
        yield seen_in(inner, applied(var, "unroll-and-jam", "shared-loads", reason, factor=factor))
    for var in (var for var in loops if var in plan.unrolled):
        yield applied(var, "unroll", "short-loop", "It is short and of known length, so it is written out in full")
    for var, lanes in plan.lanes.items():
        if var not in loops:
            continue
        if strips := lanes.strips:
            inner_name = source_name(strips.inner)
            reason = f"It moves inside blocks of {strips.rows} iterations of `{inner_name}`, to read along rows"
            yield seen_in(
                var, applied(var, "interchange", "along-rows", reason, rows=strips.rows, columns=strips.columns)
            )
        if lanes.transposing:
            across = source_name(lanes.transposing.across)
            reason = f"Tiles of {lanes.width} x {lanes.width} with `{across}` are transposed in registers"
            yield seen_in(var, applied(var, "tile", "transpose", reason, rows=lanes.width, columns=lanes.width))
        if lanes.shuffled:
            reason = f"{lanes.shuffled[0]} has a small stride, so whole vectors are read and shuffled"
            yield seen_in(var, applied(var, "shuffle", "small-stride", reason, accesses=list(lanes.shuffled)))
        if lanes.stencil_tag and lanes.stencil_tag in regions:
            reason = "A vector that lies between two others is shuffled out of them, and not loaded"
            decision = applied(var, "shuffle", "neighbours", reason)
            yield decision.confirmed_by(evidence.vector(lanes.stencil_tag), "shuffle")
        if loops[var].loc in hoisted:
            yield applied(var, "hoist", "invariant", "Arithmetic that no iteration changes is done once, ahead of it")
        if lanes.streaming:
            yield from _streaming(applied(var, "streaming-store", "beyond-cache", ""), lanes, evidence)


def _streaming(template: Decision, lanes: Lanes, evidence: "Evidence") -> Iterator[Decision]:
    assert lanes.streaming
    guard = f"{printer.expression(lanes.streaming.traffic)} > {lanes.streaming.threshold}"
    for buffer in lanes.streaming.buffers:
        decision = replace(
            template,
            id=template.id.replace(":streaming-store", f"/{buffer.name}:streaming-store"),
            subject=buffer.name,
            reason=f"`{buffer.name}` is only written, so its stores bypass the cache when the buffers do not fit in it",
            details={"guard": guard},
        )
        yield decision.confirmed_by(evidence.streaming(lanes.tag), "streaming store")


def _sunk(program: Program) -> dict[Var, Var]:
    """The loops that the analysis moved inward, each with a loop that used to be inside it."""
    before, after, hosts = enclosing(program.source.body), enclosing(program.kernel.body), program.fused
    return {
        outer.var: var
        for var, outers in before.items()
        for outer in outers
        if any(loop.var == hosts.get(var, var) for loop in after.get(hosts.get(outer.var, outer.var), ()))
    }
