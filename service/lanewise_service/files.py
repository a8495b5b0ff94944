"""Reads the files that users name."""

import json
import shlex
import tokenize
from pathlib import Path
from typing import Any

from lanewise.errors import RequestError, ScheduleError

LANGUAGES = {".mlir": "mlir", ".ll": "llvm"}

# Each leaves vectorizing and unrolling to Lanewise, which does them for the target.
_CLANG = "-O1 -g -fno-math-errno -S -emit-llvm"
_RUSTC = (
    "-O -g --crate-type=lib --emit=llvm-ir -C codegen-units=1 -C incremental=target/lanewise"
    " -C no-vectorize-loops -C no-vectorize-slp -C llvm-args=-unroll-runtime=false"
)
IR_COMMANDS = {
    ".c": f"clang {_CLANG}",
    **dict.fromkeys((".cc", ".cpp", ".cxx", ".c++"), f"clang++ {_CLANG}"),
    ".rs": f"rustc {_RUSTC}",
}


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


def is_module(path: Path) -> bool:
    """Kernels may be kept in a .py file too, but their language has no `import`."""
    if path.suffix != ".py" or not path.is_file():
        return False
    try:
        with tokenize.open(path) as file:
            return any(token.string == "import" for token in tokenize.generate_tokens(file.readline))
    except (SyntaxError, ValueError, tokenize.TokenError):
        return False


def language_of(path: Path) -> str:
    """Raises RequestError for a source that another compiler must first turn into IR."""
    if command := IR_COMMANDS.get(path.suffix.lower()):
        files = shlex.join([str(path), "-o", str(path.with_suffix(".ll"))])
        raise RequestError(
            f"Lanewise reads {path} as LLVM IR. Make that, and give it the .ll file:\n  {command} {files}"
        )
    return LANGUAGES.get(path.suffix.lower(), "lanewise")
