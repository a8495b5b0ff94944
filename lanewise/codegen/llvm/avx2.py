"""Masked loads for AVX2, by its own intrinsics.

LLVM 22's generic one is unsafe here. Only the sign of a mask's lanes counts, so LLVM lets the other bits be anything;
but if such a mask then turns out constant, it takes any bit for a set lane, and may load the whole vector.
"""

import re

from lanewise.codegen.llvm.body import Body
from lanewise.codegen.llvm.operations import joined, picked
from lanewise.codegen.llvm.syntax import element_type, value_type
from lanewise.cpu.machine import Machine
from lanewise.ir import I32, TYPES, Type

_INTRINSICS = {
    "float": "avx.maskload.ps",
    "double": "avx.maskload.pd",
    "i32": "avx2.maskload.d",
    "i64": "avx2.maskload.q",
}


_GENERIC = r"@llvm\.masked\.load\.v(\d\d+|[2-9])([if](?:32|64))\.p0"


def is_needed(machine: Machine) -> bool:
    return machine.smallest_masked == I32.itemsize


def without_generic_loads(module: str) -> str:
    """Puts functions to be inlined in their place, in a module as LLVM prints it."""

    def defined(declaration: re.Match[str]) -> str:
        type_, body = TYPES[declaration[2]].widened(int(declaration[1])), Body({}, {}, "")
        spelled, mask = value_type(type_), f"<{type_.lanes} x i1> %mask"
        loaded = masked_load(body, "%pointer", type_, "%mask")
        body.do(f"ret {spelled} {body.value(f'select {mask}, {spelled} {loaded}, {spelled} %others')}")
        heading = f"@lw.masked_load.{declaration[1]}{declaration[2]}(ptr %pointer, {mask}, {spelled} %others)"
        return f"define internal {spelled} {heading} alwaysinline {{\n{body.text()}\n}}"

    module = re.sub(rf"^declare .*{_GENERIC}.*", defined, module, flags=re.MULTILINE)
    return re.sub(_GENERIC, r"@lw.masked_load.\1\2", module)


def masked_load(body: Body, pointer: str, type_: Type, mask: str) -> str:
    """Of elements of 4 or 8 bytes, a register at a time."""
    bits = 256 if type_.bits * type_.lanes >= 256 else 128
    element, piece = element_type(type_), type_.widened(bits // type_.bits)
    name = f"llvm.x86.{_INTRINSICS[element]}{'.256' * (bits == 256)}"
    signs = Type("i", type_.bits, type_.lanes)
    wide = body.value(f"sext <{type_.lanes} x i1> {mask} to {value_type(signs)}")
    pieces = []
    for start in range(0, type_.lanes, piece.lanes):
        own = picked(body, signs, wide, "zeroinitializer", range(start, start + piece.lanes))
        at = body.value(f"getelementptr {element}, ptr {pointer}, i64 {start}") if start else pointer
        pieces.append(body.call(value_type(piece), name, ("ptr", at), (value_type(signs.widened(piece.lanes)), own)))
    return joined(body, piece, pieces, type_.lanes)
