"""`lanewise tune`."""

import json
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from lanewise.errors import CompileError, RequestError
from lanewise_service.cli import arguments
from lanewise_service.cli.listing import print_diagnostics
from lanewise_service.files import language_of, read_source

if TYPE_CHECKING:
    from lanewise.interpreter.memory import Array
    from lanewise.tune.tuner import Progress, Tuned

_ENDINGS = {"budget": "the budget ran out", "exhausted": "no candidate was left", "interrupted": "interrupted"}
_FAULTS_SHOWN = 5


def command(
    file: Annotated[Path, typer.Argument(help="A .lw or .mlir file.")],
    sizes: arguments.Values = None,
    budget: Annotated[float, typer.Option(min=0, max=86400, metavar="SECONDS", help="How long to search.")] = 30,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="The schedule file.", show_default="KERNEL.schedule.json")
    ] = None,
    inputs: Annotated[
        list[str] | None,
        typer.Option("--input", metavar="BUFFER=FILE", help="A .npy file, in place of made-up data."),
    ] = None,
    seed: Annotated[int, typer.Option(min=0, help="For the data and the order of the candidates.")] = 0,
    target: arguments.HostTarget = "cpu",
    entry: arguments.Entry = None,
    language: arguments.Language = None,
    math: arguments.Math = None,
    binds: arguments.Binds = None,
    options: arguments.OtherOptions = None,
    schedule: Annotated[Path | None, typer.Option(metavar="FILE", help="A schedule to try first.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the summary as JSON instead.")] = False,
) -> None:
    """Search for a faster schedule on this machine, and write it to a file. Exits with 1 if it meets a compiler bug."""
    from lanewise.tune.tuner import tune

    source, given = read_source(file), arguments.request_options(math, sizes, binds, options, schedule)
    values, data = given.pop("sizes", {}), dict(map(_input, inputs or ()))
    if not budget >= 0:
        raise RequestError("the budget must be a number of seconds")
    _require_writable(output, file)
    try:
        with _bar(budget) as watch:
            tuned = tune(
                source,
                values,
                language=language or language_of(file),
                entry=entry,
                target=target,
                options=given,
                inputs=data,
                budget=budget,
                seed=seed,
                watch=watch,
            )
    except CompileError as error:
        print_diagnostics(file, source, "error", error.diagnostics)
        raise typer.Exit(1) from error
    artifact = next(each for each in tuned.result.artifacts if each.kind == "schedule")
    output = output or Path(artifact.name)
    output.parent.mkdir(parents=True, exist_ok=True)
    output.write_bytes(artifact.content)
    print(json.dumps(_summary(tuned, output), indent=2) if as_json else "\n".join(_lines(tuned, output)))
    if tuned.faults:
        print("\n".join(_fault_lines(tuned)), file=sys.stderr)
        raise typer.Exit(1)


def _input(text: str) -> tuple[str, "Array"]:
    import numpy as np

    name, _, path = text.partition("=")
    if not path:
        raise RequestError(f"--input takes BUFFER=FILE, as in x=x.npy, not {text!r}")
    try:
        with open(path, "rb") as file:
            return name, np.lib.format.read_array(file)
    except (ValueError, EOFError) as error:
        raise RequestError(f"{path} cannot be read as a .npy file: {error}") from error


def _require_writable(output: Path | None, source: Path) -> None:
    """Ahead of the search, whose result would be lost."""
    if output and output.is_dir():
        raise RequestError(f"{output} is a folder; -o names the schedule file")
    if output and output.exists() and output.samefile(source):
        raise RequestError(f"the schedule would overwrite {output}")
    path = (output or Path()).absolute()
    nearest = next(each for each in (path, *path.parents) if each.exists())
    if not os.access(nearest, os.W_OK) or (nearest != path and not nearest.is_dir()):
        raise RequestError(f"the schedule cannot be written to {output or 'this folder'}")


@contextmanager
def _bar(budget: float) -> Iterator[Callable[["Progress"], None]]:
    from rich import progress
    from rich.console import Console

    columns = (
        progress.TextColumn("{task.description}"),
        progress.BarColumn(),
        progress.TextColumn("{task.fields[found]}"),
    )
    # No thread redraws it: one would disturb the timing, and the search forks.
    with progress.Progress(
        *columns, console=Console(stderr=True), auto_refresh=False, transient=True, disable=not sys.stderr.isatty()
    ) as bar:
        task = bar.add_task("Running the default", total=budget, found="")

        def watch(now: "Progress") -> None:
            doing = "Checking the best" if now.is_settling else f"Searching, {budget - now.spent:.0f} s left"
            found = f"{now.timed} timed, best {now.speedup:.2f}x"
            bar.update(task, description=doing, completed=now.spent, found=found, refresh=True)

        yield watch


def _summary(tuned: "Tuned", output: Path) -> dict[str, Any]:
    from lanewise.tune.steps import differences

    fields = {name: value for name, value in tuned._asdict().items() if name != "result"}
    return {"kernel": tuned.result.kernel, "target": tuned.result.target, "output": str(output), **fields} | {
        "differences": [each._asdict() for each in differences(tuned.default_schedule, tuned.schedule)],
        "faults": [each._asdict() for each in tuned.faults],
    }


def _lines(tuned: "Tuned", output: Path) -> Iterator[str]:
    from lanewise.tune.steps import differences

    skipped = ", ".join(f"{count} {reason}" for reason, count in sorted(tuned.skipped.items()))
    yield f"{tuned.result.kernel} for {tuned.result.target}"
    yield f"candidates  {tuned.timed} timed{f' (skipped: {skipped})' if skipped else ''}; {_ENDINGS[tuned.ended]}"
    if changes := differences(tuned.default_schedule, tuned.schedule):
        times = f"{_time(tuned.seconds)} against the default's {_time(tuned.default_seconds)}"
        yield f"speed-up    {tuned.speedup:.2f}x: {times}"
        if tuned.verified_calls:
            yield f"values      agree with the default's, and with the interpreter's in {tuned.verified_calls} calls"
        else:
            yield "values      agree with the default's; the interpreter found no call that it could compare"
    else:
        yield f"speed-up    none: nothing beat the default schedule ({_time(tuned.default_seconds)})"
    for change in changes:
        yield from (f"  - {json.dumps(step)}" for step in change.removed)
        yield from (f"  + {json.dumps(step)}" for step in change.added)
    yield f"wrote       {output}"


def _time(seconds: float | None) -> str:
    if seconds is None:
        return "not timed"
    return f"{seconds * 1e6:.4g} us" if seconds < 1e-3 else f"{seconds * 1e3:.4g} ms"


def _fault_lines(tuned: "Tuned") -> Iterator[str]:
    for fault in tuned.faults[:_FAULTS_SHOWN]:
        yield f"COMPILER BUG: a legal schedule failed, and was not chosen: {fault.message}"
        yield f"  {json.dumps(fault.schedule)}"
    if len(tuned.faults) > _FAULTS_SHOWN:
        yield f"{len(tuned.faults) - _FAULTS_SHOWN} more failed; --json lists them all."
    yield "Please report this, with the kernel and the command."
