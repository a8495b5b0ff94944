"""Races Lanewise against its peers on this machine. See docs/performance.md."""

import argparse
import math
import signal
import sys
from collections.abc import Callable, Collection
from contextlib import ExitStack, closing
from importlib.util import find_spec
from pathlib import Path

from benchmarks.cpu import report
from benchmarks.cpu.cases import ROOT
from benchmarks.cpu.contestant import Contestant
from benchmarks.cpu.jit.inputs import INPUTS
from benchmarks.cpu.problem import Missing
from benchmarks.cpu.report import PEERS, Table
from benchmarks.cpu.sets import CASES, SCORED, SETS, TWELVE, WIDE


def names(valid: Collection[str] | None = None) -> Callable[[str], list[str]]:
    def listed(text: str) -> list[str]:
        given = [] if text == "none" else text.split(",")
        if valid and (unknown := [name for name in given if name not in valid]):
            raise argparse.ArgumentTypeError(f"unknown {', '.join(unknown)}; choose from {', '.join(valid)}")
        return given

    return listed


def scale(text: str) -> str:
    if text != "odd" and not 0 < float(text) < math.inf:
        raise argparse.ArgumentTypeError("give a factor above 0, or odd")
    return text


def rounds(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("give at least 1")
    return int(text)


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks.cpu", description=__doc__)
    add = parser.add_argument
    others = ["jit", "compile", "growth", "call"]
    add("benchmark", nargs="?", choices=[*SETS, *others], help=f"by default {', '.join(SCORED)}")
    add("-k", "--kernels", help="only these, with commas")
    add("-p", "--peers", type=names(PEERS), help=f"some of {','.join(PEERS)}, or none")
    add("-l", "--lanewise", type=names(), default=["cpu"], help="Lanewise's columns: targets, cpp, or none")
    add("--scale", type=scale, default="1", help="a factor for every size, or odd")
    add("--service", metavar="URL", help="get Lanewise's kernels from a running service")
    add("--rounds", type=rounds, default=3, help="turns for each contestant")
    add("--duration", type=float, default=0.08, help="seconds that a turn lasts")
    add(
        "-o",
        "--output",
        type=Path,
        metavar="FOLDER",
        default=ROOT / "build" / "race",
        help="for race.md, race.svg and race.json; by default build/race",
    )
    args = parser.parse_args()
    try:
        args.kernels = args.kernels and names(INPUTS if args.benchmark == "jit" else CASES)(args.kernels)
    except argparse.ArgumentTypeError as error:
        parser.error(f"argument -k/--kernels: {error}")
    return args


def kernels_by_set(args: argparse.Namespace) -> dict[str, list[str]]:
    if args.benchmark:
        return {args.benchmark: args.kernels or list(SETS[args.benchmark].cases)}
    if not args.kernels:
        return {name: list(SETS[name].cases) for name in SCORED}
    homes = {kernel: next(name for name in SETS if kernel in SETS[name].cases) for kernel in args.kernels}
    return {name: [kernel for kernel in homes if homes[kernel] == name] for name in SETS if name in homes.values()}


def race_set(name: str, kernels: list[str], args: argparse.Namespace) -> Table:
    from benchmarks.cpu.race import race

    peers = SETS[name].peers
    if args.peers is not None:  # a set that is named may be raced against any peer
        peers = [peer for peer in args.peers if args.benchmark or peer in peers]
    entries = {"Lanewise" if kind == "cpu" else kind: ("lanewise", kind, args.service) for kind in args.lanewise}
    entries |= {peer: (peer,) for peer in peers}
    table = Table(name, kernels, list(entries), [])
    if not entries:
        return table
    with ExitStack() as stack:
        contestants = {name: stack.enter_context(closing(Contestant(*entry))) for name, entry in entries.items()}
        print(report.head(table))
        for row in race(kernels, contestants, args.scale, args.rounds, args.duration):
            table.rows.append(row)
            print(report.line(table, row), flush=True)
    print(report.foot(table), end="\n\n")
    return table


def save(tables: list[Table], folder: Path) -> None:
    (folder / "race.md").write_text(report.markdown(tables))
    (folder / "race.json").write_text(report.as_json(tables))
    (folder / "race.svg").unlink(missing_ok=True)  # an earlier run's would not match
    if not (scored := [table for table in tables if table.score]):
        ending = "with no peer there is no chart"
    elif not find_spec("matplotlib"):
        ending = "there is no chart, since matplotlib is not installed"
    else:
        from benchmarks.cpu import chart

        chart.draw(scored, folder / "race.svg")
        ending = "the chart is race.svg"
    print(f"\nWrote race.md and race.json in {folder}; {ending}.")


def run_race(args: argparse.Namespace) -> int:
    args.output.mkdir(parents=True, exist_ok=True)
    tables = [table for each in kernels_by_set(args).items() if (table := race_set(*each, args)).rows]
    if not tables:
        sys.exit("there is no one to time")
    print(report.scores(tables))
    save(tables, args.output)
    return any(row.failed for table in tables for row in table.rows)


def run_other(args: argparse.Namespace) -> None:
    from benchmarks.cpu import compile_time, python_call, small_call
    from benchmarks.cpu.jit import race

    if args.benchmark == "jit":
        race.against_numba(args.kernels or list(INPUTS), args.rounds, args.duration)
    elif args.benchmark == "compile":
        kernels = args.kernels or [*TWELVE, *WIDE]
        if others := [name for name in kernels if name not in TWELVE]:
            compile_time.alone(others, args.rounds)
            print()
        if in_c := [name for name in kernels if name in TWELVE]:
            compile_time.against_gcc(in_c, args.rounds)
    elif args.benchmark == "growth":
        compile_time.growth(args.rounds)
    else:
        small_call.against_gcc(args.rounds, args.duration)
        print()
        python_call.overhead(args.rounds, args.duration)


def main() -> int:
    args = arguments()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))  # or the stopped contestants would be left behind
    if args.benchmark in (None, *SETS):
        return run_race(args)
    try:
        run_other(args)
    except Missing as missing:
        sys.exit(f"{missing} is not installed")
    return 0


if __name__ == "__main__":
    sys.exit(main())
