"""The decisions of a plan, each checked against the code that was really emitted."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Protocol

from lanewise.analysis.facts import Blocker, explain, source_name
from lanewise.cpu.plan import Lanes, Plan
from lanewise.cpu.transform_report import transform_decisions
from lanewise.decisions import Decision
from lanewise.ir import Block, Call, For, Function, Kernel, Region, Type, Unpack, Var, While, printer, walk
from lanewise.options import Options
from lanewise.program import Program

_SLOWEST_FIRST = ("gathered", "strided", "reversed", "contiguous")


class Evidence(Protocol):
    """Finds instructions of one `Region` in the emitted code."""

    def vector(self, tag: int) -> tuple[str, ...]: ...

    def team(self, tag: int) -> tuple[str, ...]: ...

    def streaming(self, tag: int) -> tuple[str, ...]: ...


def report(program: Program, plan: Plan, lowered: Kernel, evidence: Evidence, options: Options) -> tuple[Decision, ...]:
    reporter = _Reporter(program, plan, evidence, options)
    found = [*reporter.loops(), *reporter.reductions(), *reporter.struct_returns(lowered)]
    found += transform_decisions(program, plan, reporter.vectorized, evidence, lowered.body)
    seen: Counter[str] = Counter()
    unique = []
    for decision in sorted(found, key=lambda each: each.line):
        seen[decision.id] += 1
        path, _, kind = decision.id.rpartition(":")
        unique.append(replace(decision, id=f"{path}#{seen[decision.id]}:{kind}") if seen[decision.id] > 1 else decision)
    return tuple(unique)


def _sentence(text: str) -> str:
    return text if text.startswith("`") or "[" in text.split()[0] else text[0].upper() + text[1:]


def _outermost(block: Block) -> Iterator[For | While]:
    for stmt in block:
        if isinstance(stmt, For | While):
            yield stmt
        else:
            yield from (loop for inner in walk.blocks(stmt) for loop in _outermost(inner))


class _Reporter:
    def __init__(self, program: Program, plan: Plan, evidence: Evidence, options: Options) -> None:
        self.program, self.plan, self.evidence, self.options = program, plan, evidence, options
        self.name = program.source.name
        self.kept = {stmt.var: stmt for stmt in walk.statements(program.kernel.body) if isinstance(stmt, For)}
        over_rows = [lanes.strips.threads for lanes in plan.lanes.values() if lanes.strips and lanes.strips.threads]
        self.teams = {var: threads for threads in (*plan.threads.values(), *over_rows) for var in threads.loops}
        self.vectorized: dict[Var, Decision] = {}

    def _host(self, var: Var) -> Var:
        while var in self.program.fused:
            var = self.program.fused[var]
        return var

    def _missed(self, loop: For | While, kind: str, blocker: Blocker, owner: str | None = None) -> Decision:
        id_, subject = f"{owner or self.name}/{loop.label}:{kind}", _subject(loop)
        return Decision(
            id_, kind, "missed", subject, loop.loc.line, blocker.code, _sentence(blocker.reason), blocker.fix
        )

    def _applied(self, loop: For, kind: str, code: str, reason: str, details: dict[str, Any]) -> Decision:
        id_ = f"{self.name}/{loop.label}:{kind}"
        return Decision(id_, kind, "applied", _subject(loop), loop.loc.line, code, _sentence(reason), details=details)

    def loops(self) -> Iterator[Decision]:
        source = self.program.source
        outermost = {id(loop) for loop in _outermost(source.body)}
        for loop in walk.statements(source.body):
            if isinstance(loop, While):
                inside = self._while_blocker(loop)
                yield self._missed(loop, "vectorize", inside)
                if id(loop) in outermost:
                    yield self._missed(loop, "parallelize", inside)
            elif isinstance(loop, For):
                yield self.vectorized.setdefault(loop.var, self._vectorize(loop))
                host = self._host(loop.var)
                if id(loop) in outermost or host in self.teams or host in self.plan.no_threads:
                    yield self._parallelize(loop)
        for helper in {f.name: f for f in walk.callees(source.body) if not f.builtin}.values():
            for loop in walk.statements(helper.body):
                if isinstance(loop, For | While):
                    reason = f"it is inside the helper `{helper.name}`, and lanes go to the loops of the kernel"
                    yield self._missed(loop, "vectorize", Blocker("in-helper", reason), f"{self.name}/{helper.name}()")

    def _while_blocker(self, loop: While) -> Blocker:
        for var, outer in self.kept.items():
            if var in self.plan.lanes and any(s.loc == loop.loc for s in walk.statements(outer.body)):
                return Blocker(
                    "lanes-elsewhere", f"the loop over `{_subject(outer)}` on line {outer.loc.line} takes the lanes"
                )
        fix = "Write it as `for ... in range(...)` if the count is known before it starts"
        return Blocker("while-loop", "a `while` loop finds out only by running how many iterations it has", fix)

    def _vectorize(self, loop: For) -> Decision:
        host = self._host(loop.var)
        lanes = self.plan.lanes.get(host)
        if lanes is None:
            return self._missed(loop, "vectorize", self.plan.no_lanes.get(host, _UNREACHABLE))
        code, reason = self._how(self.kept[host], lanes)
        tail = "scalar" if lanes.transposing else "masked" if lanes.patterns else "padded"
        details = {"width": lanes.width, "interleave": lanes.interleave, "tail": tail, "accesses": lanes.patterns}
        if nearest := self.program.facts[host].nearest:
            reason += f"; no more than {nearest.distance}, since {explain(nearest).reason}"
        decision = self._applied(loop, "vectorize", code, reason, details)
        return decision.confirmed_by(self.evidence.vector(lanes.tag), "vector instruction")

    def _how(self, loop: For, lanes: Lanes) -> tuple[str, str]:
        together = f"{lanes.width} iterations run at a time"
        if lanes.transposing:
            text = lanes.transposing.loads[0].loc.text
            return "transposed", f"{together}: {text} is read along its rows and transposed in registers"
        if any(tiles.contraction.columns.var == loop.var for tiles in self.plan.tiles.values()):
            return "register-tile", f"{together}, as the columns of a matrix product's register tile"
        for pattern in _SLOWEST_FIRST:
            if texts := [text for text, found in lanes.patterns.items() if found == pattern]:
                named = ", ".join(texts[:3]) + (" and others" if len(texts) > 3 else "")
                return pattern, f"{together}; {named} {'is' if len(texts) == 1 else 'are'} {pattern}"
        return "contiguous", f"{together}; no address depends on `{_subject(loop)}`"

    def _parallelize(self, loop: For) -> Decision:
        host = self._host(loop.var)
        threads = self.teams.get(host)
        if threads is None:
            return self._missed(loop, "parallelize", self._no_threads(host))
        combined = [source_name(reduction.var) for reduction in self.program.facts[host].reductions]
        reason = f"each thread keeps its own `{combined[0]}`" if combined else "its iterations are independent"
        schedule = "static" if threads.rounds == 1 else "cyclic"
        details = {"schedule": schedule, "work": printer.expression(threads.work), "min_work": 2 * threads.threshold}
        reason += f", so threads share them once the work reaches {details['min_work']} cycles"
        decision = self._applied(loop, "parallelize", "reduction" if combined else "independent", reason, details)
        return decision.confirmed_by(self.evidence.team(threads.tag), "start of a thread team")

    def _no_threads(self, var: Var) -> Blocker:
        if var in self.plan.no_threads or var not in self.kept:
            return self.plan.no_threads.get(var, _UNREACHABLE)
        # The loop was outermost in the source, and has been moved inward.
        outer = next(
            loop for loop in self.kept.values() if any(s is self.kept[var] for s in walk.statements(loop.body))
        )
        if outer.var in self.plan.threads:
            return Blocker(
                "threads-elsewhere", f"threads share the loop over `{_subject(outer)}`, which now runs outside it"
            )
        return self.plan.no_threads[outer.var]

    def reductions(self) -> Iterator[Decision]:
        """One for each accumulator, at the outermost loop that carries it."""
        seen: set[int] = set()
        for loop in self.kept.values():
            for reduction in self.program.facts[loop.var].reductions if loop.label else ():
                if id(reduction.updates[0]) in seen:
                    continue
                seen.add(id(reduction.updates[0]))
                inner = (s.var for s in walk.statements([loop]) if isinstance(s, For))
                carriers = [v for v in inner if any(r.var == reduction.var for r in self.program.facts[v].reductions)]
                yield self._reduction(loop, reduction.var, reduction.kind, reduction.updates[0].loc.line, carriers)

    def _reduction(self, loop: For, var: Var, kind: str, line: int, carriers: list[Var]) -> Decision:
        name = source_name(var)
        lanes = next((self.plan.lanes[v] for v in carriers if self._is_confirmed(v)), None)
        threaded = any(v in self.teams for v in carriers)
        count = lanes.packed.get(var, lanes.count) if lanes else 1
        details: dict[str, Any] = {"operation": kind, "lanes": count, "threads": threaded}
        if threaded:
            # A whole row of partials for each thread could overflow the stack.
            in_rows = not any(v in threads.loops for threads in self.plan.threads.values() for v in carriers)
            details["storage"] = "heap" if in_rows or self.options.cxx_compiler == "msvc" else "vla"
        id_ = f"{self.name}/{loop.label}/{name}:reduction"
        places = [*([f"each of {count} lanes"] if lanes else []), *(["each thread"] if threaded else [])]
        if places:
            where = " and ".join(places)
            reason = f"`{name}` is a reduction ({kind}) over `{_subject(loop)}`, with a partial result in {where}"
            return Decision(id_, "reduction", "applied", name, line, kind, reason, details=details)
        blocker = self.plan.no_lanes.get(carriers[-1], _UNREACHABLE)
        reason = f"`{name}` is a reduction ({kind}) that is not split: {blocker.reason}"
        return Decision(id_, "reduction", "missed", name, line, blocker.code, reason, blocker.fix, details)

    def _is_confirmed(self, var: Var) -> bool:
        return var in self.vectorized and self.vectorized[var].outcome == "applied"

    def struct_returns(self, lowered: Kernel) -> Iterator[Decision]:
        calls = _tuple_calls(self.program.source)
        widened: dict[str, tuple[Function, int]] = {}
        for region in walk.statements(lowered.body if calls else ()):
            if isinstance(region, Region) and not any(
                isinstance(stmt, Region) for stmt in walk.statements(region.body)
            ):
                for twin in walk.callees(region.body):
                    known = widened.get(twin.name)
                    if twin.results[0].lanes > 1 and (not known or twin.results[0].lanes < known[0].results[0].lanes):
                        widened[twin.name] = twin, region.tag
        for name, call in calls.items():
            id_, line = f"{self.name}/{name}:struct-return", call.loc.line
            if name not in widened:
                reason = f"No vectorized loop calls `{name}` with arguments that differ between lanes"
                yield Decision(id_, "struct-return", "missed", name, line, "scalar-call", reason)
                continue
            twin, tag = widened[name]
            type_ = "{" + ", ".join(map(_spelled, twin.results)) + "}"
            code = "equal-members" if len(set(twin.results)) == 1 else "mixed-members"
            reason = f"`{name}` is called once for all lanes and returns a struct of vectors"
            decision = Decision(id_, "struct-return", "applied", name, line, code, reason, details={"type": type_})
            yield decision.confirmed_by(self.evidence.vector(tag), "vector instruction")


_UNREACHABLE = Blocker("unreachable", "the loop never runs, or does nothing")


def _subject(loop: For | While) -> str:
    return loop.label.rpartition("/")[2].partition("#")[0]


def _tuple_calls(kernel: Kernel) -> dict[str, Call]:
    """The first call of each function that returns a tuple."""
    bodies = [kernel.body, *(helper.body for helper in walk.callees(kernel.body) if not helper.builtin)]
    calls = [stmt.call for body in bodies for stmt in walk.statements(body) if isinstance(stmt, Unpack)]
    return {call.callee.name: call for call in reversed(calls) if len(call.callee.results) > 1}


def _spelled(type_: Type) -> str:
    element = {"f32": "float", "f64": "double", "bool": "i1"}.get(str(type_.element), f"i{type_.bits}")
    return f"<{type_.lanes} x {element}>"
