"""What to check: the command's arguments, completed from [tool.lanewise] in the nearest pyproject.toml."""

import glob
import math
import os
import tomllib
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import Field, ValidationError

from lanewise.errors import RequestError
from lanewise_service.files import LANGUAGES, is_module, read_source
from lanewise_service.gate.compare import DEFAULT_SLOWDOWN
from lanewise_service.gate.schedules import Given
from lanewise_service.gate.selection import Selection
from lanewise_service.schemas import Body

_SUFFIXES = (".lw", *LANGUAGES)


class _Schedule(Body):
    schedule: str
    kernel: str
    file: str | None = None
    target: str | None = None


class _Table(Body):
    files: list[str] = []  # noqa: RUF012
    targets: list[str] = []  # noqa: RUF012
    baseline: str = "lanewise-baseline.json"
    options: dict[str, Any] = {}  # noqa: RUF012
    schedules: list[_Schedule] = []  # noqa: RUF012
    max_slowdown: float = Field(default=DEFAULT_SLOWDOWN, ge=1, allow_inf_nan=False)
    include: list[str] = []  # noqa: RUF012
    exclude: list[str] = []  # noqa: RUF012


@dataclass(frozen=True)
class Project:
    """`whole`: files, kernels and targets all come from pyproject.toml, so the baseline needs to hold no others."""

    files: tuple[Path, ...]
    targets: tuple[str, ...]
    baseline: Path
    options: Mapping[str, Any]
    schedules: tuple[Given, ...]
    selection: Selection
    max_slowdown: float
    whole: bool

    def name_of(self, file: Path) -> str:
        """A file's name in the baseline, the same on every machine and from every folder."""
        relative = os.path.relpath(file.parent.resolve() / file.name, self.baseline.parent.resolve())
        return unicodedata.normalize("NFC", os.fsencode(Path(relative).as_posix()).decode(errors="replace"))

    def file_named(self, name: str) -> Path:
        return Path(os.path.relpath(self.baseline.parent.resolve() / name))


def find_project(
    files: Sequence[Path],
    targets: Sequence[str],
    baseline: Path | None,
    options: Mapping[str, Any],
    schedules: Sequence[Given] = (),
    include: Sequence[str] = (),
    exclude: Sequence[str] = (),
    max_slowdown: float | None = None,
) -> Project:
    root, table = _nearest_table()
    named = files or [file for pattern in table.files for file in _matches(root, pattern)]
    found = {Path(os.path.relpath(file)) for each in named for file in _expanded(each)}
    if not (files or table.files):
        raise RequestError("name the files to check, or list them as `files` under [tool.lanewise] in pyproject.toml")
    if not (targets or table.targets):
        raise RequestError("name a target, as in --target cpu:x86-64-v3, or list `targets` under [tool.lanewise]")
    if max_slowdown is not None and not 1 <= max_slowdown < math.inf:
        raise RequestError(f"--max-slowdown takes a finite factor of at least 1, not {max_slowdown}")
    whole = not (files or targets or baseline or include or exclude)
    listed = (
        Given(root / each.schedule, each.kernel, root / each.file if each.file else None, each.target, is_needed=whole)
        for each in table.schedules
    )
    return Project(
        files=tuple(sorted(found)),
        targets=tuple(dict.fromkeys(targets or table.targets)),
        baseline=baseline or Path(os.path.relpath(root / table.baseline)),
        options=table.options | dict(options),
        schedules=(*schedules, *listed),
        selection=Selection(tuple(include or table.include), (*exclude, *table.exclude), bool(include) or whole),
        max_slowdown=max_slowdown or table.max_slowdown,
        whole=whole,
    )


def _nearest_table() -> tuple[Path, _Table]:
    for folder in (Path.cwd(), *Path.cwd().parents):
        if not (path := folder / "pyproject.toml").is_file():
            continue
        try:
            tools = tomllib.loads(read_source(path)).get("tool")
            if isinstance(tools, dict) and "lanewise" in tools:
                given = tools["lanewise"]
                named = {key.replace("-", "_"): given[key] for key in given} if isinstance(given, dict) else given
                return folder, _Table.model_validate(named)
        except tomllib.TOMLDecodeError as error:
            raise RequestError(f"{path}: {error}") from error
        except ValidationError as error:
            fault = error.errors()[0]
            place = ".".join(map(str, ("tool.lanewise", *fault["loc"])))
            raise RequestError(f"{path}: {place}: {fault['msg'].removeprefix('Value error, ')}") from error
    return Path.cwd(), _Table()


def _matches(root: Path, pattern: str) -> list[Path]:
    if (root / pattern).exists() or not set(pattern) & set("*?["):
        return [root / pattern]
    return [root / name for name in glob.glob(pattern, root_dir=root, recursive=True)]


def _expanded(path: Path) -> Iterator[Path]:
    """A folder stands for the kernel files and Python modules under it, apart from hidden ones."""
    if not path.is_dir():
        yield path
        return
    for name in glob.iglob("**", root_dir=path, recursive=True):
        if (name.lower().endswith(_SUFFIXES) and (path / name).is_file()) or is_module(path / name):
            yield path / name
