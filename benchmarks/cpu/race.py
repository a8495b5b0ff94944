"""Times every contestant on each kernel, taking turns."""

import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from benchmarks.cpu.cases import scaled
from benchmarks.cpu.contestant import Contestant, Failure
from benchmarks.cpu.problem import Missing, Problem
from benchmarks.cpu.report import Row
from benchmarks.cpu.sets import CASES, source_of
from lanewise.bench import machine, work
from lanewise.frontend import parse
from lanewise.limits import Limits


def race(
    kernels: Sequence[str], contestants: Mapping[str, Contestant], scale: str, rounds: int, duration: float
) -> Iterator[Row]:
    for kernel in kernels:
        problem = Problem.make(kernel, scaled(CASES[kernel].sizes, scale))
        row = Row(kernel, problem.sizes, None if problem.is_plain else floor(problem), {}, [], {})
        running = dict(contestants)
        with tempfile.TemporaryDirectory() as folder:
            problem.save(path := Path(folder, "problem"))
            for turn in range(rounds + 1):
                for name, contestant in list(running.items()):
                    try:
                        if turn:
                            row.seconds[name] = min(contestant.time(duration), row.seconds.get(name, float("inf")))
                        elif not contestant.prepare(path):
                            del running[name]
                    except Missing as missing:
                        row.missing[name] = str(missing)
                        del running[name]
                    except Failure as failure:
                        print(f"{name} failed on {kernel}: {failure}", file=sys.stderr)
                        row.failed.append(name)
                        row.seconds.pop(name, None)
                        del running[name]
        yield row._replace(floor=row.floor and min(row.floor, floor(problem)))


def floor(problem: Problem) -> float:
    """Seconds that this machine needs to move the kernel's bytes or to do its arithmetic, whichever is longer."""
    kernel, _ = parse(source_of(problem.name), None, Limits())
    needs = work.estimate(kernel, problem.sizes)
    return max(
        (needs.read + needs.written) / machine.bandwidth(needs.read, needs.written),
        (needs.flops or 0) / machine.flop_rate(needs.precision),
    )
