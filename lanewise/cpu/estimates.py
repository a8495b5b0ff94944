"""What each loop of the source costs: a profile says how often each block runs, and the machine code what it takes."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import Any, NamedTuple

from lanewise.cpu.parts import Tagged
from lanewise.cpu.typical_call import TypicalCall
from lanewise.decisions import Quote
from lanewise.ir import For, Var, While, walk
from lanewise.ir.loops import source_id
from lanewise.program import Program

Estimates = Mapping[str, Mapping[str, Any]]  # the details of `vectorize` decisions, by the id of each loop

_SHARE = 0.1  # of a loop's cycles, for a part of it to have its operations listed


class Cost(NamedTuple):
    """`lane_by_lane` has an instruction for each operation that is done so."""

    cycles: float
    lane_by_lane: Mapping[str, Quote]

    def details(self, elements: float) -> dict[str, Any]:
        listed = [{"operation": name, "instruction": str(quote)} for name, quote in self.lane_by_lane.items()]
        return {"cycles_per_element": float(f"{self.cycles / elements:.2g}"), "lane_by_lane": listed}


class Profiled:
    """A program as the shared passes left it and as it was lowered. `tagged` has the kernel to emit, and its runs."""

    def __init__(self, program: Program, lowered: Program) -> None:
        self.program, self.lowered, self.tagged = program, lowered, Tagged(lowered, lowered.kernel)
        self._call = TypicalCall(program, walk.variables(*self.tagged.unit_strides))
        self.tagged.lengths = self._call.lengths()
        self.tagged.count_runs(self._call.arguments)

    def estimates(self, costs: Mapping[int, Cost]) -> Estimates:
        """For each source loop that has code. Loops that were fused share its cycles evenly."""
        program, parts = self.program, self.tagged.parts
        by_owner: dict[str, list[int]] = defaultdict(list)
        for tag in costs:
            by_owner[parts[tag].owner].append(tag)
        labels: dict[Var | None, str] = {loop.var: loop.label for loop in walk.every_loop(program.kernel.body)}
        loops = (loop for loop in walk.statements(program.source.body) if isinstance(loop, For | While))
        owners = {loop.label: source_id(labels.get(program.standing_for(loop), loop.label)) for loop in loops}
        elements, sizes, sharers, found = self._call.elements(), self._call.sizes(), Counter(owners.values()), {}
        for label, owner in owners.items():
            count, cycles = elements[label] or elements[owner], sum(costs[tag].cycles for tag in by_owner[owner])
            if count and cycles:
                main = (
                    tag for tag in by_owner[owner] if not parts[tag].is_tail and costs[tag].cycles >= _SHARE * cycles
                )
                alone = {name: quote for tag in main for name, quote in costs[tag].lane_by_lane.items()}
                call = {"elements": max(round(count), 1), "sizes": sizes.get(label, {})}
                found[label] = Cost(cycles / sharers[owner], alone).details(count) | call
        return found
