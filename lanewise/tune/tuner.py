"""One run of the tuner, from a kernel's source to a schedule."""

import json
import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Literal, NamedTuple

from lanewise import pipeline, registry
from lanewise.bench.measure import completed
from lanewise.codegen.llvm.targets import BUNDLES, TARGETS
from lanewise.errors import RequestError
from lanewise.intake import kernel_of
from lanewise.interpreter.memory import Array
from lanewise.plugin import DirectFrontend
from lanewise.request import prepare
from lanewise.result import Result
from lanewise.tune.arena import Arena
from lanewise.tune.candidates import Candidates
from lanewise.tune.plans import Planner
from lanewise.tune.samples import Samples
from lanewise.tune.search import Entry, Fault, Search
from lanewise.tune.steps import Steps


class Progress(NamedTuple):
    spent: float  # seconds
    timed: int
    speedup: float
    is_settling: bool = False


class Tuned(NamedTuple):
    result: Result  # compiled with `schedule`; it has the artifacts `library` and `schedule`
    schedule: Steps
    default_schedule: Steps
    speedup: float
    seconds: float | None  # of a call; None if nothing was timed
    default_seconds: float | None
    timed: int
    skipped: dict[str, int]  # by the reason
    verified_calls: int  # in which a new schedule agreed with the interpreter
    ended: Literal["budget", "exhausted", "interrupted"]
    faults: list[Fault]


def tune(
    source: str,
    values: Mapping[str, int | float],
    *,
    language: str = "lanewise",
    entry: str | None = None,
    target: str = "cpu",
    options: Mapping[str, object] | None = None,
    inputs: Mapping[str, Array] | None = None,
    budget: float = 30,
    seed: int = 0,
    watch: Callable[[Progress], None] = lambda _: None,
    clock: Callable[[], float] = time.monotonic,
) -> Tuned:
    """`values` has the kernel's sizes and scalars. A `schedule` among the options is the first candidate."""
    frontend = registry.frontend(language)
    if isinstance(frontend, DirectFrontend):
        raise RequestError(f"{language} source takes no schedule, so it cannot be tuned")
    resolved = prepare(source, language=language, target=target).candidates[0].target
    if (cpu := resolved.partition(":")[2]) in BUNDLES:
        raise RequestError(f"{resolved} has a schedule for each of its CPUs; tune for one, such as cpu")
    if cpu not in TARGETS:
        raise RequestError(f"tune runs code on this machine's CPU, which {resolved} is not for")
    given = prepare(
        source, language=language, entry=entry, target=target, emit=["library", "schedule"], options=options
    )
    for name in sorted(values.keys() & given.options.bind.keys()):
        if values[name] != given.options.bind[name]:
            raise RequestError(f"`{name}` is bound to {given.options.bind[name]}, but given as {values[name]}")
    request = replace(given, options=replace(given.options, schedule=None))
    default, (kernel, _) = pipeline.run(request), kernel_of(frontend, request)
    first = None if given.options.schedule is None else _steps_of(pipeline.run(given))
    samples = Samples(kernel, completed(values, default.signature), inputs or {}, seed)
    candidates = Candidates(Planner(kernel, request.options, TARGETS[cpu].machine, samples.sizes), seed, first)
    search = Search(Arena(request, kernel, default, samples), Entry(_steps_of(default), default))

    def tell(spent: float, is_settling: bool = False) -> None:
        watch(Progress(spent, search.timed, search.best.speedup, is_settling))

    ended: Literal["budget", "exhausted", "interrupted"]
    try:
        ended = "exhausted" if search.run(candidates.around, budget, tell, clock) else "budget"
    except KeyboardInterrupt:
        ended = "interrupted"
    tell(budget, is_settling=True)
    winner, score, verified = search.settle()
    return Tuned(
        result=winner.code,
        schedule=winner.steps,
        default_schedule=search.default.steps,
        speedup=score.speedup if score else 1.0,
        seconds=score.challenger if score else search.default_seconds,
        default_seconds=score.incumbent if score else search.default_seconds,
        timed=search.timed,
        skipped=dict(search.skipped),
        verified_calls=verified,
        ended=ended,
        faults=search.faults,
    )


def _steps_of(result: Result) -> Steps:
    steps: Steps = json.loads(result.artifact("schedule"))
    return steps
