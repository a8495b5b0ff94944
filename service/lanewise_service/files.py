"""Reads the files that users name."""

import json
from pathlib import Path
from typing import Any

from lanewise.errors import RequestError, ScheduleError

LANGUAGES = {".mlir": "mlir", ".ll": "llvm"}


def read_source(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise RequestError(f"{path} is not UTF-8 text ({error.reason} at byte {error.start}); save it so") from error


def read_schedule(path: Path) -> list[dict[str, Any]]:
    from lanewise.options import checked_schedule

    text = read_source(path)
    try:
        return checked_schedule(json.loads(text))
    except ScheduleError as error:
        raise ScheduleError(f"{path}: {error}") from error
    except (ValueError, RecursionError) as error:
        raise ScheduleError(f"{path} cannot be read as JSON: {error}") from error


def language_of(path: Path) -> str:
    return LANGUAGES.get(path.suffix.lower(), "lanewise")
