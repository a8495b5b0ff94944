"""The way of a kernel: front end, analyses, back end."""

from dataclasses import replace

from lanewise import abi, registry
from lanewise.analysis.ranges import LARGEST_SIZE
from lanewise.errors import Diagnostic, LimitError, RequestError
from lanewise.intake import kernel_of
from lanewise.ir import Kernel
from lanewise.ir.views import view_decisions
from lanewise.options import Options
from lanewise.passes.shared import analyse
from lanewise.plugin import DirectFrontend, DirectJob, DirectOutput, Frontend, Job, Output
from lanewise.request import Candidate, Request, toolchain
from lanewise.result import Result
from lanewise.router import first_usable, route


def run(request: Request) -> Result:
    """Compiles in this process, with no cache."""
    frontend = registry.frontend(request.language)
    if isinstance(frontend, DirectFrontend):
        chosen, compiled = _directly(frontend, request)
    else:
        chosen, compiled = _through_ir(frontend, request)
    output = compiled.output
    size, most = sum(len(artifact.content) for artifact in output.artifacts), request.limits.artifact_bytes
    if size > most:
        raise LimitError(f"the artifacts have {size} bytes; the limit artifact_bytes is {most}", "artifact_bytes")
    return Result(
        id=request.key,
        backend=chosen.backend,
        target=chosen.target,
        kernel=compiled.kernel,
        symbol=compiled.symbol,
        signature=compiled.signature,
        toolchain=dict(toolchain(request.language, chosen.backend)),
        warnings=output.warnings,
        artifacts=output.artifacts,
        decisions=output.decisions,
    )


def _directly(frontend: DirectFrontend, request: Request) -> tuple[Candidate, DirectOutput]:
    chosen = next(candidate for candidate in request.candidates if not candidate.unavailable)
    job = DirectJob(request.source, request.entry, chosen.target, chosen.emit, request.options, request.limits)
    compiled = frontend.compile(job)
    if not request.routed:
        return chosen, compiled
    decisions = (first_usable(request, compiled.kernel, chosen), *compiled.output.decisions)
    return chosen, replace(compiled, output=replace(compiled.output, decisions=decisions))


def _through_ir(frontend: Frontend, request: Request) -> tuple[Candidate, DirectOutput]:
    kernel, warnings = kernel_of(frontend, request)
    options, strays = _sizes_checked(request.options, kernel)
    program = analyse(kernel, options, keep_history=any("passes" in each.emit for each in request.candidates))
    symbol = options.symbol or abi.safe_symbol(kernel.name)

    def job_for(candidate: Candidate) -> Job:
        return Job(program, candidate.target, candidate.emit, options, symbol)

    if request.routed:
        chosen, output = route(request, program, job_for)
    else:
        (chosen,) = request.candidates
        output = registry.backend(chosen.backend).compile(job_for(chosen))
    decisions = (*output.decisions, *view_decisions(kernel))
    whole = Output(output.artifacts, decisions, (*warnings, *strays, *output.warnings))
    return chosen, DirectOutput(kernel.name, symbol, abi.signature(program, options), whole)


def _sizes_checked(options: Options, kernel: Kernel) -> tuple[Options, list[Diagnostic]]:
    """A stray name in `bind` is an error. One in `sizes` only warns, so that many kernels can share the option."""
    names = [size.name for size in kernel.sizes]
    for name, size in options.bind.items():
        if name not in names:
            raise RequestError(
                f"bind names {name:.80}, which {kernel.name} lacks; its sizes: {', '.join(names) or 'none'}"
            )
        if size > LARGEST_SIZE:
            raise RequestError(f"bind.{name} is {size}, but a size is at most {LARGEST_SIZE}")
    integers = {*names, *(scalar.name for scalar in kernel.scalars if scalar.type.is_integer)}
    if not (strays := ", ".join(name for name in options.sizes if name not in integers)):
        return options, []
    message = f"options.sizes names {strays:.200}, which {kernel.name} lacks; its sizes: {', '.join(names) or 'none'}"
    warning = Diagnostic.at(kernel.loc, "unknown-size", message)
    return replace(options, sizes={name: size for name, size in options.sizes.items() if name in integers}), [warning]
