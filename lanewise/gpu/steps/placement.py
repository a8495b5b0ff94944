"""What the GPU's steps share: finding loops, and recording where they run."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated, TypeAlias, TypeVar

from annotated_types import Len

from lanewise import ir
from lanewise.gpu.known import Known, host_view
from lanewise.gpu.nests import without_views
from lanewise.program import Note, Program
from lanewise.schedule.editing import look_up, named
from lanewise.schedule.step import LoopId, Step, require, required

ManyLoops: TypeAlias = Annotated[tuple[LoopId, ...], Len(1, 128)]
Pair: TypeAlias = Annotated[tuple[LoopId, ...], Len(2, 2)]

_Kind = TypeVar("_Kind", bound="Placement")

# In the order in which they describe a loop best, where the launcher chooses among several.
WAYS = {
    "subgroup-tiles": "each sub-group takes a tile of two loops, and keeps it in registers",
    "product-tiles": "groups take tiles of the matrix product, and stage its operands in shared memory",
    "transposed-tiles": "groups turn tiles in shared memory, so that loads and stores are both contiguous",
    "registers": "a team of threads shares it, and keeps the row in registers from one loop to the next",
    "teams": "a sub-group or a group of threads takes each iteration",
    "team": "a team of threads shares it",
    "slices": "slices of it run side by side, in a launch of their own",
    "one-group": "the threads of a single group share it, because the host cannot steer the code around it",
    "grid": "its iterations are dealt out to the threads of a grid",
}


@dataclass(frozen=True)
class Placement(Step):
    """A step that says where loops run. No shared step may rewrite their nest afterwards."""

    def recorded(self, program: Program, loops: Iterable[ir.For], *ways: str) -> Program:
        placed, notes = dict(program.placed), list[Note]()
        for loop in loops:
            is_new = placement(program, loop, type(self)) is None
            require(is_new, "already-placed", f"an earlier `{self.kind()}` names {named(loop)}")
            placed[loop.label] = (*placed.get(loop.label, ()), self)
            notes += (note(loop, way) for way in ways)
        return program.changed(placed=placed).noting(*notes)


def note(loop: ir.For, way: str) -> Note:
    return Note(loop.label, "parallelize", way, WAYS[way])


def placement(program: Program, loop: ir.For, kind: type[_Kind]) -> _Kind | None:
    return next((step for step in program.placed.get(loop.label, ()) if isinstance(step, kind)), None)


def require_unplaced(program: Program, loops: Iterable[ir.For], *but: type[Placement]) -> None:
    for loop in loops:
        for step in program.placed.get(loop.label, ()):
            require(isinstance(step, but), "already-placed", f"an earlier `{step.kind()}` names {named(loop)}")


def lookup(program: Program, id_: str) -> ir.For:
    """The loop as the lowering will see it."""
    return without_views(look_up(program, id_))


def known_at(program: Program, loop: ir.For) -> Known:
    reason = f"the host cannot tell whether or how often {named(loop)} runs"
    return required(host_view(program).at.get(loop.var), "unknown-bounds", reason)
