"""Respells what IREE and other versions of MLIR write in another way than MLIR 22, line for line."""

import re
from math import prod

import numpy as np

from lanewise_mlir.frontend.outline import STRING

OPERATIONS = {
    "tensor.pack": "linalg.pack",
    "tensor.unpack": "linalg.unpack",
    "util.func": "func.func",
    "util.return": "func.return",
    "util.call": "func.call",
    "util.global.load": "ml_program.global_load_const",
}
_FLAGS = re.compile(r'"0x((?:0[01])++)"(?=>\s*+:\s*+tensor<(\d{1,9}(?:x\d{1,9}){0,7})xi1>)')
_IREE_GLOBAL = re.compile(
    rf"util\.global(\s+\w+)?(\s+@(?:[\w$.]+|{STRING})\s*+)(?:\{{[^{{}}]*\}}\s*)?=([^:]*):\s*+(tensor<[^<>]*>|\w+)\s*\Z"
)


def respelled(item: str) -> str:
    """The text of one item, whose operations have been renamed, with its constants as MLIR 22 reads them."""
    item = _FLAGS.sub(_as_bits, item)
    if found := _IREE_GLOBAL.match(item):
        return found.expand(r"ml_program.global private\2(\3: \4) : \4").replace("\n", " ") + "\n" * item.count("\n")
    return item


def _as_bits(found: re.Match[str]) -> str:
    """MLIR 22 writes a bit for each element of an i1 constant, and later versions a byte."""
    flags = np.frombuffer(bytes.fromhex(found[1]), np.uint8)
    if len(flags) != prod(map(int, found[2].split("x"))):
        return found[0]
    return f'"0x{np.packbits(flags, bitorder="little").tobytes().hex()}"'.ljust(len(found[0]))
