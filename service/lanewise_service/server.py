"""Runs the service under uvicorn."""

import signal
import socket
import sys
from contextlib import suppress

import uvicorn

from lanewise.errors import LanewiseError, UnavailableError
from lanewise.request import prepare
from lanewise.store import LocalStore, StoreError
from lanewise_service.app import create_app
from lanewise_service.connections import Connection
from lanewise_service.engine.worker import hide_own_memory
from lanewise_service.settings import Settings
from lanewise_service.sites import is_loopback
from lanewise_service.telemetry import configure_logging


def run(settings: Settings) -> None:
    """Serves until SIGTERM or SIGINT, then finishes the requests in flight."""
    if not (settings.api_keys or settings.allow_unauthenticated or is_loopback(settings.host)):
        raise LanewiseError(
            f"refusing to listen on {settings.host or 'every address'} with no API key: set LANEWISE_API_KEYS,"
            " or pass --allow-unauthenticated if the network is trusted"
        )
    _check_surroundings(settings)
    configure_logging(settings.log_level)
    hide_own_memory()
    # uvicorn raises the signal again once it has shut down; a shutdown that was asked for should exit with 0.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    uvicorn.run(
        create_app(settings),
        host=settings.host,
        port=settings.port,
        log_config=None,
        access_log=False,
        server_header=False,
        proxy_headers=False,
        http=Connection,
        ws="none",
        lifespan="on",
        timeout_graceful_shutdown=settings.shutdown_seconds,
    )


def _check_surroundings(settings: Settings) -> None:
    """Raises now, with one clear line, what would otherwise be a traceback from inside uvicorn."""
    family, *_, address = socket.getaddrinfo(settings.host or None, settings.port, flags=socket.AI_PASSIVE)[0]
    with socket.socket(family) as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind(address)
        except OSError as error:
            raise LanewiseError(f"cannot listen on {settings.host}:{settings.port}: {error.strerror}") from error
    with suppress(UnavailableError):  # the other back ends can still be served
        prepare("", target=settings.cpu_target or "cpu").key  # noqa: B018 - it fixes the compiler's fingerprint too
    if settings.broker_url:
        from lanewise_service.cluster.ledger import Ledger

        Ledger(settings).workers()
    else:
        store = LocalStore(settings.data_dir, settings.cache_bytes)
        try:
            store.check_room()  # workers need some to start, if their folders are on the same disk
            store.sweep()
        except StoreError as error:
            if not error.full:  # the cache still answers on a full disk, and the engine logs what waits for it
                raise
