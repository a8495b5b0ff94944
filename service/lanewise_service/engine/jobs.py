"""A job's items and progress, wherever they are kept."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Literal, NamedTuple, TypeAlias

from lanewise.request import Request
from lanewise.store import encode
from lanewise_service.keys import NOBODY, Owner
from lanewise_service.problems import Problem

State: TypeAlias = Literal["queued", "running", "succeeded", "failed", "cancelled"]
STATES: tuple[State, ...] = ("queued", "running", "succeeded", "failed", "cancelled")


class Outcome(NamedTuple):
    state: State
    body: bytes  # the JSON of the answer or of the problem

    @staticmethod
    def failure(problem: Problem) -> "Outcome":
        return Outcome("failed", encode(problem.to_json()))


@dataclass(frozen=True)
class Item:
    """One kernel for one target. `label` says which; an item whose request was refused has failed from the start."""

    label: Mapping[str, Any]
    request: Request | Problem


class Backlog(NamedTuple):
    """How much is unfinished: one owner's, and everyone's, that owner's included."""

    own: int
    total: int


class ItemRecord(NamedTuple):
    label: bytes
    state: State
    body: bytes | None


@dataclass(frozen=True)
class JobRecord:
    id: str
    owner: Owner
    created: float
    counts: Mapping[State, int]
    page: Sequence[ItemRecord]

    def is_open_to(self, client: Owner) -> bool:
        """A job that was made with no key, or before jobs had owners, is open to every client."""
        return self.owner in (client, NOBODY)

    @property
    def total(self) -> int:
        return sum(self.counts.values())

    @property
    def state(self) -> str:
        queued = self.counts.get("queued", 0)
        if queued or self.counts.get("running"):
            return "queued" if queued == self.total else "running"
        return "cancelled" if self.counts.get("cancelled") else "done"

    def opening(self) -> bytes:
        """The job as JSON, up to its first item."""
        head = {
            "id": self.id,
            "url": f"/v1/jobs/{self.id}",
            "state": self.state,
            "created": datetime.fromtimestamp(self.created, UTC).isoformat(timespec="seconds"),
            "progress": {"total": self.total} | {state: self.counts.get(state, 0) for state in STATES},
        }
        return b'%b,"items":[' % encode(head)[:-1]

    def encoded_items(self) -> bytes:
        """Stored answers are spliced in, not parsed again."""
        return b",".join(map(_encoded, self.page))


def _encoded(item: ItemRecord) -> bytes:
    result, error = (item.body if item.state == state and item.body else b"null" for state in ("succeeded", "failed"))
    return b'%b,"state":"%b","result":%b,"error":%b}' % (item.label[:-1], item.state.encode(), result, error)
