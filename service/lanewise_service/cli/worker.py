"""`lanewise worker`."""

from typing import Annotated

import typer

from lanewise.errors import RequestError
from lanewise_service.cli.arguments import load_settings, split_commas


def command(
    backend: Annotated[
        list[str] | None, typer.Option(help="The back ends whose queues to serve.", show_default="all available")
    ] = None,
    metrics_port: Annotated[int | None, typer.Option(help="Serve Prometheus metrics on LANEWISE_HOST.")] = None,
    check: Annotated[bool, typer.Option("--check", help="Only exit with 0 if this host has a live worker.")] = False,
) -> None:
    """Compile for a deployment of many machines, one request at a time. Run one for each core."""
    settings = load_settings()
    if not settings.broker_url:
        raise RequestError("set LANEWISE_BROKER_URL; on one machine, `lanewise serve` runs its own workers")
    from prometheus_client import start_http_server

    from lanewise_service.cluster import node

    if check:
        raise typer.Exit(0 if node.is_alive_here(settings) else 1)
    if metrics_port:
        start_http_server(metrics_port, settings.host)
    node.run(settings, split_commas(backend))
