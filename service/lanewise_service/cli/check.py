"""`lanewise check`."""

import sys
from collections.abc import Iterable
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from lanewise.errors import RequestError, unknown
from lanewise_service.cli import arguments

if TYPE_CHECKING:
    from lanewise_service.gate.findings import Report

T = TypeVar("T")

_FEWEST_FOR_A_BAR = 4


def command(
    files: Annotated[
        list[Path] | None, typer.Argument(help="Kernel files, modules or folders.", show_default="from pyproject.toml")
    ] = None,
    targets: Annotated[
        list[str] | None,
        typer.Option("--target", "-t", help="A named target; may be repeated.", show_default="from pyproject.toml"),
    ] = None,
    baseline: Annotated[Path | None, typer.Option(show_default="lanewise-baseline.json")] = None,
    update: Annotated[bool, typer.Option("--update", help="Record today's decisions in the baseline.")] = False,
    format_: Annotated[
        str, typer.Option("--format", "-f", help="terminal, json, junit, sarif, github, markdown or html.")
    ] = "terminal",
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Write that format to a file.")] = None,
    reports: Annotated[
        list[str] | None, typer.Option("--report", metavar="FORMAT=PATH", help="Also write this; may be repeated.")
    ] = None,
    jobs: Annotated[
        int | None, typer.Option("--jobs", "-j", min=1, help="Compiles at a time.", show_default="all cores")
    ] = None,
    math: arguments.Math = None,
    sizes: arguments.Sizes = None,
    binds: arguments.Binds = None,
    options: arguments.OtherOptions = None,
    schedules: Annotated[
        list[str] | None,
        typer.Option("--schedule", metavar="[KERNEL=]FILE", help="Steps for that kernel, or for all; may be repeated."),
    ] = None,
    include: Annotated[
        list[str] | None, typer.Option(metavar="PATTERN", help="Check only the kernels so named; may be repeated.")
    ] = None,
    exclude: Annotated[
        list[str] | None, typer.Option(metavar="PATTERN", help="Leave out the kernels so named; may be repeated.")
    ] = None,
    max_slowdown: Annotated[
        float | None, typer.Option(metavar="FACTOR", help="Fail if an estimate grows by more.", show_default="2")
    ] = None,
    server: arguments.Server = None,
) -> None:
    """Compare every kernel's decisions with a baseline. Exits with 1 if any got worse."""
    from lanewise_service.client import Client
    from lanewise_service.gate.check import check
    from lanewise_service.gate.project import find_project
    from lanewise_service.gate.reports import FORMATS
    from lanewise_service.gate.schedules import from_flag

    written = [*([(format_, output)] if output else []), *map(_destination, reports or ())]
    for name in (format_, *(name for name, _ in written)):
        if name not in FORMATS:
            raise unknown("format", name, FORMATS)
    chosen = arguments.request_options(math, sizes, binds, options)
    named, given = arguments.split_commas(targets), [*map(from_flag, schedules or ())]
    project = find_project(files or (), named, baseline, chosen, given, include or (), exclude or (), max_slowdown)
    inputs = {path.resolve() for path in (project.baseline, *project.files, *(each.path for each in project.schedules))}
    for _, path in written:
        if path.resolve() in inputs:
            raise RequestError(f"a report would overwrite {path}")
    with Client(server) if server else nullcontext() as client:
        report = check(project, update=update, client=client, jobs=jobs, progress=_progress)
    _show(report, "terminal" if output else format_)
    for name, path in written:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(FORMATS[name](report).encode())
    raise typer.Exit(0 if report.passed else 1)


def _destination(text: str) -> tuple[str, Path]:
    name, _, path = text.partition("=")
    if not path:
        raise RequestError(f"--report takes FORMAT=PATH, as in sarif=lanewise.sarif, not {text!r}")
    return name, Path(path)


def _progress(steps: Iterable[T], total: int) -> Iterable[T]:
    from rich.console import Console
    from rich.progress import track

    if total < _FEWEST_FOR_A_BAR or not sys.stderr.isatty():
        return steps
    return track(steps, f"Compiling {total}", total, console=Console(stderr=True), transient=True)


def _show(report: "Report", format_: str) -> None:
    from rich.console import Console

    from lanewise_service.gate.reports import FORMATS, terminal

    if format_ == "terminal":
        Console(soft_wrap=True).print(terminal.styled(report))
    else:
        sys.stdout.buffer.write(FORMATS[format_](report).encode())
