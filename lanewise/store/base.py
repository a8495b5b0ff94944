"""What every store does, wherever it keeps its bytes."""

import json
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from lanewise.errors import LanewiseError
from lanewise.result import Result


class StoreError(LanewiseError):
    """The store cannot be read or written; `full` if that is for want of space."""

    def __init__(self, message: str, full: bool = False) -> None:
        super().__init__(message)
        self.full = full


class Store(ABC):
    """Answers by their id, and artifacts by their SHA-256. What is damaged reads as absent."""

    @abstractmethod
    def answer(self, key: str) -> bytes | None:
        """A compile's answer, as `encode` made it, provided that all its artifacts are sound."""

    @abstractmethod
    def blob(self, sha256: str) -> bytes | None: ...

    @abstractmethod
    def recipe(self, name: str) -> dict[str, Any] | None:
        """The request that made the answer with this id or the artifact with this hash, for rebuilding it."""

    @abstractmethod
    def put(self, result: Result, recipe: Mapping[str, Any]) -> bytes:
        """Stores a result, whole or not at all, and gives its answer."""

    def get(self, key: str) -> Result | None:
        if (answer := self.answer(key)) is None:
            return None
        fields = json.loads(answer)
        blobs = {entry["sha256"]: self.blob(entry["sha256"]) for entry in fields["artifacts"]}
        if None in blobs.values():
            return None
        return replace(Result.from_json(fields, lambda entry: blobs[entry["sha256"]] or b""), cached=True)


def encode(value: object) -> bytes:
    return json.dumps(value, separators=(",", ":")).encode()


def as_cached(answer: bytes) -> bytes:
    """`cached` is the answer's second field, ahead of any text of the user's."""
    return answer.replace(b'"cached":false', b'"cached":true', 1)
