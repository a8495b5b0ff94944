"""Races the torch.compile back end against eager PyTorch and Inductor with freezing. See docs/performance.md."""

import argparse
import math
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from statistics import geometric_mean

import numpy as np

from benchmarks.cpu.__main__ import names, rounds
from benchmarks.cpu.cases import CACHE
from benchmarks.torch.contestant import ModelContestant
from benchmarks.torch.models import NAMED, OTHERS, SETS

PEERS = "eager", "inductor"
NOISE = 4  # times eager's own error, past which a result is wrong


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks.torch", description=__doc__)
    add = parser.add_argument
    add("set", nargs="?", choices=SETS, help="by default both")
    add("-m", "--models", type=names(NAMED | OTHERS), help="only these, with commas")
    add("--no-inductor", action="store_true", help="race against eager alone")
    add("--cold", action="store_true", help="start with empty caches, so that the first call is a cold compile")
    add("--memory", action="store_true", help="time nothing, and compare peak memory with eager's and aot_eager's")
    add("--rounds", type=rounds, default=5, help="turns for each contestant")
    add("--duration", type=float, default=0.4, help="seconds that a turn lasts")
    return parser.parse_args()


def race(name: str, ways: list[str], caches: Path, turns: int, duration: float) -> tuple[float, bool]:
    """Prints a row. Gives the speed against the better peer, and whether the result was right."""
    with ExitStack() as stack:
        running = {way: stack.enter_context(closing(ModelContestant(name, way, caches))) for way in [*ways, "f64"]}
        exact = running.pop("f64").ask(["result"])
        for each in running.values():  # all have loaded, and are stopped, before any is timed
            each.ask(["loaded"])
        first = {way: each.ask(["first_call"]) for way, each in running.items()}
        errors = [np.abs(running[way].ask(["result"]) - exact).max() for way in ways[:2]]
        best = dict.fromkeys(ways, math.inf)
        for _ in range(turns):
            best = {way: min(best[way], each.ask(["seconds", duration])) for way, each in running.items()}
        peaks = [running[way].ask(["peak_bytes"]) >> 20 for way in ways[:2]]
        share = running["lanewise"].ask(["share_in_operators"])
    speed = min(best[way] for way in ways[1:]) / best["lanewise"]
    cells = [
        name,
        " / ".join(f"{best[way] * 1e3:.3g}" for way in ways),
        f"{speed:.2f}",
        " / ".join(f"{error:.1e}" for error in errors),
        f"{share:.0%}",
        " / ".join(f"{first[way]:.1f}" for way in ways if way != "eager"),
        " / ".join(map(str, peaks)),
    ]
    print(f"| {' | '.join(cells)} |", flush=True)
    return speed, errors[0] <= NOISE * errors[1]


def weigh(name: str, caches: Path) -> None:
    """Prints a row. `aot_eager` only traces, so what it adds to eager's memory is there with any back end."""
    sizes = []
    for way in ("eager", "aot_eager", "lanewise"):
        with closing(ModelContestant(name, way, caches)) as contestant:
            contestant.ask(["first_call"])
            sizes.append(contestant.ask(["peak_bytes"]))
            sizes += [contestant.ask(["packed_bytes"])] if way == "lanewise" else []
    print(f"| {name} | {' | '.join(str(size >> 20) for size in sizes)} |", flush=True)


@contextmanager
def caches_for(is_cold: bool) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as empty:
        yield Path(empty) if is_cold else CACHE


def main() -> int:
    options, wrong = arguments(), []
    ways = ["lanewise", *PEERS[: 1 if options.no_inductor else None]]
    for title, models in SETS.items():
        chosen = [name for name in models if name in (options.models or models) and options.set in (None, title)]
        if not chosen:
            continue
        if options.memory:
            print(f"\n| Model | Peak MiB: eager | aot_eager | lanewise | Of that, packed weights |\n{'|---' * 5}|")
            for name in chosen:
                with caches_for(options.cold) as caches:
                    weigh(name, caches)
            continue
        print(
            f"\n| Model | ms: {' / '.join(ways)} | Speed | Error: ours / eager's | In PyTorch's operators "
            f"| First call, s: {' / '.join(ways[::2])} | Peak MiB: ours / eager's |\n{'|---' * 7}|"
        )
        speeds = []
        for name in chosen:
            with caches_for(options.cold) as caches:
                speed, is_right = race(name, ways, caches, options.rounds, options.duration)
            speeds.append(speed)
            wrong += [] if is_right else [name]
        print(f"\n{title}: geometric mean {geometric_mean(speeds):.2f}, lowest {min(speeds):.2f}")
    if wrong:
        print(f"more than {NOISE} times eager's error: {', '.join(wrong)}", file=sys.stderr)
    return bool(wrong)


if __name__ == "__main__":
    sys.exit(main())
