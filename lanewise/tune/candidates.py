"""The order in which candidates are tried."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from random import Random
from typing import TypeAlias

from lanewise.tune.mutations import neighbours
from lanewise.tune.plans import Planner
from lanewise.tune.steps import Steps

Proposal: TypeAlias = Callable[[], Steps | None]  # None for a candidate that is not legal

_SECOND_MOVES = 4


class Candidates:
    """The policy's other plans take turns with changes to the best schedule. Each plan is offered once."""

    def __init__(self, planner: Planner, seed: int, first: Steps | None = None) -> None:
        self._planner, self._rng = planner, Random(seed)
        self._first = [] if first is None else [first]
        self._plans = planner.plans(self._rng)

    def around(self, best: Steps) -> Iterator[Proposal]:
        while self._first:
            yield self._first.pop().copy
        for changed in self._changes(best):
            # Two for one, since many machines get the same plan.
            yield from islice(self._plans, 2)
            yield partial(self._planner.legal, changed)
        for plan in self._plans:  # noqa: UP028 (`yield from` would close the plans when the search moves on)
            yield plan

    def _changes(self, best: Steps) -> Iterator[Steps]:
        """One move away, and then two: a register tile, say, can grow one way only as it shrinks another."""
        yield from neighbours(best, self._rng)
        for first in neighbours(best, self._rng):
            yield from islice(neighbours(first, self._rng), _SECOND_MOVES)
