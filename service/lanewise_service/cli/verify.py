"""`lanewise verify`."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lanewise.errors import CompileError, RequestError, unknown
from lanewise_service.cli import arguments
from lanewise_service.cli.listing import print_diagnostics
from lanewise_service.files import language_of, read_source

if TYPE_CHECKING:
    from lanewise.ir import Kernel
    from lanewise.request import Request
    from lanewise.verify import Finding

MISMATCHES_SHOWN = 5


def command(
    file: Annotated[Path, typer.Argument(help="A .lw or .mlir file.")],
    target: Annotated[str, typer.Option("--target", "-t")] = "cpu",
    emulate: Annotated[bool, typer.Option("--emulate", help="Run a GPU target's code on the CPU.")] = False,
    sizes: Annotated[
        list[str] | None, typer.Option("--size", metavar="N=VALUE", help="Try only this value of a size.")
    ] = None,
    entry: arguments.Entry = None,
    language: arguments.Language = None,
    math: arguments.Math = None,
    binds: arguments.Binds = None,
    options: arguments.OtherOptions = None,
    schedule: arguments.Schedule = None,
    server: arguments.Server = None,
) -> None:
    """Run a compiled kernel beside the interpreter, on edge sizes and values. Exits with 1 unless they agree."""
    from lanewise import pipeline
    from lanewise.request import prepare
    from lanewise.verify import Promise, edge_trials, verify_isolated

    source, chosen = read_source(file), arguments.request_options(math, sizes, binds, options, schedule)
    language = language or language_of(file)
    request = prepare(source, language=language, entry=entry, target=target, options=chosen)
    try:
        kernel = _kernel_of(request)
        result = arguments.compile_on(server, **request.to_json()) if server else pipeline.run(request)
    except CompileError as error:
        print_diagnostics(file, source, "error", error.diagnostics)
        raise typer.Exit(1) from error
    fixed, names = request.options.sizes | request.options.bind, [size.name for size in kernel.sizes]
    for name in fixed:
        if name not in names:
            raise unknown("size", name, names)
    promise = Promise.of(result.target, request.options.math)
    findings = verify_isolated(kernel, lambda: result.load(emulate=emulate), edge_trials(kernel, fixed), promise)
    print(f"{result.kernel} on {result.target}{', emulated' if emulate else ''}: {len(findings)} calls")
    if not _report(findings):
        raise typer.Exit(1)


def _kernel_of(request: "Request") -> "Kernel":
    from lanewise import registry
    from lanewise.intake import kernel_of
    from lanewise.plugin import DirectFrontend

    frontend = registry.frontend(request.language)
    if isinstance(frontend, DirectFrontend):
        raise RequestError(f"the interpreter cannot run the language {request.language}, so it cannot be verified")
    return kernel_of(frontend, request)[0]


def _report(findings: Sequence["Finding"]) -> bool:
    """Prints the findings, and says whether they show that the artifact is right."""
    from lanewise.verify import Verdict

    counts = Counter(finding.verdict for finding in findings)
    for verdict in Verdict:
        if counts[verdict]:
            print(f"{counts[verdict]:5} {verdict}")
    for finding in [one for one in findings if one.verdict is Verdict.MISMATCH][:MISMATCHES_SHOWN]:
        print(f"at {finding.trial}: {finding.detail}")
    compared = counts[Verdict.EXACT] + counts[Verdict.CLOSE]
    if not compared and not counts[Verdict.MISMATCH]:
        print("No values were compared. Use --size to give small sizes that the kernel accepts.")
    return compared > 0 and not counts[Verdict.MISMATCH]
