"""The process that `reader.py` starts. It answers each request from a fork of itself, which MLIR is free to abort."""

import os
import pickle
import resource
import signal
import sys
from collections.abc import Callable, Iterator
from importlib import import_module
from typing import TypeVar

from lanewise.errors import CompileError, Diagnostic, check_not_killed
from lanewise.limits import Limits
from lanewise.verify.isolation import Crash, Silence, isolated
from lanewise_mlir.frontend import aborts, parse

T = TypeVar("T")

_PATIENCE_S = 300
_WATCH_S = 0.25  # between looks at whether the parent still lives
_PICKLE_DEPTH = 30  # levels of recursion for each level of the kernel's nesting


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl+C reaches the parent too
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # which ends the fork first
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    for dialect in ("affine", "arith", "builtin", "func", "linalg", "math", "memref", "scf", "tensor"):
        import_module(f"mlir.dialects.{dialect}")  # or each fork would
    parent = os.getppid()
    signal.signal(signal.SIGALRM, lambda *_: os.getppid() == parent or sys.exit())
    while sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
        signal.setitimer(signal.ITIMER_REAL, _WATCH_S, _WATCH_S)  # at work it would not see the pipe close
        answer = _answer(*pickle.load(sys.stdin.buffer))
        signal.setitimer(signal.ITIMER_REAL, 0)
        answers.write(answer)
        answers.flush()


def _answer(text: str, entry: str | None, limits: Limits) -> bytes:
    def pickled_kernel() -> bytes:
        try:
            kernel = parse(text, entry, limits)
        except CompileError as error:  # any other comes back with its traceback as a note
            return pickle.dumps(error)
        sys.setrecursionlimit(sys.getrecursionlimit() + _PICKLE_DEPTH * limits.nesting_depth)
        return pickle.dumps(kernel)

    try:
        return _apart(pickled_kernel)
    except Silence:
        message = f"MLIR took more than {_PATIENCE_S} s over this module"
        return pickle.dumps(CompileError(Diagnostic(1, 1, "mlir-failed", message)))
    except Crash:
        return pickle.dumps(aborts.explained(text, entry, limits, _dies))
    except Exception as error:
        return pickle.dumps(error)


def _apart(work: Callable[[], T]) -> T:
    def quietly() -> Iterator[T]:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
        yield work()

    try:
        (result,) = isolated(quietly, _PATIENCE_S)
    except Crash as crash:
        check_not_killed("MLIR", crash.status)
        raise
    return result


def _dies(work: Callable[[], None]) -> bool:
    try:
        _apart(work)
    except Crash:
        return True
    return False


if __name__ == "__main__":
    main()
