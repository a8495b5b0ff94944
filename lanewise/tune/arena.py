"""Compiles, checks and times candidates, each in a process of its own, which a crash takes with it."""

import time
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from lanewise import ir, pipeline
from lanewise.bench.timing import median_seconds
from lanewise.errors import KernelError, LimitError, RequestError, ScheduleError
from lanewise.request import Request
from lanewise.result import Result
from lanewise.status import Status
from lanewise.tune.answers import Answer, answers
from lanewise.tune.duel import Score, duel
from lanewise.tune.leeway import leeway_of
from lanewise.tune.samples import Kind, Memory, Samples
from lanewise.tune.search import Bug, Skipped
from lanewise.tune.steps import Steps
from lanewise.verify import Promise, Verdict, edge_trials, verify_isolated
from lanewise.verify.isolation import Crash, Silence, isolated

TURN = 0.015  # seconds
_FIRST_PATIENCE, _LEAST_PATIENCE, _TIMES_DEFAULT = 120, 5, 20


class _Check(NamedTuple):
    kind: Kind
    memory: Memory
    answers: list[Answer]
    seconds: float  # of the default's one cold call


class Arena:
    def __init__(self, request: Request, kernel: ir.Kernel, default: Result, samples: Samples) -> None:
        self._request, self._kernel, self._samples = request, kernel, samples
        self._leeway = leeway_of(kernel, request.options.math)
        self._updated = [param.name for param in default.signature if param.role == "inout"]
        self._libraries = {default.artifact("library")}
        self._timed = self._timed_check(default)
        self._patience = max(_LEAST_PATIENCE, _TIMES_DEFAULT * self._timed.seconds)
        others: list[Kind] = ["random"]
        if self._leeway.buffers:
            others.append("whole")
        if any(not buffer.dtype.is_float for buffer in kernel.buffers):
            others.append("wide")
        # A kernel need not accept these, and may take far longer on them.
        longest = _TIMES_DEFAULT * max(self._timed.seconds, TURN)
        checks = (self._check(default, kind, self._patience) for kind in others)
        self._checks = [self._timed, *(each for each in checks if isinstance(each, _Check) and each.seconds < longest)]

    def challenge(self, steps: Steps, incumbent: Result) -> tuple[Result, Score]:
        """Raises Bug or Skipped."""
        try:
            result, *_, score = isolated(partial(self._challenge, steps, incumbent), self._patience)
        except Silence as silence:
            raise Skipped("too slow") from silence
        except (ScheduleError, LimitError) as error:
            raise Skipped("illegal") from error
        except (Bug, Skipped):
            raise
        except Exception as error:
            raise Bug(str(error) if isinstance(error, Crash) else f"it raised {error!r}") from error
        assert isinstance(result, Result) and isinstance(score, Score)
        self._libraries.add(result.artifact("library"))
        return result, score

    def rematch(self, challenger: Result, incumbent: Result) -> Score:
        """Raises Bug."""
        try:
            *_, score = isolated(partial(self._duel, challenger, incumbent), _FIRST_PATIENCE)
        except Crash as crash:
            raise Bug(str(crash)) from crash
        return score

    def verify(self, result: Result) -> int:
        """The number of calls whose values agree with the interpreter's. Raises Bug."""
        promise = Promise.of(result.target, self._request.options.math)
        trials = edge_trials(self._kernel, self._request.options.bind)
        findings = verify_isolated(self._kernel, result.load, trials, promise)
        for finding in findings:
            if finding.verdict is Verdict.MISMATCH:
                raise Bug(f"it disagrees with the interpreter at {finding.trial}: {finding.detail}")
        return sum(finding.verdict in (Verdict.EXACT, Verdict.CLOSE) for finding in findings)

    def _timed_check(self, default: Result) -> _Check:
        for kind in ("positive", "binary"):
            check = self._check(default, kind, _FIRST_PATIENCE)
            if isinstance(check, _Check):
                return check
        if isinstance(check, Crash):
            raise RequestError(f"the default schedule did not get through made-up data: {check}")
        assert isinstance(check, KernelError)
        if check.status is Status.UNSUPPORTED_CPU or (check.status is None and "cannot be loaded" in str(check)):
            raise RequestError(f"tune runs code on this machine, which cannot run {default.target}: {check}")
        advice = "; give it data of your own with --input" if check.status is Status.BAD_INDEX else ""
        raise RequestError(f"{default.kernel} refuses the call: {check}{advice}")

    def _check(self, default: Result, kind: Kind, patience: float) -> _Check | KernelError | Crash:
        memory, samples = self._samples.make(kind), self._samples

        def run() -> Iterator[tuple[Memory, Memory | None, float]]:
            loaded, start = default.load(), time.perf_counter()
            results = samples.results(loaded, memory)
            seconds, nudged = time.perf_counter() - start, None
            if kind != "whole":
                nudged = samples.results(loaded, samples.nudged(memory)) if self._leeway.buffers else {}
            yield results, nudged, seconds

        try:
            ((results, nudged, seconds),) = isolated(run, patience)
        except (KernelError, Crash) as error:
            return error
        return _Check(kind, memory, list(answers(samples.outputs, self._leeway, results, nudged)), seconds)

    def _challenge(self, steps: Steps, incumbent: Result) -> Iterator[Result | Score | None]:
        result = pipeline.run(replace(self._request, options=replace(self._request.options, schedule=steps)))
        if result.artifact("library") in self._libraries:
            raise Skipped("same code")
        yield result
        loaded = result.load()
        for check in self._checks:
            got = self._samples.results(loaded, check.memory)
            for answer in check.answers:
                if fault := answer.fault(got[answer.name]):
                    raise Bug(f"on {check.kind} values, {fault}")
            yield None  # a sign of life
        yield from self._duel(result, incumbent)

    def _duel(self, challenger: Result, incumbent: Result) -> Iterator[Score]:
        """Both get the very same buffers, since their addresses can change a kernel's speed."""
        initial = self._timed.memory
        memory = self._samples.for_a_call(initial)

        def reset() -> None:
            for name in self._updated:
                np.copyto(memory[name], initial[name])

        old, new = (self._samples.bound(each.load(), memory) for each in (incumbent, challenger))
        return duel(partial(median_seconds, old, TURN, reset), partial(median_seconds, new, TURN, reset))
