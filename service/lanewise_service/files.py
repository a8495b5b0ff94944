"""Reads the files that users name."""

from pathlib import Path

from lanewise.errors import RequestError

LANGUAGES = {".mlir": "mlir", ".ll": "llvm"}


def read_source(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise RequestError(f"{path} is not UTF-8 text ({error.reason} at byte {error.start}); save it so") from error


def language_of(path: Path) -> str:
    return LANGUAGES.get(path.suffix.lower(), "lanewise")
