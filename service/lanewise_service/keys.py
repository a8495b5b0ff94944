"""API keys, and the owners that they stand for."""

import hashlib
import hmac
from collections.abc import Iterable
from typing import NewType

from pydantic import SecretStr

from lanewise_service.problems import Problem

Owner = NewType("Owner", str)  # names a key in stored jobs, without giving the key away
NOBODY = Owner("")  # the client of a service with no keys


class Keys:
    def __init__(self, keys: Iterable[SecretStr]) -> None:
        self._owners = {_owner(key.get_secret_value().encode()) for key in keys}

    def __len__(self) -> int:
        return len(self._owners)

    def owner(self, authorization: bytes) -> Owner:
        """Who sent this Authorization header. Raises Problem if it has no valid key and one is needed."""
        if not self._owners:
            return NOBODY
        scheme, _, token = authorization.partition(b" ")
        # Digests of one length, and every key compared: the time says nothing about any of them.
        owner = _owner(token.strip())
        matches = sum(hmac.compare_digest(owner, known) for known in self._owners)
        if not matches or scheme.lower() != b"bearer":
            raise Problem(401, "unauthorized", "send a valid API key in the header Authorization: Bearer KEY")
        return owner


def _owner(key: bytes) -> Owner:
    return Owner(hashlib.sha256(b"lanewise owner\0" + key).hexdigest()[:32])
