"""Which variables certainly have a value, as control flows through a function."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import islice
from typing import TypeAlias

Gain: TypeAlias = set[str] | None  # the names that one path assigned; None for a path that nothing takes


@dataclass
class Loop:
    mark: int
    breaks: Gain = None  # what all of them have in common
    continues: Gain = None
    sets: set[str] = field(default_factory=set)  # on any path


class Flow:
    def __init__(self) -> None:
        self.assigned: dict[str, None] = {}  # in order, so that a branch's names can be taken back
        self.reachable = True
        self.set_by_loops: set[str] = set()  # have a value if an iteration of an earlier loop gave them one
        self.loops: list[Loop] = []

    def has(self, name: str) -> bool:
        return name in self.assigned or not self.reachable

    def add(self, name: str) -> None:
        self.assigned[name] = None
        if self.loops:
            self.loops[-1].sets.add(name)

    def mark(self) -> int:
        return len(self.assigned)

    def gain(self, mark: int) -> Gain:
        return set(islice(reversed(self.assigned), len(self.assigned) - mark)) if self.reachable else None

    def jump(self, mark: int, earlier: Gain) -> Gain:
        """Ends this path, and gives what it shares with the earlier jumps to the same place."""
        shared = self.gain(mark) if earlier is None else set(filter(self.has, earlier))
        self.reachable = False
        return shared

    def rewind(self, mark: int, reachable: bool) -> Gain:
        """Goes back to a fork, and gives what the path from it assigned."""
        gain = self.gain(mark)
        while len(self.assigned) > mark:
            self.assigned.popitem()
        self.reachable = reachable
        return gain

    def join(self, paths: Iterable[Gain]) -> None:
        """Goes on from where the paths from a fork meet."""
        taken = [path for path in paths if path is not None]
        self.reachable = bool(taken)
        if taken:
            self.assigned.update(dict.fromkeys(set.intersection(*taken)))
