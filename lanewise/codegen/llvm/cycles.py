"""Estimates the cycles of the loops in a listing, and finds what they do lane by lane.

A loop takes as long as its busiest unit, or as the longest chain of results that one pass hands to the next.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from operator import attrgetter

from lanewise.analysis.costs import TYPICAL_WHILE
from lanewise.codegen.llvm import flow
from lanewise.codegen.llvm.flow import BasicBlock, Loop
from lanewise.codegen.llvm.listing import Listing, is_packed, plain
from lanewise.codegen.llvm.timings import Timing, timing
from lanewise.cpu.estimates import Cost
from lanewise.cpu.parts import Part

_FOREIGN_CALL = 30  # cycles of a function that is not in the listing
_MISPREDICTION = 15  # cycles; a branch on data goes the wrong way one time in four
_COUNTED_TO = re.compile(r"\tcmp\t\w+, #?(\d+)$")
_MOST_COUNTED = 4096
_RANK = attrgetter("runs", "loop", "is_erratic")


@dataclass
class _Tally:
    """`alone` counts the instructions that work on one lane, by their operation; `places` has one of each."""

    busy: dict[str, float] = field(default_factory=lambda: defaultdict(float))
    alone: dict[str, float] = field(default_factory=lambda: defaultdict(float))
    places: dict[str, int] = field(default_factory=dict)

    @property
    def cycles(self) -> float:
        return self.busy["stall"] + max((cycles for unit, cycles in self.busy.items() if unit != "stall"), default=0)

    def count(self, operation: str, at: int, times: float) -> None:
        self.alone[operation] += times
        self.places.setdefault(operation, at)


class Estimator:
    def __init__(self, listing: Listing, is_x86: bool) -> None:
        self.listing, self.is_x86 = listing, is_x86
        self._functions = flow.functions(listing.lines)
        self._callees: dict[str, _Tally] = {}

    def costs(self, parts: Mapping[int, Part]) -> dict[int, Cost]:
        """Of each loop of a kernel whose blocks are tagged, by the tag of its body, without the loops inside it."""
        tallies: dict[int, _Tally] = defaultdict(_Tally)
        for span in self._functions.values():
            if any(parts[tag].runs for tag in parts.keys() & self.listing.tags[span.start : span.stop]):
                self._add_nest(flow.loops_of(self.listing.lines, span), parts, tallies)
        return {tag: self._cost(tally, parts[tag].runs, parts[tag].lanes) for tag, tally in tallies.items()}

    def pass_cost(self, tag: int, lanes: int) -> Cost | None:
        """Of one pass through the innermost loop with the most of a tag's code: of its vector code, if it has lanes."""

        def weight(loop: Loop) -> tuple[int, int]:
            own = [plain(self.listing.lines[at]) for at in _lines(loop.blocks) if self.listing.tags[at] == tag]
            return sum(map(is_packed, own)) if lanes > 1 else 0, len(own)

        if not (best := max(self._innermost[tag], key=weight, default=None)):
            return None
        tally = _Tally()
        self._add_loop(tally, dict.fromkeys(best.blocks, 1.0))
        return self._cost(tally, 1, lanes)

    @cached_property
    def _innermost(self) -> dict[int, list[Loop]]:
        """By each tag that they have."""
        found: dict[int, list[Loop]] = defaultdict(list)
        nests = (nest for span in self._functions.values() for nest in flow.loops_of(self.listing.lines, span).inner)
        for loop in (loop for nest in nests for loop in nest.nest() if not loop.inner):
            for tag in {self.listing.tags[at] for at in _lines(loop.blocks)}:
                found[tag].append(loop)
        return found

    def _cost(self, tally: _Tally, passes: float, lanes: int) -> Cost:
        """What all lanes share is done once a pass. Two lanes can share a load or a store, as halves of a register."""
        counts = tally.alone.items() if lanes > 1 else ()
        found = sorted(name for name, count in counts if count >= passes * max(lanes / 2, 1 if name == "load" else 2))
        return Cost(tally.cycles, {operation: self.listing.quote(tally.places[operation]) for operation in found})

    def _add_nest(self, loop: Loop, parts: Mapping[int, Part], tallies: dict[int, _Tally], passes: int = 1) -> set[int]:
        """Gives the kernel's loops that it has found in there. `passes` are those of the unknown loops around it."""
        here, found = self._kernel_loops(loop, parts), set[int]()
        for inner in loop.inner:
            if part := self._holder(inner, here, parts):
                self._add_nest(inner, parts, tallies, passes * self._passes(inner, part.lanes))
            else:
                found |= self._add_nest(inner, parts, tallies, passes)
        runs: dict[int, dict[BasicBlock, float]] = defaultdict(dict)
        for block in loop.blocks:
            # What LLVM has moved out of an inner loop may still have that loop's tag.
            held = map(parts.get, {self.listing.tags[at] for at in block.calls or block.lines})
            part = max((each for each in held if each and each.loop not in found), key=_RANK, default=None)
            if part and part.loop and part.runs and not self._is_special_case(block):
                # An arm that is not taken may end in a copy of what follows it.
                taken = [at for at in block.lines if parts.get(self.listing.tags[at], part).runs]
                runs[part.loop][replace(block, lines=taken)] = part.runs * passes
                if part.is_erratic and self._branches_to(block):
                    tallies[part.loop].busy["stall"] += part.runs * _MISPREDICTION / 4
        for tag, blocks in runs.items():
            self._add_loop(tallies[tag], blocks, has_chain=not loop.inner and tag == max(runs))
        return found | {max(here, default=0)}

    def _holder(self, inner: Loop, around: Counter[int], parts: Mapping[int, Part]) -> Part | None:
        """For a loop that the profile does not know, as a helper's or one over lanes, the kernel's loop that holds it.

        A loop of the kernel has two tags, since it counts under the one around it. This has only its holder's.
        """
        tags = {tag for each in inner.nest() for tag in self._kernel_loops(each, parts)}
        return parts.get(min(tags)) if len(tags) == 1 and 2 * around[min(tags)] > around.total() else None

    def _kernel_loops(self, loop: Loop, parts: Mapping[int, Part]) -> Counter[int]:
        """How many of its own instructions each has; 0 stands for none. An inner one has a higher tag."""
        tags = map(self.listing.tags.__getitem__, _lines(loop.blocks))
        return Counter(parts[tag].loop if tag in parts else 0 for tag in tags if tag >= 0)

    def _branches_to(self, block: BasicBlock) -> BasicBlock | None:
        """The block whose condition alone decides whether this one runs."""
        before = block.predecessors
        return before[0] if len(before) == 1 and len(before[0].successors) > 1 else None

    def _is_special_case(self, block: BasicBlock) -> bool:
        """A call that a branch inside an inlined routine skips: that of `sin` for huge angles, say."""
        tags, test = self.listing.tags, self._branches_to(block)
        return test is not None and any(tags[at] == tags[test.lines[-1]] for at in block.calls)

    def _passes(self, loop: Loop, lanes: int = 1) -> int:
        """Of a loop that only the listing has: as many as the constant that ends it."""
        own = set(loop.blocks)
        tests = (at for block in loop.blocks if not own.issuperset(block.successors) for at in block.lines[-2:])
        limits = (int(found[1]) for at in tests if (found := _COUNTED_TO.match(self.listing.lines[at])))
        return next((limit for limit in limits if 1 < limit <= _MOST_COUNTED), lanes if lanes > 1 else TYPICAL_WHILE)

    def _add_loop(self, tally: _Tally, runs: Mapping[BasicBlock, float], has_chain: bool = True) -> None:
        most, usual = max(runs.values()), list[Timing]()
        for block, times in runs.items():
            timings = [timing(self.listing.lines[at], self.is_x86) for at in block.lines]
            usual += timings if 2 * times >= most else ()
            for at, each in zip(block.lines, timings, strict=True):
                for unit, cycles in each.busy.items():
                    tally.busy[unit] += cycles * times
                if each.alone:
                    tally.count(each.alone, at, times)
            for at, name in block.calls.items():
                callee = self._callee(name)
                tally.busy["stall"] += callee.cycles * times
                tally.count("call", at, (1 + callee.alone["call"]) * times)
        if has_chain:
            tally.busy["chain"] += most * _carried_latency(usual)

    def _callee(self, name: str) -> _Tally:
        if name not in self._callees:
            # Until it is known, so that a recursion ends.
            self._callees[name] = _Tally(defaultdict(float, stall=_FOREIGN_CALL))
            if name in self._functions:
                tally = _Tally()
                for loop, passes in self._repeated(flow.loops_of(self.listing.lines, self._functions[name]), 1):
                    self._add_loop(tally, dict.fromkeys(loop.blocks, passes), has_chain=passes > 1 and not loop.inner)
                self._callees[name] = tally
        return self._callees[name]

    def _repeated(self, loop: Loop, passes: int) -> Iterator[tuple[Loop, int]]:
        yield loop, passes
        for inner in loop.inner:
            yield from self._repeated(inner, passes * self._passes(inner))


def _lines(blocks: Sequence[BasicBlock]) -> Iterator[int]:
    return chain.from_iterable(block.lines for block in blocks)


def _carried_latency(timings: Sequence[Timing]) -> float:
    """By how much later the results of the third pass are ready than those of the second."""
    ready: dict[str, float] = defaultdict(float)
    for _ in range(3):
        before = ready.copy()
        for each in timings:
            if each.writes:
                ready[each.writes] = max(map(ready.__getitem__, each.reads), default=0) + each.latency
    return max((time - before[name] for name, time in ready.items()), default=0)
