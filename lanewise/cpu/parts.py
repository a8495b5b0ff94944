"""Gives each block of a kernel a tag of its own, by which it can be counted, and found in the machine code."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from lanewise.analysis.profile import Profile
from lanewise.ir import Block, For, If, Kernel, Parallel, Region, Stmt, Var, While, walk
from lanewise.ir.loops import source_id
from lanewise.program import Program


@dataclass
class Part:
    """The body of a loop or an arm of a branch. `loop` is the tag of the innermost body around it, or its own.

    `region` is the tag that its code had before, and `owner` the id of the author's loop that it works for.
    """

    parent: int = 0
    region: int = 0
    loop: int = 0
    owner: str = ""
    lanes: int = 1
    is_tail: bool = False
    runs: float = 0
    is_erratic: bool = False  # data decide whether it runs


class Tagged:
    """`kernel` is one of the program's, with a `Region` around each of the `parts`."""

    def __init__(self, program: Program, kernel: Kernel) -> None:
        self.parts: dict[int, Part] = {}
        self.lengths: Mapping[str, float] = {}
        self.unit_strides = [note.guard for note in program.log if note.code == "unit-stride" and note.guard]
        self._stated = program.options.sizes.keys()
        self._branches = {stmt.loc for stmt in walk.statements(program.source.body) if isinstance(stmt, If)}
        self._vector_loops = {lanes.tag: (id_, lanes) for id_, lanes in program.lanes.items()}
        self._begun: set[int] = set()  # the vector loops whose whole vectors have come
        self._ordinary: set[int] = set()  # the parts that are, or hold, a loop that has kept its id
        self._first = 2 + max((x.tag for x in walk.statements(kernel.body) if isinstance(x, Region)), default=0)
        self.kernel = replace(kernel, body=self._block(kernel.body, Part()))

    @property
    def regions(self) -> dict[int, int]:
        return {tag: part.region for tag, part in self.parts.items()}

    def count_runs(self, arguments: Mapping[Var, int]) -> None:
        profile = Profile(self.kernel, arguments, self._stated, self)
        for tag, part in self.parts.items():
            part.runs, part.is_erratic = profile.runs[tag], tag in profile.erratic

    def is_authors(self, branch: If) -> bool:
        return branch.loc.line > 0 and branch.loc in self._branches

    def ordinary(self, branch: If) -> tuple[bool, bool]:
        """Decisions describe a loop that has kept its id, or its copy for unit strides."""
        if branch.condition in self.unit_strides:
            return True, False
        then, otherwise = (
            any(isinstance(stmt, Region) and stmt.tag in self._ordinary for stmt in arm) for arm in walk.blocks(branch)
        )
        return then, otherwise

    def _block(self, block: Block, around: Part) -> Block:
        return tuple(self._statement(stmt, around) if walk.blocks(stmt) else stmt for stmt in block)

    def _statement(self, stmt: Stmt, around: Part) -> Stmt:
        match stmt:
            case For(body=(Region(tag, body),)) if tag in self._vector_loops:
                (id_, lanes), is_tail = self._vector_loops[tag], tag in self._begun
                self._begun.add(tag)
                count = min(stmt.step, lanes.count)
                inside = replace(around, region=tag, owner=source_id(id_), lanes=count, is_tail=is_tail)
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
        tagged = Region(tag, self._block(block, replace(part, parent=tag)))
        if len(self._ordinary) > known or (label and label == source_id(label)):
            self._ordinary.add(tag)
        return (tagged,)


def _has_place(stmt: Stmt) -> bool:
    """Whether it is or holds a loop of the author's. Checks and set-up have none, and stay as they are."""
    inner = walk.statements((stmt,))
    return any(isinstance(each, Region) or (isinstance(each, For | While) and each.loc.line) for each in inner)
