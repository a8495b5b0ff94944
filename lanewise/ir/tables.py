"""Constant tables: read-only buffers whose elements are part of the code."""

import struct
from collections.abc import Sequence
from dataclasses import replace

from lanewise.ir import Block, Buffer, Const, Define, Load, Loc, Type, build, walk

ALIGNMENT = 64


def table(name: str, dtype: Type, shape: Sequence[int], contents: Sequence[int | float], loc: Loc) -> Buffer:
    buffer = build.dense_buffer(name, dtype, [build.const(extent) for extent in shape], loc)
    return replace(buffer, align=ALIGNMENT, contents=tuple(contents))


def constants(buffer: Buffer) -> list[Const]:
    return [Const(value, buffer.dtype) for value in buffer.contents]


def packed(buffer: Buffer) -> bytes:
    """The table as it lies in memory."""
    dtype, values = buffer.dtype, buffer.contents
    if dtype.is_storage:
        values = tuple(map(dtype.stored_bits, values))
    elif dtype.is_float:
        return struct.pack(f"<{len(values)}{'f' if dtype.bits == 32 else 'd'}", *values)
    return b"".join(int(value).to_bytes(dtype.itemsize, "little", signed=dtype.is_signed) for value in values)


def read_in(block: Block) -> list[Buffer]:
    """The tables that a block loads from or takes views of."""
    nodes = (*walk.statements(block), *walk.expressions(block))
    roots = dict.fromkeys(node.buffer.root for node in nodes if isinstance(node, Load | Define))
    return [root for root in roots if root.contents]
