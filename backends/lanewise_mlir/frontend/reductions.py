"""The reductions of `affine.parallel` that later versions of MLIR take, and that MLIR 22's verifier refuses.

Each is parsed and lowered as a sum, and then gets its own operation and first value back.
"""

import math
import re
from collections.abc import Callable

from mlir import ir

from lanewise_mlir.frontend.rewrites import created, replace
from lanewise_mlir.frontend.source import Source
from lanewise_mlir.passes import nested_operations

# The operation, and its identity for a number of bits.
_KINDS: dict[str, tuple[str, Callable[[int], float]]] = {
    "maxs": ("arith.maxsi", lambda bits: -(1 << bits - 1)),
    "mins": ("arith.minsi", lambda bits: (1 << bits - 1) - 1),
    "maxu": ("arith.maxui", lambda bits: 0),
    "minu": ("arith.minui", lambda bits: -1),
    "xori": ("arith.xori", lambda bits: 0),
    "maxnumf": ("arith.maxnumf", lambda bits: math.nan),
    "minnumf": ("arith.minnumf", lambda bits: math.nan),
}
_LIST = re.compile(r'\breduce\s*+\((?:[\s,]|"\w++")*+\)')
_KIND = re.compile(r'"(\w+)"')
_HEAD = re.compile(r"affine\.parallel[^{]*+")


def as_sums(text: str) -> str:
    def stand_in(kind: re.Match[str]) -> str:
        return ('"addf"' if kind[1].endswith("f") else '"addi"').ljust(len(kind[0])) if kind[1] in _KINDS else kind[0]

    return _LIST.sub(lambda found: _KIND.sub(stand_in, found[0]), text)


def restore(module: ir.Module, excerpt: Source) -> None:
    """Run it after `lower-affine`. `excerpt` is what `as_sums` was given."""
    for loop in [each for each in nested_operations(module.operation) if each.name == "scf.parallel"]:
        if not (head := _HEAD.match(excerpt.text, excerpt.offset(loop.location))):
            continue
        found = _LIST.search(head[0])
        body = loop.regions[0].blocks[0].operations
        folds = (region.blocks[0].operations[0].operation for region in body[len(body) - 1].regions)
        for at, (kind, fold) in enumerate(zip(_KIND.findall(found[0]) if found else (), folds, strict=False)):
            if kind in _KINDS:
                (name, identity), type_ = _KINDS[kind], fold.result.type
                attribute = ir.FloatAttr if isinstance(type_, ir.FloatType) else ir.IntegerAttr
                with loop.location:
                    first = created(loop, "arith.constant", type_, value=attribute.get(type_, identity(type_.width)))
                loop.operands[len(loop.operands) - len(loop.results) + at] = first
                replace(fold, created(fold, name, type_, fold.operands))
