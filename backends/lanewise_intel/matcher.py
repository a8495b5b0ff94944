"""Builds the source, and ties each send of the machine code to the access that it came from."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from lanewise.cfamily import Source
from lanewise.gpu.plan import Transfer
from lanewise_intel import zebin
from lanewise_intel.devices import Xe
from lanewise_intel.ocloc import Built, Ocloc
from lanewise_intel.patches import SurfaceTransfer
from lanewise_intel.zebin import Send, Zebin


@dataclass(frozen=True)
class MachineCode:
    built: Built
    listings: Mapping[str, str]  # by kernel
    sends: Mapping[int, Sequence[Send]]  # by the tag of their transfer
    resources: Mapping[str, zebin.Resources]

    @property
    def listing(self) -> str:
        return "\n".join(f"// kernel {name}\n{text}" for name, text in self.listings.items())


def build(tool: Ocloc, xe: Xe, source: Source, options: Sequence[str], watched: Sequence[str]) -> MachineCode:
    """`watched` are the kernels whose sends are wanted."""
    built = tool.build(source.text, xe.name, options)
    binary, listings = Zebin(built.zebin), tool.disassemble(built.zebin, xe.name)
    tables, found = list(map(Zebin, built.line_tables)), defaultdict[int, list[Send]](list)
    for name in watched:
        # A table counts only if it describes the very code that the user gets, which has some padding after it.
        table = next((each for each in tables if each.code(name)), None)
        if table and binary.code(name).startswith(table.code(name)):
            sends = list(zebin.sends(listings[name], binary.entry(name), xe.register_bytes))
            for send, line in zip(sends, table.lines([each.instruction.address for each in sends]), strict=True):
                if line in source.tags:
                    found[source.tags[line]].append(send)
    resources = binary.resources()
    return MachineCode(built, {name: listings[name] for name in resources}, found, resources)


def planned_bytes(transfer: Transfer, xe: Xe, lanes: int) -> int:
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
