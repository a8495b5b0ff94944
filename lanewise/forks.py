"""Makes a fork wait for the work that other threads have in hand.

A compile, a load or a query of the cache holds locks that a child could never take again: LLVM's, SQLite's, and those
of Python's imports and cached properties. It may also hold a pipe to a tool, which a child would keep open.
"""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_PATIENCE_S = 120  # the work may need a lock that the forking thread holds

_changed = threading.Condition()
_working: set[int] = set()
_forking: set[int] = set()


@contextmanager
def delaying_forks() -> Iterator[None]:
    """Any number of threads may be inside at once, and each may enter again."""
    thread = threading.get_ident()
    if thread in _working:
        yield
        return
    try:
        with _changed:
            _changed.wait_for(lambda: _forking <= {thread})
            _working.add(thread)
        yield
    finally:
        _leave(_working)


def _leave(threads: set[int]) -> None:
    with _changed:
        threads.discard(threading.get_ident())
        _changed.notify_all()


def _before_fork() -> None:
    with _changed:
        _forking.add(threading.get_ident())
        _changed.notify_all()
        _changed.wait_for(lambda: _working <= _forking, _PATIENCE_S)


def _in_child() -> None:
    global _changed
    _changed = threading.Condition()
    _working.intersection_update({threading.get_ident()})
    _forking.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=lambda: _leave(_forking), after_in_child=_in_child)
