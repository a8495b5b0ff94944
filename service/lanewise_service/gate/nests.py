"""The decisions of a baseline's entry, by the loop that they are about."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from lanewise_service.gate.baseline import Entry, Loop, Record

LOOP_KINDS = ("vectorize", "parallelize")
NEST_KINDS = ("tile", "tensor-core", "dot-product", "guess")  # any loop of a nest may be the one that has these


def path_of(decision_id: str) -> str:
    return decision_id.rpartition(":")[0].partition("/")[2]


@dataclass
class Work:
    """The estimates of a whole nest."""

    cycles: float = 0
    elements: int = 0


class Nests:
    def __init__(self, entry: Entry) -> None:
        self.loops, self.sizes = entry.loops, entry.sizes
        self.cycles = sum(record.total_cycles for record in entry.decisions)
        self.work: dict[str, Work] = defaultdict(Work)
        for record in entry.decisions:
            work = self.work[path_of(record.id).partition("/")[0]]
            work.cycles, work.elements = work.cycles + record.total_cycles, max(work.elements, record.elements or 0)
        self._at: dict[str, list[Record]] = defaultdict(list)
        self._inside: dict[str, list[Record]] = defaultdict(list)
        # A baseline of format 1 knows a product's tiles only by its lanes.
        tiled = (each for each in entry.decisions if each.code == "register-tile")
        for record in (*entry.decisions, *(replace(each, kind="tile", code="contraction") for each in tiled)):
            if record.kind in (*LOOP_KINDS, *NEST_KINDS):
                self._at[path := path_of(record.id)].append(record)
                for outer in _outers(path):
                    self._inside[outer].append(record)

    def of(self, loop: Loop, kinds: tuple[str, ...] = LOOP_KINDS) -> Mapping[str, Record]:
        return {record.kind: record for record in reversed(self._at[loop.path]) if record.kind in kinds}

    def around(self, loop: Loop, kind: str) -> list[Record]:
        return [record for outer in _outers(loop.path) for record in self._at[outer] if record.kind == kind]

    def related(self, loop: Loop, kind: str) -> list[Record]:
        """Those of this loop, and of the loops around and inside it. A sibling's do nothing for it."""
        own = (record for record in (*self._at[loop.path], *self._inside[loop.path]) if record.kind == kind)
        return [*own, *self.around(loop, kind)]

    def takers(self, loop: Loop, kind: str) -> list[Record]:
        """The other loops among those that have lanes or threads."""
        return [each for each in self.related(loop, kind) if each.applied and path_of(each.id) != loop.path]


def _outers(path: str) -> Iterator[str]:
    while path := path.rpartition("/")[0]:
        yield path
