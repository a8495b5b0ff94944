"""`lanewise compile`."""

import json
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

import lanewise
from lanewise.errors import CompileError, RequestError
from lanewise_service.cli import arguments
from lanewise_service.cli.listing import print_diagnostics, print_result
from lanewise_service.files import language_of, read_source


def command(
    file: Annotated[Path, typer.Argument(help="A .lw, .mlir or .ll file.")],
    target: Annotated[
        list[str] | None,
        typer.Option("--target", "-t", help="Given several, the router picks one.", show_default="cpu"),
    ] = None,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="A folder for the artifacts.")] = None,
    emit: Annotated[list[str] | None, typer.Option(help="Artifact kinds, such as library,asm.")] = None,
    entry: arguments.Entry = None,
    language: arguments.Language = None,
    math: arguments.Math = None,
    sizes: arguments.Sizes = None,
    binds: arguments.Binds = None,
    options: arguments.OtherOptions = None,
    schedule: arguments.Schedule = None,
    print_after: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME|all", help="Print the IR after this pass, to stderr. Skips the cache."),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the answer as JSON instead.")] = False,
    quiet: Annotated[bool, typer.Option("--quiet", "-q", help="Print only errors and warnings.")] = False,
    cache: Annotated[bool, typer.Option(help="Use the cache in LANEWISE_DATA_DIR.")] = True,
    server: arguments.Server = None,
) -> None:
    """Compile a kernel, and print its source with the compiler's decisions. Needs no server."""
    source, targets = read_source(file), arguments.split_commas(target) or ["cpu"]
    passes = arguments.split_commas(print_after)
    if passes and server:
        raise RequestError("--print-after compiles in this process, so it cannot go with --server or LANEWISE_SERVER")
    cache = cache and not passes
    compiler = partial(arguments.compile_on, server) if server else partial(lanewise.compile, cache=cache)
    try:
        with _printing_after(passes):
            result = compiler(
                source,
                language=language or language_of(file),
                entry=entry,
                target=targets if len(targets) > 1 else targets[0],
                emit=arguments.split_commas(emit) or None,
                options=arguments.request_options(math, sizes, binds, options, schedule),
            )
    except CompileError as error:
        print_diagnostics(file, source, "error", error.diagnostics)
        raise typer.Exit(1) from error
    print_diagnostics(file, source, "warning", result.warnings)
    if output:
        result.save(output)
    if as_json:
        print(json.dumps(result.to_json(), indent=2))
    elif not quiet:
        print_result(source, result, output)


def _printing_after(passes: list[str]) -> AbstractContextManager[None]:
    if not passes:
        return nullcontext()
    from lanewise_service.cli.passes import printing_after  # a hit in the cache needs none of the compiler

    return printing_after(passes)
