"""The race's chart: a panel for each set."""

from collections.abc import Sequence
from pathlib import Path

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from benchmarks.cpu.report import PEERS, Table

_AHEAD, _BEHIND = "#9ecae1", "#fdd0a2"
_MARKERS = "osD^vPX*<>"
_LEAST = 1 / 16  # slower peers are off the chart, which leaves room for the rest


def draw(tables: Sequence[Table], path: Path) -> None:
    matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "race", "font.size": 9})
    heights = [len(table.rows) + 1 for table in tables]
    figure = Figure(figsize=(8, 1.1 + 0.3 * len(tables) + 0.22 * sum(heights)), layout="constrained")
    panels = figure.subplots(len(tables), sharex=True, squeeze=False, height_ratios=heights)[:, 0]
    names = list(dict.fromkeys(name for table in tables for name in table.contestants[1:]))
    for axes, table in zip(panels, tables, strict=True):
        _panel(axes, table, names)
    speeds = [speed for table in tables for speed in table.speeds.values()]
    panels[-1].set_xlim(min(_LEAST, *speeds) / 1.1, max(1.5, *speeds) * 1.5)
    panels[-1].set_xlabel("Speed relative to each kernel's fastest peer (more is faster)")
    legend = {}
    for axes in panels:
        handles, labels = axes.get_legend_handles_labels()
        legend |= zip(labels, handles, strict=True)
    figure.legend(legend.values(), legend, loc="outside upper center", ncols=5, frameon=False)
    figure.savefig(path, metadata={"Date": None, "Creator": None} if path.suffix == ".svg" else None)


def _panel(axes: Axes, table: Table, names: Sequence[str]) -> None:
    """The first contestant's bars start at the fastest peer. `names` gives the others one marker in every panel."""
    first, places = table.contestants[0], range(len(table.rows))
    axes.set_xscale("log", base=2)
    for place, row in enumerate(table.rows):
        if speed := row.speed(first):
            color, side = (_AHEAD, "faster") if speed >= 1 else (_BEHIND, "slower")
            axes.barh(place, speed - 1, 0.7, left=1, color=color, label=f"{PEERS.get(first, first)}, {side}")
            axes.text(max(1, speed) * 1.06, place, f"{speed:.2f}", va="center", fontsize=8)
    for name in table.contestants[1:]:
        if any(speeds := [row.speed(name) for row in table.rows]):
            at, speeds = names.index(name), [speed or float("nan") for speed in speeds]
            marker = _MARKERS[at % len(_MARKERS)]
            axes.scatter(speeds, places, 16, f"C{at}", marker=marker, label=PEERS.get(name, name), zorder=3)
    axes.axvline(1, color="0.3", linewidth=0.8)
    axes.set_yticks(places, [row.kernel for row in table.rows])
    axes.set_ylim(len(table.rows) - 0.3, -0.7)
    axes.set_title(f"{table.title}: {table.score:.2f}x", loc="left", fontweight="bold")
    axes.xaxis.set_major_formatter(lambda value, _: f"{value:g}" if value >= 1 else f"1/{1 / value:g}")
    axes.tick_params(labelbottom=True)
    axes.spines[["top", "right"]].set_visible(False)
