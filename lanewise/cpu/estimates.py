"""What each loop of the source costs: a profile says how often each block runs, and the machine code what it takes."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from lanewise.analysis.costs import TYPICAL_SIZE, TYPICAL_WHILE
from lanewise.analysis.polynomial import Polynomial
from lanewise.analysis.profile import Profile
from lanewise.decisions import Quote
from lanewise.ir import Block, For, If, Parallel, Region, Stmt, Var, While, build, walk
from lanewise.ir.loops import source_id
from lanewise.program import Program

Estimates = Mapping[str, Mapping[str, Any]]  # the details of `vectorize` decisions, by the id of each loop

_SHARE = 0.1  # of a loop's cycles, for a part of it to have its operations listed


@dataclass
class Part:
    """The body of a loop or an arm of a branch. `loop` is the tag of the innermost body around it, or its own.

    `region` is the tag that its code had before, and `owner` the id of the author's loop that it works for.
    """

    region: int = 0
    loop: int = 0
    owner: str = ""
    lanes: int = 1
    runs: float = 0
    is_erratic: bool = False  # data decide whether it runs


class Cost(NamedTuple):
    """`lane_by_lane` has an instruction for each operation that is done so."""

    cycles: float
    lane_by_lane: Mapping[str, Quote]

    def details(self, elements: float) -> dict[str, Any]:
        listed = [{"operation": name, "instruction": str(quote)} for name, quote in self.lane_by_lane.items()]
        return {"cycles_per_element": float(f"{self.cycles / elements:.2g}"), "lane_by_lane": listed}


class Profiled:
    """A program's kernel, with a tag of its own on each block, so that the blocks can be found in the machine code."""

    def __init__(self, program: Program, arguments: Mapping[Var, int] | None = None) -> None:
        self.program, kernel = program, program.kernel
        self._unit_strides = [note.guard for note in program.log if note.code == "unit-stride" and note.guard]
        self.arguments = arguments or typical_arguments(program, walk.variables(*self._unit_strides))
        self.parts: dict[int, Part] = {}
        self._vector_loops = {lanes.tag: (id_, lanes) for id_, lanes in program.lanes.items()}
        self._ordinary: set[int] = set()  # the parts that are, or hold, a loop that ordinary calls run
        self._first = 2 + max((x.tag for x in walk.statements(kernel.body) if isinstance(x, Region)), default=0)
        self.kernel = replace(kernel, body=self._block(kernel.body, Part()))
        profile = Profile(self.kernel, self.arguments, self._arms)
        for tag, part in self.parts.items():
            part.runs, part.is_erratic = profile.runs[tag], tag in profile.erratic

    @property
    def regions(self) -> dict[int, int]:
        return {tag: part.region for tag, part in self.parts.items()}

    def _block(self, block: Block, around: Part) -> Block:
        return tuple(self._statement(stmt, around) if walk.blocks(stmt) else stmt for stmt in block)

    def _statement(self, stmt: Stmt, around: Part) -> Stmt:
        match stmt:
            case For(body=(Region(tag, body),)) if tag in self._vector_loops:
                id_, lanes = self._vector_loops[tag]
                inside = replace(around, region=tag, owner=source_id(id_), lanes=min(stmt.step, lanes.count))
                return replace(stmt, body=self._part(body, inside, id_))
            case Region(tag, body) if not all(isinstance(each, Parallel) for each in body):
                return self._part(body, replace(around, region=tag))[0]
            case For(label=label) | While(label=label) if around.loop or _has_place(stmt):
                owner = around.owner if around.lanes > 1 else source_id(label) or around.owner
                return replace(stmt, body=self._part(stmt.body, replace(around, owner=owner), label))
            case If() if around.loop or _has_place(stmt):
                return walk.map_blocks(stmt, lambda arm: self._part(arm, around) if arm else arm)
        return walk.map_blocks(stmt, lambda inner: self._block(inner, around))

    def _part(self, block: Block, around: Part, label: str | None = None) -> Block:
        """With a label, even an empty one, the block is a loop's body."""
        tag, known = self._first + len(self.parts), len(self._ordinary)
        self.parts[tag] = part = replace(around, loop=around.loop if label is None else tag)
        tagged = Region(tag, self._block(block, part))
        if len(self._ordinary) > known or (label and label == source_id(label)):
            self._ordinary.add(tag)
        return (tagged,)

    def _arms(self, branch: If) -> tuple[bool, bool]:
        """Which hold a loop that decisions describe: one that has kept its id, or its copy for unit strides."""
        if branch.condition in self._unit_strides:
            return True, False
        then, otherwise = (
            any(isinstance(stmt, Region) and stmt.tag in self._ordinary for stmt in arm) for arm in walk.blocks(branch)
        )
        return then, otherwise


def _has_place(stmt: Stmt) -> bool:
    """Whether it is or holds a loop of the author's. Checks and set-up have none, and stay as they are."""
    inner = walk.statements((stmt,))
    return any(isinstance(each, Region) or (isinstance(each, For | While) and each.loc.line) for each in inner)


def typical_arguments(program: Program, units: set[Var]) -> dict[Var, int]:
    """As stated, or else large; but small for a window or a lag, which a loop's length is short of another size by."""
    stated, kernel = program.options.sizes, program.source
    integers = [var for var in (*kernel.sizes, *kernel.scalars) if var.type.is_integer]
    small = {var for loop in walk.every_loop(kernel.body) for var in _subtracted(loop)}
    units = units | walk.variables(*(stride for buffer in kernel.buffers for stride in buffer.strides[-1:]))
    guesses = {var: 1 if var in units else TYPICAL_WHILE if var in small else TYPICAL_SIZE for var in integers}
    return {var: stated.get(var.name, guess) for var, guess in guesses.items()}


def _subtracted(loop: For) -> Iterator[Var]:
    length = Polynomial.of(build.sub(loop.stop, loop.start) if loop.step > 0 else build.sub(loop.start, loop.stop))
    for factors, coefficient in length.terms.items():
        yield from walk.variables(*factors) if coefficient < 0 else ()


def estimates(program: Program, lowered: Profiled, costs: Mapping[int, Cost]) -> Estimates:
    """For each source loop that has code. Loops that were fused share its cycles evenly."""
    by_owner: dict[str, list[Cost]] = defaultdict(list)
    for tag, cost in costs.items():
        by_owner[lowered.parts[tag].owner].append(cost)
    labels: dict[Var | None, str] = {loop.var: loop.label for loop in walk.every_loop(program.kernel.body)}
    elements = _elements(program, lowered.arguments)
    loops = (loop for loop in walk.statements(program.source.body) if isinstance(loop, For | While))
    owners = {x.label: source_id(labels.get(program.standing_for(x), x.label)) for x in loops}
    sharers, details = Counter(owners.values()), {}
    for label, owner in owners.items():
        if (count := elements[label] or elements[owner]) and (cycles := sum(cost.cycles for cost in by_owner[owner])):
            main = (cost for cost in by_owner[owner] if cost.cycles >= _SHARE * cycles)
            cost = Cost(cycles / sharers[owner], {k: v for each in main for k, v in each.lane_by_lane.items()})
            details[label] = cost.details(count) | {"elements": max(round(count), 1)}
    return details


def _elements(program: Program, arguments: Mapping[Var, int]) -> dict[str, float]:
    """For each source loop, the iterations that a call makes of it, or of the loop inside it that has the most."""
    found: dict[str, float] = defaultdict(float)
    kernel = program.kernel if program.counted else program.source  # in which a `while` that counts is a `for`
    for part in Profiled(replace(program, kernel=kernel), arguments).parts.values():
        label = part.owner
        while label:
            found[label], label = max(found[label], part.runs), label.rpartition("/")[0]
    return found
