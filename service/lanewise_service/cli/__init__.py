"""The `lanewise` command: one module for each subcommand, listed here. Each imports what is heavy when it runs."""

import io
import sys
import warnings
from typing import Annotated

import typer

from lanewise import __version__
from lanewise.errors import CompileWarning, LanewiseError
from lanewise_service.cli import backends, bench, check, compile, serve, tune, verify, worker

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
app.command("compile")(compile.command)
app.command("check")(check.command)
app.command("verify")(verify.command)
app.command("bench")(bench.command)
app.command("tune")(tune.command)
app.command("backends")(backends.command)
app.command("serve")(serve.command)
app.command("worker")(worker.command)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"lanewise {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Compiles plain loop nests to fast, exact code, and says what it did and why."""


def main() -> None:
    """Exits with 1 for a fault in a kernel, and with 2 for wrong usage or a fault in the surroundings."""
    warnings.formatwarning = lambda message, *_, **__: f"warning: {message}\n"
    warnings.simplefilter("ignore", CompileWarning)  # `compile` shows them itself, in the kernel's file
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a kernel's names need not be in the terminal's encoding
    try:
        app()
    except (LanewiseError, OSError) as error:
        named = isinstance(error, OSError) and error.filename and f"{error.filename}: {error.strerror}"
        print(f"error: {named or error}", file=sys.stderr)
        sys.exit(2)
