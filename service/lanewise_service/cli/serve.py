"""`lanewise serve`."""

from typing import Annotated

import typer

from lanewise_service.cli.arguments import load_settings


def command(
    host: Annotated[str | None, typer.Option(help="The address to listen on.", show_default="127.0.0.1")] = None,
    port: Annotated[int | None, typer.Option(help="The port to listen on.", show_default="8000")] = None,
    workers: Annotated[int | None, typer.Option(help="Compiler processes.", show_default="one a core")] = None,
    allow_unauthenticated: Annotated[
        bool | None, typer.Option(help="Listen beyond loopback even with no API key.", show_default=False)
    ] = None,
) -> None:
    """Run the HTTP service. Every setting can also be a LANEWISE_* variable."""
    from lanewise_service import server

    server.run(load_settings(host=host, port=port, workers=workers, allow_unauthenticated=allow_unauthenticated))
