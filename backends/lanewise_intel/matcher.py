"""Builds the source, and ties each send of the machine code to the access that it came from.

ocloc 22.43 keeps line tables only in a binary of one kernel. So each kernel with a planned message is also built
alone, and its table counts only if its code is, byte for byte, that of the binary which the user gets.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from lanewise.gpu.plan import Transfer
from lanewise_intel import zebin
from lanewise_intel.devices import SUBGROUP, Xe
from lanewise_intel.dialect import Module
from lanewise_intel.ocloc import LINE_TABLES, Built, Ocloc
from lanewise_intel.patches import SurfaceTransfer
from lanewise_intel.zebin import Send, Zebin

_BUILDS_AT_ONCE = 3


@dataclass(frozen=True)
class MachineCode:
    built: Built
    listings: Mapping[str, str]  # by kernel
    sends: Mapping[int, Sequence[Send]]  # by the tag of their transfer
    resources: Mapping[str, zebin.Resources]

    @property
    def listing(self) -> str:
        return "\n".join(f"// kernel {name}\n{text}" for name, text in self.listings.items())


def build(tool: Ocloc, xe: Xe, module: Module, options: Sequence[str], watched: Sequence[str]) -> MachineCode:
    """`watched` are the kernels whose sends are wanted."""
    alone = {name: module.source(name) for name in watched if len(module.kernels) > 1}
    whole = module.source()
    with ThreadPoolExecutor(_BUILDS_AT_ONCE) as pool:
        sources = [whole, *alone.values()]
        built, *others = pool.map(lambda source: tool.build(source.text, xe.name, (*options, *LINE_TABLES)), sources)
    binary, listings = Zebin(built.zebin), tool.disassemble(built.zebin, xe.name)
    tables = {name: Zebin(other.zebin) for name, other in zip(alone, others, strict=True)}
    found: dict[int, list[Send]] = defaultdict(list)
    for name in watched:
        table, tags = tables.get(name, binary), alone.get(name, whole).tags
        if table.code(name) == binary.code(name):
            sends = list(zebin.sends(listings[name], binary.entry(name), xe.register_bytes))
            for send, line in zip(sends, table.lines([each.instruction.address for each in sends]), strict=True):
                if line in tags:
                    found[tags[line]].append(send)
    return MachineCode(built, {name: listings[name] for name in module.kernels}, found, binary.resources())


def planned_bytes(transfer: Transfer, xe: Xe, lanes: int = SUBGROUP) -> int:
    """Of each send. The compiler splits a block access that is larger than the device's message."""
    if isinstance(transfer, SurfaceTransfer):
        return transfer.surface.read.bytes
    return min(transfer.width * lanes * transfer.access.buffer.dtype.itemsize, xe.block_bytes)


def meets(transfer: Transfer, sends: Sequence[Send], size: int) -> bool:
    """Whether a transfer has sends, and every one of them is the planned message of `size` bytes."""

    def is_planned(send: Send) -> bool:
        if isinstance(transfer, SurfaceTransfer):  # more than was asked for would be a fault too
            return send.kind == "2d" and send.bytes == size and f".{transfer.surface.read.message}." in send.message
        return send.kind != "scattered" and send.bytes >= size

    return bool(sends) and all(send.stores == transfer.stored and is_planned(send) for send in sends)
