"""Decides which of two kernels is faster, on a machine whose speed drifts."""

from collections.abc import Callable, Iterator
from statistics import median
from typing import NamedTuple

ROUNDS = 9
MARGIN = 1.03
_HOPELESS = 0.85
_MOST_LOST = 1  # rounds


class Score(NamedTuple):
    """The medians of the rounds so far."""

    incumbent: float
    challenger: float
    speedup: float
    is_won: bool


def duel(incumbent: Callable[[], float], challenger: Callable[[], float]) -> Iterator[Score]:
    """The score after each round, until it is settled. The arguments each take a turn, and give a call's seconds.

    Only times from one round are compared, and the two go first in turns. A win takes every round to settle.
    """
    rounds: list[tuple[float, float]] = []
    while len(rounds) < ROUNDS:
        rounds.append((challenger(), incumbent())[::-1] if len(rounds) % 2 else (incumbent(), challenger()))
        ratios = [old / new for old, new in rounds]
        speedup = median(ratios)
        is_lost = max(ratios) < _HOPELESS or sum(ratio <= 1 for ratio in ratios) > _MOST_LOST
        is_lost |= speedup < MARGIN and (len(rounds) == ROUNDS or (len(rounds) >= 3 and max(ratios) < MARGIN))
        old_times, new_times = zip(*rounds, strict=True)
        yield Score(median(old_times), median(new_times), speedup, len(rounds) == ROUNDS and not is_lost)
        if is_lost:
            return
