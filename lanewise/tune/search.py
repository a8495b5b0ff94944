"""Climbs from the default schedule: a candidate that is right and clearly faster becomes the one to beat."""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Generic, NamedTuple, Protocol, TypeVar

from lanewise.tune.candidates import Proposal
from lanewise.tune.duel import Score
from lanewise.tune.steps import Steps, key_of

Code = TypeVar("Code")


class Bug(Exception):
    """A legal schedule crashed or gave wrong values, which is the compiler's fault."""


class Skipped(Exception):
    """A candidate was not timed, for the reason in the message."""


class Judge(Protocol[Code]):
    def challenge(self, steps: Steps, incumbent: Code) -> tuple[Code, Score]: ...

    def rematch(self, challenger: Code, incumbent: Code) -> Score: ...

    def verify(self, result: Code) -> int: ...


class Fault(NamedTuple):
    message: str
    schedule: Steps


@dataclass(frozen=True)
class Entry(Generic[Code]):
    steps: Steps
    code: Code
    speedup: float = 1.0  # over the default


@dataclass
class Search(Generic[Code]):
    judge: Judge[Code]
    default: Entry[Code]
    winners: list[Entry[Code]] = field(default_factory=list)  # each beat the one before
    timed: int = 0
    skipped: Counter[str] = field(default_factory=Counter)
    faults: list[Fault] = field(default_factory=list)
    default_seconds: float | None = None

    @property
    def best(self) -> Entry[Code]:
        return (self.default, *self.winners)[-1]

    def run(
        self,
        around: Callable[[Steps], Iterator[Proposal]],
        budget: float,
        watch: Callable[[float], None],
        clock: Callable[[], float] = time.monotonic,
    ) -> bool:
        """Whether the candidates ran out before the budget did. `watch` is told the seconds spent."""
        start, seen = clock(), {key_of(self.default.steps)}
        proposals = around(self.best.steps)
        while (spent := clock() - start) < budget:
            watch(spent)
            if (propose := next(proposals, None)) is None:
                return True
            if (steps := propose()) is None:
                self.skipped["illegal"] += 1
            elif key_of(steps) not in seen:
                seen.add(key_of(steps))
                if self._wins(steps):
                    proposals = around(steps)
        return False

    def settle(self) -> tuple[Entry[Code], Score | None, int]:
        """The latest winner that beats the default afresh and agrees with the interpreter, and in how many calls.

        Among many candidates some win by luck, so the score that counts is that of the rematch.
        """
        for entry in reversed(self.winners):
            try:
                # A busy neighbour can spoil one rematch.
                scores = (self.judge.rematch(entry.code, self.default.code) for _ in range(2))
                if score := next((each for each in scores if each.is_won), None):
                    return entry, score, self.judge.verify(entry.code)
            except Bug as bug:
                self.faults.append(Fault(str(bug), entry.steps))
        return self.default, None, 0

    def _wins(self, steps: Steps) -> bool:
        try:
            code, score = self.judge.challenge(steps, self.best.code)
        except Skipped as skipped:
            self.skipped[str(skipped)] += 1
            return False
        except Bug as bug:
            self.faults.append(Fault(str(bug), steps))
            return False
        self.timed += 1
        if not self.winners:
            self.default_seconds = min(score.incumbent, self.default_seconds or score.incumbent)
        if score.is_won:
            self.winners.append(Entry(steps, code, self.best.speedup * score.speedup))
        return score.is_won
