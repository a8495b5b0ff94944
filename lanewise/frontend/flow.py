"""Which variables certainly have a value, as control flows through a function."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import islice
from typing import TypeAlias

Gain: TypeAlias = set[str] | None  # the names that one path assigned; None for a path that nothing takes


@dataclass
class Loop:
    mark: int
    breaks: list[Gain] = field(default_factory=list)
    continues: list[Gain] = field(default_factory=list)


class Flow:
    def __init__(self) -> None:
        self.assigned: dict[str, None] = {}  # in order, so that a branch's names can be taken back
        self.reachable = True
        self.loops: list[Loop] = []

    def has(self, name: str) -> bool:
        return name in self.assigned or not self.reachable

    def add(self, name: str) -> None:
        self.assigned[name] = None

    def mark(self) -> int:
        return len(self.assigned)

    def gain(self, mark: int) -> Gain:
        return set(islice(reversed(self.assigned), len(self.assigned) - mark)) if self.reachable else None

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
