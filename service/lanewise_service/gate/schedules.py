"""Which schedule file, if any, each kernel is checked with."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from lanewise.errors import RequestError
from lanewise_service.files import read_schedule


class Given(NamedTuple):
    """A schedule file and what it is for. None stands for any."""

    path: Path
    kernel: str | None = None
    file: Path | None = None
    target: str | None = None
    is_needed: bool = True  # it is an error if it fits no kernel

    def fits(self, file: Path, kernel: str | None, target: str) -> bool:
        is_in_file = self.file is None or self.file.resolve() == file.resolve()
        return is_in_file and self.kernel in (None, kernel) and self.target in (None, target)


def from_flag(text: str) -> Given:
    kernel, _, path = text.partition("=")
    return Given(Path(path), kernel) if path and not os.path.exists(text) else Given(Path(text))


class Schedules:
    def __init__(self, given: Sequence[Given], options: Mapping[str, Any]) -> None:
        self._steps, self._options = {each: read_schedule(each.path) for each in given}, options
        self._unused = {each: None for each in given if each.is_needed}

    def options(self, file: str, kernel: str | None, target: str) -> Mapping[str, Any]:
        fitting = [each for each in self._steps if each.fits(Path(file), kernel, target)]
        for each in fitting:
            self._unused.pop(each, None)
        return {**self._options, "schedule": self._steps[fitting[0]]} if fitting else self._options

    def require_used(self) -> None:
        """After a misspelling or a rename, the gate would otherwise guard code that is not shipped."""
        for each in self._unused:
            what = [f"the kernel `{each.kernel}`" if each.kernel else "any kernel"]
            what += [f"of {os.path.relpath(each.file)}"] if each.file else []
            what += [f"on {each.target}"] if each.target else []
            raise RequestError(f"{os.path.relpath(each.path)} is for {' '.join(what)}, which is not being checked")
