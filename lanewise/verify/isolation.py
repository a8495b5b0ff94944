"""Runs code that may crash or hang in a forked process."""

import faulthandler
import multiprocessing
import signal
import traceback
from collections.abc import Callable, Iterable, Iterator
from multiprocessing.connection import Connection
from typing import TypeVar

T = TypeVar("T")


class Crash(Exception):
    def __init__(self, message: str, status: int = 0) -> None:
        super().__init__(message)
        self.status = status  # as `subprocess` gives it


class Silence(Crash):
    """The process hangs, or is just slow."""


def isolated(work: Callable[[], Iterable[T]], patience: float) -> Iterator[T]:
    """Yields what `work` yields. Raises Crash if it dies, or is silent for `patience` seconds."""
    context = multiprocessing.get_context("fork")
    ours, theirs = context.Pipe(duplex=False)
    process = context.Process(target=_child, args=(work, theirs, ours))
    process.start()
    theirs.close()
    try:
        while ours.poll(patience):
            message = ours.recv()
            if isinstance(message, Exception):
                raise message
            if not message:
                return
            yield message[0]
        raise Silence(f"it gave no answer in {patience:g} s")
    except EOFError:
        process.join()
        code = process.exitcode or 0
        how = f"it died of {signal.Signals(-code).name}" if code < 0 else f"it exited with {code}"
        raise Crash(how, code) from None
    finally:
        ours.close()
        process.kill()
        process.join()


def _child(work: Callable[[], Iterable[object]], pipe: Connection, parents_end: Connection) -> None:
    parents_end.close()  # or a long answer would wait for ever for a parent that was killed
    faulthandler.disable()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl+C reaches the parent too, which ends this process
    try:
        for item in work():
            pipe.send((item,))
        pipe.send(())
    except Exception as error:
        error.add_note(traceback.format_exc())
        pipe.send(error)
