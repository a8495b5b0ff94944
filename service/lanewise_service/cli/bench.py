"""`lanewise bench`."""

import json
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import lanewise
from lanewise.errors import CompileError
from lanewise_service.cli import arguments
from lanewise_service.cli.listing import print_diagnostics
from lanewise_service.files import language_of, read_source

if TYPE_CHECKING:
    from lanewise.bench.measure import Measurement


def command(
    file: Annotated[Path, typer.Argument(help="A .lw or .mlir file.")],
    sizes: arguments.Values = None,
    target: arguments.HostTarget = "cpu",
    entry: arguments.Entry = None,
    language: arguments.Language = None,
    math: arguments.Math = None,
    binds: arguments.Binds = None,
    options: arguments.OtherOptions = None,
    schedule: arguments.Schedule = None,
    duration: Annotated[float, typer.Option(min=0.001, max=3600, help="Seconds to spend calling it.")] = 0.5,
    as_json: Annotated[bool, typer.Option("--json", help="Print the figures as JSON instead.")] = False,
    server: arguments.Server = None,
) -> None:
    """Time a kernel on made-up data, and show its GB/s and GFLOP/s against this machine's limits."""
    from lanewise.bench.measure import measure

    source, given = read_source(file), arguments.request_options(math, sizes, binds, options, schedule)
    values = given.pop("sizes", {})
    language = language or language_of(file)
    compiler = partial(arguments.compile_on, server) if server else lanewise.compile
    try:
        found = measure(source, values, language, entry, target, given, duration, compiler)
    except CompileError as error:
        print_diagnostics(file, source, "error", error.diagnostics)
        raise typer.Exit(1) from error
    print(json.dumps(found._asdict(), indent=2) if as_json else "\n".join(_lines(found)))


def _lines(found: "Measurement") -> list[str]:
    def rate(amount: int, limit: float, unit: str) -> str:
        reached = amount / found.seconds
        return f"{reached / 1e9:.1f} {unit}, {reached / limit:.0%} of {limit / 1e9:.1f}"

    scale, unit = (1e6, "us") if found.seconds < 1e-3 else (1e3, "ms")
    arithmetic = "not counted: the data decides how often a loop runs"
    if found.flops is not None:
        arithmetic = f"{rate(found.flops, found.flop_rate, 'GFLOP/s')} in {found.precision} ({found.flops:,} a call)"
    return [
        f"{found.kernel} for {found.target}, on {found.cores} core{'s' * (found.cores > 1)}",
        f"time        {found.seconds * scale:.4g} {unit} (median)",
        f"memory      {rate(found.bytes, found.bandwidth, 'GB/s')} ({found.bytes:,} bytes a call)",
        f"arithmetic  {arithmetic}",
    ]
