"""The race's tables and scores."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from statistics import geometric_mean
from typing import NamedTuple

from benchmarks.cpu.cases import Case, Sizes
from benchmarks.cpu.sets import CASES, SETS

PEERS = {
    "numpy": "NumPy",
    "gcc": "gcc",
    "clang": "clang",
    "numba": "Numba",
    "torch": "PyTorch",
    "inductor": "Inductor",
    "xla": "XLA",
    "halide": "Halide",
}
_BEHIND = 0.8
_NAME_WIDTH = max(map(len, CASES))


class Row(NamedTuple):
    kernel: str
    sizes: Sizes
    floor: float | None
    seconds: dict[str, float]
    failed: list[str]
    missing: dict[str, str]  # by contestant, what is not installed

    def speed(self, name: str) -> float | None:
        """The fastest peer's time over this contestant's."""
        peers = [seconds for peer, seconds in self.seconds.items() if peer in PEERS]
        return min(peers) / self.seconds[name] if peers and name in self.seconds else None


class Table(NamedTuple):
    """One set's race. The speeds and the score are those of the first contestant."""

    name: str
    kernels: list[str]
    contestants: list[str]
    rows: list[Row]

    @property
    def title(self) -> str:
        return SETS[self.name].title

    @property
    def has_floors(self) -> bool:
        return any(isinstance(CASES[kernel], Case) for kernel in self.kernels)

    @property
    def speeds(self) -> dict[str, float]:
        return {row.kernel: speed for row in self.rows if (speed := row.speed(self.contestants[0]))}

    @property
    def score(self) -> float | None:
        return _mean(self.speeds.values())


def table_line(cells: Sequence[str]) -> str:
    return f"| {cells[0]:<{_NAME_WIDTH}} | " + " | ".join(f"{cell:>9}" for cell in cells[1:]) + " |"


def table_head(titles: Sequence[str]) -> str:
    return table_line(titles) + "\n" + table_line(["-" * _NAME_WIDTH, *["--------:"] * (len(titles) - 1)])


def head(table: Table) -> str:
    last = ["Floor", "vs best", "of floor"] if table.has_floors else ["vs best"]
    titles = ["Kernel (ms)", *(PEERS.get(name, name) for name in table.contestants), *last]
    return f"## {table.title}\n\n{table_head(titles)}"


def line(table: Table, row: Row) -> str:
    def cell(name: str) -> str:
        if name not in row.seconds:
            return "failed" if name in row.failed else ""
        time = f"{row.seconds[name] * 1e3:.3g}"
        return f"**{time}**" if row.seconds[name] == min(row.seconds.values()) else time

    first = table.contestants[0]
    last = [_times(row.speed(first))]
    if table.has_floors:
        reached = f"{row.floor / row.seconds[first]:.0%}" if row.floor and first in row.seconds else ""
        last = [f"{row.floor * 1e3:.3g}" if row.floor else "", *last, reached]
    return table_line([row.kernel, *map(cell, table.contestants), *last])


def foot(table: Table) -> str:
    """Geometric means over the kernels that each contestant ran, and who was left out."""
    first, *others = table.contestants

    def lead(row: Row, name: str) -> float | None:
        return row.seconds[name] / row.seconds[first] if {name, first} <= row.seconds.keys() else None

    means = [_times(_mean(row.speed(name) for row in table.rows)) for name in table.contestants]
    leads = [_times(_mean(lead(row, name) for row in table.rows)) for name in others]
    blank = [""] * (3 if table.has_floors else 1)
    lines = [table_line(["Score", *means, *blank]), table_line(["Lead over it", "", *leads, *blank])]
    return "\n".join([*lines, "", *_left_out(table)]).rstrip()


def _left_out(table: Table) -> Iterator[str]:
    kernels: dict[tuple[str, str], list[str]] = defaultdict(list)
    for row in table.rows:
        for pair in row.missing.items():
            kernels[pair].append(row.kernel)
    for (name, what), lacking in kernels.items():
        where = f" of {', '.join(lacking)}" if any(name in row.seconds for row in table.rows) else ""
        yield f"- {PEERS.get(name, name)} was left out{where}: {what} is not installed."


def scores(tables: Sequence[Table]) -> str:
    lines = ["## Scores", "", f"| Set | Against the fastest peers | Slowest | Under {_BEHIND}x |", "|---|---|---|---|"]
    for table in tables:
        cells = ["no peer ran", "", ""]
        if speeds := table.speeds:
            slowest, behind = min(speeds, key=speeds.__getitem__), sum(speed < _BEHIND for speed in speeds.values())
            cells = [_times(table.score), f"{slowest}, {_times(speeds[slowest])}", f"{behind} of {len(speeds)}"]
        lines.append(f"| {' | '.join([table.title, *cells])} |")
    return "\n".join(lines)


def _mean(ratios: Iterable[float | None]) -> float | None:
    return geometric_mean(known) if (known := [ratio for ratio in ratios if ratio]) else None


def _times(ratio: float | None) -> str:
    return f"{ratio:.2f}x" if ratio else ""


def markdown(tables: Sequence[Table]) -> str:
    parts = ("\n".join([head(table), *(line(table, row) for row in table.rows), foot(table)]) for table in tables)
    return "\n\n".join([scores(tables), *parts]) + "\n"


def as_json(tables: Sequence[Table]) -> str:
    sets = {table.name: {"score": table.score, "rows": [row._asdict() for row in table.rows]} for table in tables}
    return json.dumps({"format": 2, "sets": sets}, indent=1)
