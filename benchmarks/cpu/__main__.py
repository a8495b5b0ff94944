"""Races Lanewise against its peers on this machine. See docs/performance.md."""

import argparse
import signal
import sys
from collections.abc import Callable, Collection
from contextlib import ExitStack, closing
from pathlib import Path

from benchmarks.cpu import report
from benchmarks.cpu.cases import CASES, SETS, scaled
from benchmarks.cpu.contestant import PEERS, Contestant


def names(valid: Collection[str] | None = None) -> Callable[[str], list[str]]:
    def listed(text: str) -> list[str]:
        given = [] if text == "none" else text.split(",")
        if valid and (unknown := [name for name in given if name not in valid]):
            raise argparse.ArgumentTypeError(f"unknown {', '.join(unknown)}; choose from {', '.join(valid)}")
        return given

    return listed


def scale(text: str) -> str:
    scaled({"N": 1}, text)
    return text


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks.cpu", description=__doc__)
    add = parser.add_argument
    add("benchmark", nargs="?", default="speed", choices=[*SETS, "compile", "growth", "call"])
    add("-k", "--kernels", type=names(CASES), help="kernels in place of the set's, with commas")
    add("-p", "--peers", type=names(PEERS), help=f"some of {','.join(PEERS)}, or none")
    add("-l", "--lanewise", type=names(), default=["cpu"], help="Lanewise's columns: targets, cpp, or none")
    add("--scale", type=scale, default="1", help="a factor for every size, or odd")
    add("--service", metavar="URL", help="get Lanewise's kernels from a running service")
    add("--rounds", type=int, default=3, help="turns for each contestant")
    add("--duration", type=float, default=0.08, help="seconds that a turn lasts")
    add("-o", "--output", type=Path, metavar="FOLDER", help="where to write race.md, race.svg and race.json")
    return parser.parse_args()


def run_race(args: argparse.Namespace) -> int:
    from benchmarks.cpu.race import race

    peers = args.peers if args.peers is not None else ["numpy"] if args.benchmark == "matmul" else PEERS
    entries = {"Lanewise" if kind == "cpu" else kind: ("lanewise", kind, args.service) for kind in args.lanewise}
    entries |= {peer: (peer,) for peer in peers}
    if not entries:
        sys.exit("there is no one to time")
    columns, rows = list(entries), []
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))  # or the stopped contestants would be left behind
    with ExitStack() as stack:
        contestants = {name: stack.enter_context(closing(Contestant(*entry))) for name, entry in entries.items()}
        print(report.head(columns))
        for row in race(
            args.kernels or list(SETS[args.benchmark]), contestants, args.scale, args.rounds, args.duration
        ):
            rows.append(row)
            print(report.line(row, columns), flush=True)
    print(report.foot(rows, columns))
    if args.output:
        report.save(rows, columns, args.output)
    return any(row.failed for row in rows)


def main() -> int:
    args = arguments()
    if args.benchmark in SETS:
        return run_race(args)
    from benchmarks.cpu import compile_time, python_call, small_call

    if args.benchmark == "compile":
        compile_time.against_gcc(args.kernels or list(SETS["speed"]), args.rounds)
    elif args.benchmark == "growth":
        compile_time.growth(args.rounds)
    else:
        small_call.against_gcc(args.rounds, args.duration)
        print()
        python_call.overhead(args.rounds, args.duration)
    return 0


if __name__ == "__main__":
    sys.exit(main())
