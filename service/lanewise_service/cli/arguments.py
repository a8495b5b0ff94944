"""The arguments that the commands share, and how they become a request."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from lanewise.errors import RequestError
from lanewise_service.files import read_schedule

if TYPE_CHECKING:
    from lanewise.result import Result
    from lanewise_service.settings import Settings

Entry = Annotated[str | None, typer.Option(help="Which kernel of the file.", show_default="the last")]
Language = Annotated[str | None, typer.Option(help="lanewise, mlir or llvm.", show_default="by the file's suffix")]
Math = Annotated[str | None, typer.Option(help="default, strict or fast.")]
Sizes = Annotated[list[str] | None, typer.Option("--size", metavar="N=VALUE", help="A typical size, for cost models.")]
Values = Annotated[
    list[str] | None, typer.Option("--size", metavar="N=VALUE", help="A size or a scalar; floats default to 1.")
]
HostTarget = Annotated[str, typer.Option("--target", "-t", help="A target that runs on this CPU.")]
Binds = Annotated[list[str] | None, typer.Option("--bind", metavar="N=VALUE", help="A size fixed at compile time.")]
OtherOptions = Annotated[
    list[str] | None, typer.Option("--option", metavar="NAME=VALUE", help="Any other option, such as threads=false.")
]
Schedule = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Steps to apply in place of the compiler's own, as a JSON list.")
]
Server = Annotated[
    str | None,
    typer.Option(metavar="URL", envvar="LANEWISE_SERVER", help="Use this service, with the key in LANEWISE_API_KEY."),
]

_TEXT_OPTIONS = ("cuda_version", "symbol")


def split_commas(values: Iterable[str] | None) -> list[str]:
    """A flag may be repeated, or hold several values with commas between them."""
    return [part.strip() for value in values or () for part in value.split(",") if part.strip()]


def request_options(
    math: str | None,
    sizes: list[str] | None,
    binds: list[str] | None,
    others: list[str] | None,
    schedule: Path | None = None,
) -> dict[str, Any]:
    named = {"math": math, "sizes": _assignments(split_commas(sizes)), "bind": _assignments(split_commas(binds))}
    options = _assignments(others or (), _TEXT_OPTIONS) | {name: value for name, value in named.items() if value}
    return options | {"schedule": read_schedule(schedule)} if schedule else options


def compile_on(server: str, source: str, **fields: Any) -> "Result":
    from lanewise_service.client import Client

    with Client(server) as client:
        return client.compile(source, **fields)


def load_settings(**flags: Any) -> "Settings":
    """The service's settings: the flags that were given, then the environment."""
    from pydantic import ValidationError

    from lanewise_service.settings import Settings

    try:
        return Settings(**{name: value for name, value in flags.items() if value is not None})
    except ValidationError as error:
        faults = (
            "".join(f"LANEWISE_{name}: ".upper() for name in fault["loc"][:1])
            + fault["msg"].removeprefix("Value error, ")
            for fault in error.errors()
        )
        raise RequestError("; ".join(faults)) from error


def _assignments(texts: Iterable[str], verbatim: tuple[str, ...] = ()) -> dict[str, Any]:
    """A value is JSON if it reads as JSON, and otherwise a string."""
    values = {}
    for text in texts:
        name, equals, value = text.partition("=")
        if not equals:
            raise RequestError(f"{text!r} must have the form NAME=VALUE")
        try:
            values[name] = value if name in verbatim else json.loads(value)
        except ValueError:
            values[name] = value
    return values
