"""Buffers that hold a value for each iteration of some loops."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from math import prod

from lanewise.analysis.dependences import LoopMemory
from lanewise.analysis.reductions import LONGEST_ONLY_CHAIN, float_sums, most_updates
from lanewise.ir import F32, Assign, Buffer, Expr, For, Load, Store, Type, Var, build
from lanewise.ir.builder import Code
from lanewise.ir.loops import most_trips, position, trips
from lanewise.program import Program
from lanewise.schedule.editing import is_known_ahead, named
from lanewise.schedule.step import require

_LARGEST_FIXED = 32 << 10  # bytes; a buffer of a fixed size can lie on the stack


class Scratch:
    """Emits buffers ahead of the loop whose `memory` it is given. They have an axis for each of `loops`."""

    def __init__(self, code: Code, memory: LoopMemory, loops: Sequence[For], needed: Expr = build.TRUE) -> None:
        self.code, self.loops, self.needed = code, loops, needed
        self.made: dict[Buffer, tuple[Expr, ...]] = {}
        self._known = [_known_ahead(loop, memory) for loop in loops]
        for loop, known in zip(loops, self._known, strict=True):
            require(known or loop.length, "varying-bounds", f"the length of {named(loop)} changes, and has no bound")

    def element(self, name: str, type_: Type) -> Load:
        """The current iteration's element of a new buffer."""
        most = [most_trips(loop) for loop in self.loops]
        used = [known or build.const(int(bound)) for known, bound in zip(self._known, most, strict=True)]
        if prod(most) * type_.itemsize <= _LARGEST_FIXED:
            shape: list[Expr] = [build.const(int(bound)) for bound in most]
        else:  # rows keep a fixed length, which makes their addresses cheap
            shape = [self.code.let("extent", extent) for extent in used]
            shape[-1] = build.const(int(most[-1])) if len(most) > 1 and most[-1] <= _LARGEST_FIXED else shape[-1]
            shape[0] = self.code.let("extent", build.select(self.needed, shape[0], build.ZERO))
        buffer = self.code.scratch(name, type_, *shape)
        self.made[buffer] = tuple(used)
        return build.load(buffer, *map(position, self.loops))

    def added_to(self, program: Program) -> Program:
        return program.changed(scratch={**program.scratch, **self.made})


def _known_ahead(loop: For, memory: LoopMemory) -> Expr | None:
    count = trips(loop)
    return count if is_known_ahead(memory, count) else None


@contextmanager
def each_element(code: Code, extents: Sequence[Expr], id_: str) -> Iterator[tuple[Var, ...]]:
    """Opens a loop for each axis. The last has the id."""
    ids = [*(f"{id_}_{axis}" for axis in range(len(extents) - 1)), id_]
    with ExitStack() as loops:
        pairs = zip(extents, ids, strict=True)
        yield tuple(loops.enter_context(code.loop("at", build.ZERO, extent, label=each)) for extent, each in pairs)


def saved(var: Var, element: Load) -> Store:
    return Store(element.buffer, element.indices, var)


def restored(var: Var, element: Load) -> Assign:
    return Assign(var, element)


def f32_sums(program: Program, loop: For) -> set[Var]:
    """The sums of a loop that must stay accurate, however long they are."""
    return set() if program.strict else {var for var in float_sums(loop) if var.type == F32}


def require_short_sums(program: Program, loop: For, variables: Iterable[Var]) -> None:
    """In a buffer, a sum is out of sight of the pass that keeps long ones accurate."""
    for var in f32_sums(program, loop).intersection(variables):
        is_short = most_updates((loop,), var) <= LONGEST_ONLY_CHAIN
        require(is_short, "long-sum", f"the sum over {named(loop)} would lose accuracy: split and rfactor it first")
