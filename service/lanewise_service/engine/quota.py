"""Shares a limit among API keys."""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from lanewise_service.engine.jobs import Backlog
from lanewise_service.keys import Keys, Owner
from lanewise_service.problems import past_limit
from lanewise_service.settings import Settings


class Quota:
    """The places that the setting `limit` gives. Of several keys, each may take half of what the others leave.

    So one key leaves half of them free and two a quarter or more, and none is set aside for a key that is not in use.
    """

    def __init__(self, settings: Settings, limit: str, what: str, running: int = 0) -> None:
        """`running` is how much can be in work, and so needs no place."""
        self._limit, self._what, self._running = limit, what, running
        self._places: int = getattr(settings, limit)
        self._is_shared = len(Keys(settings.api_keys)) > 1
        self._held: Counter[Owner] = Counter()

    def admit(self, amount: int, backlog: Backlog) -> None:
        """Raises Problem unless `amount` fits behind the backlog."""
        if backlog.total + amount > self._running + self._places:
            raise past_limit(429, self._limit, self._places, f"too many {self._what} are waiting")
        left_by_others = max(0, self._places - (backlog.total - backlog.own))
        if self._is_shared and backlog.own + amount > self._running + math.ceil(left_by_others / 2):
            reason = f"too many {self._what} of this key are waiting: it may take half of what other keys leave"
            raise past_limit(429, self._limit, self._places, reason)

    @contextmanager
    def holding(self, owner: Owner) -> Iterator[Callable[[int], None]]:
        """For a backlog in this process: gives a function that takes places, until the block ends.

        A request that is alone is never refused, since waiting would not help it.
        """
        taken = 0

        def take(amount: int) -> None:
            nonlocal taken
            if (total := self._held.total()) > taken:
                self.admit(amount, Backlog(self._held[owner], total))
            self._held[owner] += amount
            taken += amount

        try:
            yield take
        finally:
            self._held[owner] -= taken
