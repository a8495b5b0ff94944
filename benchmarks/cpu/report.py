"""The race's table and chart."""

import json
from collections.abc import Sequence
from pathlib import Path
from statistics import geometric_mean
from typing import NamedTuple

from benchmarks.cpu.cases import Sizes

TITLES = {"numpy": "NumPy", "gcc": "gcc", "numba": "Numba", "inductor": "Inductor", "xla": "XLA", "halide": "Halide"}


class Row(NamedTuple):
    kernel: str
    sizes: Sizes
    floor: float
    seconds: dict[str, float]
    failed: list[str]

    def speed(self, name: str) -> float | None:
        """The fastest peer's time over this contestant's."""
        peers = [seconds for peer, seconds in self.seconds.items() if peer in TITLES]
        return min(peers) / self.seconds[name] if peers and name in self.seconds else None


def table_line(cells: Sequence[str]) -> str:
    return f"| {cells[0]:<13} | " + " | ".join(f"{cell:>9}" for cell in cells[1:]) + " |"


def table_head(titles: Sequence[str]) -> str:
    return table_line(titles) + "\n" + table_line(["-" * 13, *["--------:"] * (len(titles) - 1)])


def head(names: Sequence[str]) -> str:
    return table_head(["Kernel (ms)", *(TITLES.get(name, name) for name in names), "Floor", "vs best", "of floor"])


def line(row: Row, names: Sequence[str]) -> str:
    """The last two columns are about the first contestant."""

    def cell(name: str) -> str:
        if name not in row.seconds:
            return "failed" if name in row.failed else ""
        time = f"{row.seconds[name] * 1e3:.3g}"
        return f"**{time}**" if row.seconds[name] == min(row.seconds.values()) else time

    reached = f"{row.floor / row.seconds[names[0]]:.0%}" if names[0] in row.seconds else ""
    return table_line([row.kernel, *map(cell, names), f"{row.floor * 1e3:.3g}", _times(row.speed(names[0])), reached])


def foot(rows: Sequence[Row], names: Sequence[str]) -> str:
    """Geometric means over the kernels that each contestant ran."""

    def mean(ratios: Sequence[float | None]) -> str:
        return _times(geometric_mean(known) if (known := [ratio for ratio in ratios if ratio]) else None)

    def lead(row: Row, name: str) -> float | None:
        return row.seconds[name] / row.seconds[names[0]] if {name, names[0]} <= row.seconds.keys() else None

    scores = [mean([row.speed(name) for row in rows]) for name in names]
    leads = [mean([lead(row, name) for row in rows]) for name in names[1:]]
    return table_line(["Score", *scores, "", "", ""]) + "\n" + table_line(["Lead over it", "", *leads, "", "", ""])


def _times(ratio: float | None) -> str:
    return f"{ratio:.2f}x" if ratio else ""


def save(rows: Sequence[Row], names: Sequence[str], folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    table = [head(names), *(line(row, names) for row in rows), foot(rows, names)]
    (folder / "race.md").write_text("\n".join(table) + "\n")
    (folder / "race.json").write_text(json.dumps({"format": 1, "rows": [row._asdict() for row in rows]}, indent=1))
    _chart(rows, names, folder / "race.svg")


def _chart(rows: Sequence[Row], names: Sequence[str], path: Path) -> None:
    import matplotlib
    from matplotlib.figure import Figure

    matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "race"})
    figure = Figure(figsize=(8, 1.4 + 0.34 * len(rows)), layout="constrained")
    axes, places = figure.subplots(), range(len(rows))
    speeds = {name: [row.speed(name) or float("nan") for row in rows] for name in names}
    axes.barh(places, speeds[names[0]], 0.62, color="#9ecae1", label=TITLES.get(names[0], names[0]))
    for place, speed in enumerate(speeds[names[0]]):  # past the line at 1, where the fastest peer's marker sits
        axes.text(max(1, speed) + 0.03, place, f"{speed:.2f}", va="center", fontsize=8)
    for at, name in enumerate(names[1:]):
        marker = "osD^vPX*"[at % 8]
        axes.scatter(speeds[name], places, 22, f"C{at + 1}", marker=marker, label=TITLES.get(name, name), zorder=3)
    axes.axvline(1, color="0.3", linewidth=0.8)
    axes.set_yticks(places, [row.kernel for row in rows])
    axes.invert_yaxis()
    axes.set_xlabel("Speed relative to each kernel's fastest peer (more is faster)")
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper center", ncols=min(len(names), 7), frameon=False, fontsize=9)
    figure.savefig(path, metadata={"Date": None, "Creator": None})
