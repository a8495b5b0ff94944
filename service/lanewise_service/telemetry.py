"""Structured logs and Prometheus metrics."""

import json
import logging
import sys
from contextvars import ContextVar
from datetime import UTC, datetime

from prometheus_client import Counter, Gauge, Histogram

log = logging.getLogger("lanewise")
request_id: ContextVar[str | None] = ContextVar("request_id", default=None)

_BUCKETS = (0.001, 0.005, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 30)

REQUESTS = Counter("lanewise_http_requests", "HTTP requests answered", ["method", "route", "status"])
REQUEST_SECONDS = Histogram("lanewise_http_request_seconds", "Time to answer", ["route"], buckets=_BUCKETS)
LOOKUPS = Counter("lanewise_cache_lookups", "Compiles asked for: hit, miss, or joined to one in flight", ["outcome"])
COMPILES = Counter("lanewise_compiles", "Compiles run: ok, or the problem's code", ["backend", "outcome"])
COMPILE_SECONDS = Histogram("lanewise_compile_seconds", "Time in a worker", ["backend"], buckets=_BUCKETS)
WORKER_STARTS = Counter("lanewise_worker_starts", "Compiler processes started")
PENDING = Gauge("lanewise_pending_requests", "Requests that are waiting for a compile")


def event(name: str, **fields: object) -> None:
    log.info(name, extra={"fields": fields})


def configure_logging(level: str) -> None:
    """One JSON object a line, on standard error, for every library's messages too."""
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_JsonFormatter())
    logging.basicConfig(level=level.upper(), handlers=[handler], force=True)


class _JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line: dict[str, object] = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "message": record.getMessage(),
        }
        if current := request_id.get():
            line["request_id"] = current
        if record.exc_info:
            line["traceback"] = self.formatException(record.exc_info)
        return json.dumps(line | getattr(record, "fields", {}))
