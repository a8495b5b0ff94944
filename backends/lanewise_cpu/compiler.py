"""One compile for a CPU: schedule, lower, emit, and check the log against the assembly."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from lanewise import abi
from lanewise.codegen.llvm import codegen
from lanewise.codegen.llvm.artifacts import Makers, native_makers
from lanewise.codegen.llvm.checking import checked
from lanewise.codegen.llvm.entry import emit_module
from lanewise.codegen.llvm.listing import Listing
from lanewise.codegen.llvm.targets import Target, variants
from lanewise.cpu.estimates import Profiled
from lanewise.cpu.pipeline import lower
from lanewise.decisions import Decision
from lanewise.errors import RequestError
from lanewise.plugin import Artifact, Job, Output
from lanewise.printouts import printouts


def compile_job(job: Job) -> Output:
    program, options, symbol = job.program, job.options, job.symbol
    targets = variants(job.target.removeprefix("cpu:"))
    target = targets[-1]
    if target.is_windows and "library" in job.emit:
        raise RequestError(f"{job.target} has no library; emit object and header, and link those")
    if len(targets) > 1 and (options.schedule is not None or "schedule" in job.emit):
        raise RequestError(f"{job.target} has a schedule for each of its CPUs; name one, such as cpu:{target.cpu}")
    made = {each: Profiled(program, lower(program, each.machine)) for each in targets}
    module = emit_module([(each.using(made[each].lowered.dots), made[each].tagged.kernel) for each in targets], symbol)
    listing = Listing(codegen.module_assembly(module))
    object_file = cache(lambda: codegen.assemble(listing.text, target))
    portable = targets[len(targets) // 2]  # source code holds one schedule: of several, that for x86-64-v3
    makers: Makers = {
        **native_makers(symbol, target, module.text(), listing.text, object_file),
        "header": lambda: abi.header(job),
        "cpp": lambda: _cpp(job, portable),
        "python": lambda: _package(job, portable),
        **printouts(symbol, made[portable].lowered),
    }
    reports = [checked(made[each], listing, each, at) for at, each in enumerate(targets)]
    return Output(tuple(makers[kind]() for kind in job.emit), _merged(targets, reports))


def _cpp(job: Job, target: Target) -> Artifact:
    from lanewise_cpu.cpp import cpp_source  # most processes never need it

    return Artifact("cpp", f"{job.symbol}.cpp", cpp_source(job, target).encode())


def _package(job: Job, target: Target) -> Artifact:
    from lanewise_cpu.package import source_package

    return source_package(job, target)


def _merged(targets: Sequence[Target], reports: Sequence[tuple[Decision, ...]]) -> tuple[Decision, ...]:
    """Of several variants, each decision as the best that has it made it, with what became of it in each."""
    if len(reports) == 1:
        return reports[0]
    by_id: dict[str, dict[str, Decision]] = {}
    for target, decisions in zip(targets, reports, strict=True):
        for decision in decisions:
            by_id.setdefault(decision.id, {})[target.cpu] = decision
    merged = []
    for made in by_id.values():
        cpu, best = next(iter(made.items()))
        levels = {level: {"outcome": each.outcome, "code": each.code, **each.details} for level, each in made.items()}
        guard = " and ".join(filter(None, (f"cpu == {cpu!r}", best.details.get("guard"))))
        merged.append(replace(best, details=best.details | {"guard": guard, "levels": levels}))
    return tuple(sorted(merged, key=lambda decision: decision.line))
