"""Builds the source, and ties each send of the machine code to the access that it came from."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from lanewise.codegen.cfamily import Source
from lanewise.gpu.plan import DeviceKernel, Transfer
from lanewise_intel import zebin
from lanewise_intel.devices import Xe
from lanewise_intel.ocloc import Built, Ocloc
from lanewise_intel.patches import SurfaceTransfer
from lanewise_intel.zebin import Listing, Send, Zebin


@dataclass(frozen=True)
class MachineCode:
    built: Built
    listings: Mapping[str, Listing]  # by kernel
    sends: Mapping[int, Sequence[Send]]  # by the tag of their transfer
    resources: Mapping[str, zebin.Resources]

    @property
    def listing(self) -> str:
        return "\n".join(f"// kernel {name}\n{each.text}" for name, each in self.listings.items())


def is_wide(transfer: Transfer) -> bool:
    return transfer.width > 1 or isinstance(transfer, SurfaceTransfer)


def build(tool: Ocloc, xe: Xe, source: Source, options: Sequence[str], watched: Iterable[DeviceKernel]) -> MachineCode:
    """`watched` are the kernels whose sends are wanted."""
    built = tool.build(source.text, xe.ocloc_name, options)
    binary, texts = Zebin(built.zebin), tool.disassemble(built.zebin, xe.ocloc_name)
    resources, listings, heading = binary.resources(), dict[str, Listing](), 1
    for name in resources:
        listings[name] = Listing(texts[name], heading + 1)
        heading += texts[name].count("\n") + 2
    tables, found = list(map(Zebin, built.line_tables)), dict[int, list[Send]]()
    for kernel in watched:
        # A table counts only if it describes the very code that the user gets, which has some padding after it.
        table = next((each for each in tables if each.code(kernel.name)), None)
        if table and binary.code(kernel.name).startswith(table.code(kernel.name)):
            sends = list(zebin.sends(listings[kernel.name], binary.entry(kernel.name), xe.register_bytes))
            lines = table.lines([each.instruction.address for each in sends])
            found |= _by_tag(kernel, list(zip(sends, map(source.tags.get, lines), strict=True)))
    return MachineCode(built, listings, found, resources)


def _by_tag(kernel: DeviceKernel, sends: Sequence[tuple[Send, int | None]]) -> dict[int, list[Send]]:
    """A send that was hoisted out of a loop has lost its line. If just one access lacks its sends, they are its own."""
    found: dict[int, list[Send]] = defaultdict(list)
    for send, tag in sends:
        if tag is not None:
            found[tag].append(send)
    lacking = [transfer for transfer in kernel.transfers if is_wide(transfer) and transfer.tag not in found]
    if len(lacking) == 1:
        found[lacking[0].tag] = [send for send, tag in sends if tag is None and send.kind != "scattered"]
    return found


def planned_bytes(transfer: Transfer, xe: Xe, lanes: int) -> int:
    """Of each send. The compiler splits a block access that is larger than the device's message."""
    if isinstance(transfer, SurfaceTransfer):
        return transfer.surface.read.bytes
    return min(transfer.width * lanes * transfer.access.buffer.dtype.itemsize, xe.block_bytes)


def without_strays(transfer: Transfer, sends: Sequence[Send], size: int, lanes: int) -> Sequence[Send]:
    """The sends of a transfer's line, less those that cannot be its own.

    When the compiler merges plain loads, the new send has no line, and the table gives it the one before. So if the
    line's full-sized sends already move the whole access, once for each copy of it, the rest are a neighbour's.
    """
    whole = [send for send in sends if send.bytes >= size]
    access_bytes = max(size, transfer.width * lanes * transfer.access.buffer.dtype.itemsize)
    return whole if whole and sum(send.bytes for send in whole) % access_bytes == 0 else sends


def meets(transfer: Transfer, sends: Sequence[Send], size: int) -> bool:
    """Whether a transfer has sends, and every one of them is the planned message of `size` bytes."""

    def is_planned(send: Send) -> bool:
        if isinstance(transfer, SurfaceTransfer):  # more than was asked for would be a fault too
            return send.kind == "2d" and send.bytes == size and f".{transfer.surface.read.message}." in send.message
        return send.kind != "scattered" and send.bytes >= size

    return bool(sends) and all(send.stores == transfer.stored and is_planned(send) for send in sends)
