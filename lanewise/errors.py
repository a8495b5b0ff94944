"""The errors and warnings that Lanewise raises, and the diagnostics that they carry."""

import signal
import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from lanewise.status import Status

if TYPE_CHECKING:
    from lanewise.ir import Loc


@dataclass(frozen=True)
class Diagnostic:
    """An error or a warning about the source. Lines and columns count characters from 1."""

    line: int
    column: int
    code: str
    message: str

    @staticmethod
    def at(place: "Loc", code: str, message: str) -> "Diagnostic":
        """At a place in the IR, or at the file's start for code that has none."""
        return Diagnostic(max(place.line, 1), max(place.column, 1), code, message)

    def __str__(self) -> str:
        return f"{self.line}:{self.column}: {self.message} [{self.code}]"


class LanewiseError(Exception):
    pass


class CompileError(LanewiseError):
    """A fault in the source."""

    def __init__(self, *diagnostics: Diagnostic) -> None:
        super().__init__(*diagnostics)
        self.diagnostics = diagnostics

    def __str__(self) -> str:
        return "\n".join(map(str, self.diagnostics))


class RequestError(LanewiseError, ValueError):
    """A fault outside the source, such as an unknown option, target or artifact kind."""


class LimitError(RequestError):
    """The request passes the limit that `limit` names."""

    def __init__(self, message: str, limit: str) -> None:
        super().__init__(message, limit)
        self.limit = limit

    def __str__(self) -> str:
        return str(self.args[0])


class UnavailableError(RequestError):
    """The plugin that the request needs lacks its toolchain."""


class ScheduleError(RequestError):
    """A schedule is malformed or too large, has an illegal step, or is given to a target that takes none."""


class KilledError(LanewiseError):
    """A process of the compile was killed from outside. That says nothing of the request, so it can be tried again."""


class KernelError(LanewiseError):
    """A call was refused: by the kernel with `status`, or, with none, because an argument does not fit."""

    def __init__(self, message: str, status: Status | None = None) -> None:
        super().__init__(message)
        self.status = status


class CompileWarning(UserWarning):
    """Source that compiles, but may not mean what its author meant."""

    def __init__(self, message: str, diagnostic: Diagnostic | None = None) -> None:
        super().__init__(message)
        self.diagnostic = diagnostic


def warn_caller(kernel: str, diagnostics: Iterable[Diagnostic]) -> None:
    """Issues a compile's warnings at the line that called the function that calls this."""
    for diagnostic in diagnostics:
        warnings.warn(CompileWarning(f"in the source of {kernel}, at {diagnostic}", diagnostic), stacklevel=3)


def check_not_killed(program: str, status: int) -> None:
    """Raises KilledError if `status`, as `subprocess` gives it, is a signal that no fault of its own raises."""
    if status < 0 and -status in (signal.SIGKILL, signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        raise KilledError(f"{program} was killed ({signal.strsignal(-status)})")


def unknown(what: str, name: object, valid: Iterable[str]) -> RequestError:
    return RequestError(f"unknown {what} {name!r:.80}; valid {what}s: {', '.join(valid) or 'none'}")


def how_to_install(extra: str) -> str:
    return f"in Lanewise's clone, pip install '.[{extra}]'; from its git URL, pip install 'lanewise[{extra}] @ git+URL'"
