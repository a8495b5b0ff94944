"""How one loop will take the lanes."""

from collections.abc import Iterable
from dataclasses import dataclass

from lanewise.ir import For, walk
from lanewise.schedule import Length, Vectorize
from lanewise.schedule.replay import Draft

# Threads get multiples of so many iterations of a vector loop, which keeps them off each other's cache lines.
SMALLEST_GRANULE = 16


@dataclass(frozen=True)
class Recipe:
    """The steps for a loop and the nest around it: those of `arrange` come before the threads, and `finish` after.

    As it stands, it only widens the loop and the copies that other steps have made of it.
    """

    step: Vectorize

    @property
    def granules(self) -> dict[str, int]:
        """By loop id: how many iterations belong together when threads divide it. No team starts inside such a loop."""
        return {self.step.loop: max(self.step.width * self.step.interleave, SMALLEST_GRANULE)}

    @property
    def divisible(self) -> set[str]:
        """The loops that threads may divide even though they lie in a loop with the lanes."""
        return set()

    @property
    def threads_itself(self) -> tuple[Length, ...]:
        """When a team inside does better than one around the loop."""
        return ()

    @property
    def setup(self) -> dict[str, int]:
        """By loop id: how many of its iterations it costs each thread to get started."""
        return {}

    def arrange(self, draft: Draft) -> None:
        pass

    def finish(self, draft: Draft) -> None:
        draft.take(self.step)


def widen(draft: Draft, loops: Iterable[str], width: int) -> None:
    """For the side loops of a recipe, which may not be there, and are right as scalar code too."""
    for id_ in loops:
        draft.tries(Vectorize(id_, width))


def place_of(inner: For, outer: For) -> int:
    return next(at for at, stmt in enumerate(outer.body) if stmt is inner)


def copies_of(id_: str, within: list[For]) -> list[str]:
    """The ids of a loop and of its copies, but not of the loops over their blocks."""

    def is_named(loop: For) -> bool:
        return loop.label == id_ or loop.label.startswith(f"{id_}@")

    found = filter(is_named, walk.every_loop(tuple(within)))
    return sorted((loop.label for loop in found if not any(map(is_named, walk.every_loop(loop.body)))), key=len)
