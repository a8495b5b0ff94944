"""The tokens of LLVM IR."""

import re

NAME = r'(?:[-\w$.]+|"[^"]*")'
TOKEN_START = r"(?<![-\w$.%@!#])"

_COMMENT = re.compile(r'("[^"]*"?)|;[^\n]*|/\*(?s:.*?)(?:\*/|\Z)')


def without_comments(text: str) -> str:
    """Everything else keeps its line and column."""
    return _COMMENT.sub(lambda found: found[1] or "\n".join(" " * len(line) for line in found[0].split("\n")), text)


def unescaped(name: str) -> str:
    """MLIR's and LLVM's printers write each byte of a name that is not ASCII as a backslash and two hex digits."""
    raw = name.strip('"').encode(errors="replace")
    raw = re.sub(rb"\\([0-9A-Fa-f]{2}|\\)", lambda found: bytes.fromhex(found[1].decode().replace("\\", "5c")), raw)
    return raw.decode(errors="replace")
