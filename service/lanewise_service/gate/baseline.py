"""The baseline: what the gate remembers of each kernel on each target, and the file that holds it."""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeAlias

from pydantic import TypeAdapter, ValidationError

from lanewise.errors import RequestError
from lanewise_service.files import read_source

FORMAT = 2
_READABLE = (1, FORMAT)  # the first has no tiles, estimates or lane-by-lane operations


@dataclass(frozen=True)
class Record:
    """The part of a decision that is compared. It has no line, reason or evidence, which harmless edits change.

    `cycles` are for each of a loop's `elements`. None is what the decision, or an older baseline, does not say.
    """

    id: str
    kind: str
    subject: str
    outcome: Literal["applied", "missed"]
    code: str
    width: int | None = None
    message: str | None = None
    send_bytes: int | None = None
    spill_bytes: int | None = None
    cycles: float | None = None
    elements: int | None = None
    lane_by_lane: tuple[str, ...] | None = None

    @property
    def applied(self) -> bool:
        return self.outcome == "applied"

    @property
    def total_cycles(self) -> float:
        return (self.cycles or 0) * (self.elements or 0)

    def __str__(self) -> str:
        width = f"width {self.width}" if self.width and self.applied else None
        sent = f"{self.send_bytes} bytes a send" if self.send_bytes and self.applied else None
        spills = f"{self.spill_bytes} bytes of spills" if self.spill_bytes else None
        alone = f"lane by lane: {' and '.join(self.lane_by_lane)}" if self.lane_by_lane else None
        cycles = f"{self.cycles:g} cycles an element" if self.cycles else None
        return (
            ", ".join(filter(None, (self.outcome, width, self.message, sent, spills, cycles, alone)))
            + f" [{self.code}]"
        )


@dataclass(frozen=True)
class Loop:
    """What a loop does, by which it is known again after an edit. Only `path` holds loop variables' names.

    `walks` has the axes that its variable indexes, as `buffer.axis`. `shape` is a digest of its text without names.
    """

    path: str
    writes: tuple[str, ...] = ()
    reads: tuple[str, ...] = ()
    walks: tuple[str, ...] = ()
    bounds: tuple[str, ...] = ()
    shape: str = ""

    @property
    def depth(self) -> int:
        return self.path.count("/")

    @property
    def nest(self) -> str:
        """The path of the outermost loop."""
        return self.path.partition("/")[0]


@dataclass(frozen=True)
class Entry:
    """One kernel on one target. `error` is the code with which the target refuses it. Loops are in source order.

    `sizes` are the values, in order, of the arguments that bound them in the call that was estimated.
    A model has an entry with only `fallbacks`, and one for each kernel, with the `count` of its launches.
    """

    error: str | None = None
    decisions: tuple[Record, ...] = ()
    buffers: tuple[str, ...] = ()
    loops: tuple[Loop, ...] = ()
    sizes: tuple[int, ...] = ()
    fallbacks: tuple[str, ...] = ()
    count: int = 1


class Key(NamedTuple):
    """`file` is relative to the baseline's folder, with forward slashes."""

    file: str
    kernel: str
    target: str


Baseline: TypeAlias = Mapping[Key, Entry]

_FILES = TypeAdapter(dict[str, dict[str, dict[str, Entry]]])


def read(path: Path) -> Baseline:
    try:
        stored = json.loads(read_source(path))
    except (json.JSONDecodeError, RecursionError) as error:
        raise _broken(path, str(error)) from error
    if not isinstance(stored, dict) or "format" not in stored:
        raise _broken(path, "it has no `format`")
    if stored["format"] not in _READABLE:
        raise RequestError(f"{path} has format {stored['format']!r:.20}; this release reads formats up to {FORMAT}")
    try:
        files = _FILES.validate_python(stored.get("files"))
    except ValidationError as error:
        fault = error.errors()[0]
        raise _broken(path, f"{' > '.join(map(str, ('files', *fault['loc'])))}: {fault['msg']}") from error
    return {
        Key(file, kernel, target): entry
        for file, kernels in files.items()
        for kernel, targets in kernels.items()
        for target, entry in targets.items()
    }


def write(path: Path, baseline: Baseline) -> None:
    files: dict[str, dict[str, dict[str, Entry]]] = {}
    for key in sorted(baseline):
        files.setdefault(key.file, {}).setdefault(key.kernel, {})[key.target] = baseline[key]
    stored = {"format": FORMAT, "files": _FILES.dump_python(files, mode="json", exclude_defaults=True)}
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}")
    partial.write_bytes(_laid_out(stored, "").encode() + b"\n")
    partial.replace(path)


def _laid_out(value: Any, indent: str) -> str:
    """JSON with each decision and each loop on one line, so that a diff shows whole records."""
    inner = indent + "  "
    if isinstance(value, dict) and value:
        members = (f"{inner}{_line(name)}: {_laid_out(member, inner)}" for name, member in value.items())
        return "{\n" + ",\n".join(members) + f"\n{indent}}}"
    if isinstance(value, list) and value and isinstance(value[0], dict):
        return "[\n" + ",\n".join(inner + _line(record) for record in value) + f"\n{indent}]"
    return _line(value)


def _line(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _broken(path: Path, fault: str) -> RequestError:
    return RequestError(f"{path} is not a baseline ({fault}); restore it, or delete it and run with --update")
