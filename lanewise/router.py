"""Compiles for the best of a request's candidates, and says why each won or lost."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from lanewise import registry
from lanewise.decisions import Decision
from lanewise.errors import CompileError, RequestError
from lanewise.plugin import Job, Output
from lanewise.program import Program
from lanewise.request import Candidate, Request
from lanewise.routing.workload import ASSUMED_SIZE, Survey

_SERIAL_BELOW = 2  # operations that can run at once, on average


def route(request: Request, program: Program, job_for: Callable[[Candidate], Job]) -> tuple[Candidate, Output]:
    """The least estimated time wins, and of equals the first listed. One that refuses the kernel gives way."""
    jobs = {candidate: job_for(candidate) for candidate in request.candidates if not candidate.unavailable}
    given = request.options.sizes | request.options.bind
    survey = Survey(program, given)
    seconds = {each: registry.backend(each.backend).estimate(job, survey.workload) for each, job in jobs.items()}
    refusals: dict[Candidate, CompileError | RequestError] = {}
    for chosen in sorted(jobs, key=seconds.__getitem__):
        try:
            output = registry.backend(chosen.backend).compile(jobs[chosen])
        except (CompileError, RequestError) as error:
            refusals[chosen] = error
            continue
        verdicts = [_verdict(each, chosen, seconds, refusals.get(each)) for each in request.candidates]
        decision = _decision(program, survey, given, chosen, verdicts)
        return chosen, replace(output, decisions=(decision, *output.decisions))
    raise next(iter(refusals.values()))


def first_usable(request: Request, kernel: str, chosen: Candidate) -> Decision:
    """The decision for a source that bypasses the loop IR, and so has no estimate."""
    verdicts = [_verdict(each, chosen, {}, None) for each in request.candidates]
    reason = f"{chosen.target} is the first candidate that compiles {request.language}"
    details = {"target": chosen.target, "candidates": verdicts}
    return Decision(f"{kernel}:route", "route", "applied", kernel, 1, "first-usable", reason, details=details)


def _verdict(
    candidate: Candidate, chosen: Candidate, seconds: dict[Candidate, float], refusal: Exception | None
) -> dict[str, Any]:
    estimate = seconds.get(candidate)
    if candidate.unavailable:
        code, reason = "unavailable", candidate.unavailable
    elif refusal:
        code, reason = "refused", str(refusal)
    elif candidate == chosen:
        code, reason = "chosen", "no other candidate that accepts the kernel is estimated to be faster"
    elif estimate is None or estimate == seconds[chosen]:
        code, reason = "listed-later", f"it is no better than {chosen.target}, which is listed before it"
    else:
        code, reason = "slower", f"about {_time(estimate)} a call, against {_time(seconds[chosen])} on {chosen.target}"
    return {
        "target": candidate.target,
        "outcome": "won" if candidate == chosen else "lost",
        "code": code,
        "reason": reason,
        "estimated_seconds": estimate and float(f"{estimate:.3g}"),
    }


def _decision(
    program: Program, survey: Survey, given: dict[str, int], chosen: Candidate, verdicts: list[dict[str, Any]]
) -> Decision:
    kernel, workload = program.kernel, survey.workload
    sizes = {size.name: given.get(size.name, ASSUMED_SIZE) for size in kernel.sizes}
    assumed = [name for name in sizes if name not in given]
    if not any(verdict["code"] in ("slower", "listed-later") for verdict in verdicts):
        code, why = "only-candidate", "it is the only candidate that is available and accepts the kernel"
    elif survey.serial_loop and workload.parallelism < _SERIAL_BELOW:
        loop, blocker = survey.serial_loop
        code, why = "serial", f"the loop on line {loop.loc.line} runs in order, as {blocker.reason}"
    else:
        at = ", ".join(f"{name} = {size}{' (assumed)' if name in assumed else ''}" for name, size in sizes.items())
        work = f"{workload.operations:.2g} operations, {workload.parallelism:.2g} at once"
        code, why = "cheapest", f"{f'at {at} ' if at else ''}it is estimated fastest for {work}"
    losers = "".join(f"; {each['target']}: {each['reason']}" for each in verdicts if each["outcome"] == "lost")
    details = {
        "target": chosen.target,
        "candidates": verdicts,
        "sizes": sizes,
        "assumed_sizes": assumed,
        "operations": round(workload.operations),
        "bytes": round(workload.memory_bytes),
        "parallelism": round(workload.parallelism),
    }
    reason = f"{chosen.target} was picked: {why}{losers}"
    line = max(kernel.loc.line, 1)
    return Decision(f"{kernel.name}:route", "route", "applied", kernel.name, line, code, reason, details=details)


def _time(seconds: float) -> str:
    scale, unit = next((pair for pair in ((1, "s"), (1e-3, "ms")) if seconds >= pair[0]), (1e-6, "us"))
    return f"{seconds / scale:.3g} {unit}"
