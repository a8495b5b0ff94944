"""Errors as RFC 9457 problem details."""

from collections.abc import Iterable, Mapping
from http import HTTPStatus
from itertools import islice
from typing import Any

from lanewise.errors import CompileError, KilledError, LimitError, RequestError, ScheduleError, UnavailableError
from lanewise.store import StoreError, disk

MEDIA_TYPE = "application/problem+json"


class Problem(Exception):
    """Raise one in a route to answer with it. `code` is a stable word; docs/api.md lists them."""

    def __init__(self, status: int, code: str, detail: str, **members: Any) -> None:
        super().__init__(detail)
        self.status, self.code, self.detail, self.members = status, code, detail, members

    def to_json(self) -> dict[str, Any]:
        head = {"type": "about:blank", "title": HTTPStatus(self.status).phrase, "status": self.status}
        return head | {"code": self.code, "detail": self.detail} | self.members

    @staticmethod
    def from_json(fields: dict[str, Any]) -> "Problem":
        return Problem(**{name: value for name, value in fields.items() if name not in ("type", "title")})


def past_limit(status: int, limit: str, value: float, what: str) -> Problem:
    return Problem(status, "limit", f"{what}; the limit {limit} is {value:.12g}", limit=limit)


def invalid(faults: Iterable[Mapping[str, Any]]) -> Problem:
    """From pydantic's errors."""
    lines = []
    for fault in islice(faults, 10):
        fields = (str(part) for part in fault["loc"] if part not in ("str", "list[str]"))  # not the arms of a union
        lines.append(f"{'.'.join(fields) or 'body':.200}: {fault['msg'].removeprefix('Value error, ')}")
    return Problem(422, "bad-request", "; ".join(lines))


def problem_of(error: Exception) -> Problem:
    match error:
        case Problem():
            return error
        case CompileError(diagnostics=diagnostics):
            return Problem(422, "compile-error", str(error), diagnostics=[vars(each) for each in diagnostics])
        case LimitError(limit=limit):
            return Problem(413 if limit.endswith("source_bytes") else 422, "limit", str(error), limit=limit)
        case UnavailableError():
            return Problem(422, "unavailable", str(error))
        case ScheduleError():
            return Problem(422, "bad-schedule", str(error))
        case RequestError():
            return Problem(422, "bad-request", str(error))
        case KilledError():
            return Problem(500, "worker-lost", str(error))
        case StoreError(full=True):
            return Problem(507, "disk-full", str(error))
        case OSError() if disk.is_full(error):
            return Problem(507, "disk-full", "the disk that holds the temporary folder is full; free space on it")
        case StoreError():
            return Problem(503, "store-unavailable", str(error))
    return Problem(500, "internal-error", f"a fault in Lanewise ({type(error).__name__}); the service's log has more")
