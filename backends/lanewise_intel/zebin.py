"""Reads a compiled binary: its sends, the source line of each, and what each kernel takes to run."""

import io
import re
from bisect import bisect_right
from collections.abc import Iterator
from typing import Literal, NamedTuple

from elftools.elf.elffile import ELFFile
from elftools.elf.sections import SymbolTableSection

from lanewise.decisions import Quote

Kind = Literal["block", "2d", "scattered"]

_LABEL = re.compile(r"L(\d+):")
_SEND = re.compile(r"\bsend\w*\.\w+ .*// wr:\w+\+(\d+), rd:(\d+); (.*)")
_BLOCK = re.compile(r"(?:load|store)\.ugm\.d(\d+)x(\d+)t\.")
_OWORDS = re.compile(r"oword block (?:read|write) x(\d+)")


class Listing(NamedTuple):
    """One kernel's part of the `asm` artifact."""

    text: str
    first_line: int


class Instruction(NamedTuple):
    address: int
    text: Quote


class Send(NamedTuple):
    """A message to or from global memory. Only a block or 2D message has `bytes`."""

    instruction: Instruction
    message: str
    kind: Kind
    stores: bool
    bytes: int


class Resources(NamedTuple):
    registers: int  # that each hardware thread is given
    spill_bytes: int
    private_bytes: int  # of a work-item's arrays that are not in registers
    shared_bytes: int


def instructions(listing: Listing) -> Iterator[Instruction]:
    """A label gives its own address; an instruction takes 16 bytes, or 8 if it is compacted."""
    address = 0
    for number, line in enumerate(listing.text.split("\n"), listing.first_line):
        text = Quote(line, "asm", number)
        if label := _LABEL.fullmatch(text):
            address = int(label[1])
        elif text and not text.startswith("//"):
            yield Instruction(address, text)
            address += 8 if "Compacted" in text else 16


def sends(listing: Listing, entry: int, register_bytes: int) -> Iterator[Send]:
    """Those from `entry` on: before it, every kernel loads its arguments with block messages.

    Global memory has 64-bit addresses, which tells its messages from those for shared memory and for spills.
    """
    for instruction in instructions(listing):
        send = _SEND.search(instruction.text)
        if not send or instruction.address < entry or "a64" not in send[3]:
            continue
        message = send[3]
        stores = "store" in message or "write" in message
        payload = int(send[1 if stores else 2]) * register_bytes
        if "block2d" in message:
            yield Send(instruction, message, "2d", stores, payload)
        elif block := _BLOCK.match(message):
            yield Send(instruction, message, "block", stores, min(int(block[1]) // 8 * int(block[2]), payload))
        elif owords := _OWORDS.search(message):
            yield Send(instruction, message, "block", stores, min(16 * int(owords[1]), payload))
        else:
            yield Send(instruction, message, "scattered", stores, 0)


class Zebin:
    def __init__(self, content: bytes) -> None:
        self._file = ELFFile(io.BytesIO(content))

    def _section(self, name: str) -> bytes:
        section = self._file.get_section_by_name(name)
        return section.data() if section else b""

    def code(self, kernel: str) -> bytes:
        return self._section(f".text.{kernel}")

    def entry(self, kernel: str) -> int:
        """Where the kernel's prologue ends."""
        symbols, own = self._file.get_section_by_name(".symtab"), self._file.get_section_index(f".text.{kernel}")
        assert isinstance(symbols, SymbolTableSection)
        entries = symbols.get_symbol_by_name("_entry") or ()
        return next((int(symbol["st_value"]) for symbol in entries if symbol["st_shndx"] == own), 0)

    def lines(self, addresses: list[int]) -> list[int]:
        """The source line at each address, or 0, in a file of one kernel."""
        dwarf = self._file.get_dwarf_info(relocate_dwarf_sections=False)
        programs = filter(None, map(dwarf.line_program_for_CU, dwarf.iter_CUs()))
        states = (entry.state for program in programs for entry in program.get_entries() if entry.state)
        table = {0: 0} | {state.address: state.line for state in states}
        starts = sorted(table)
        return [table[starts[bisect_right(starts, address) - 1]] for address in addresses]

    def resources(self) -> dict[str, Resources]:
        kernels = self._section(".ze_info").decode().partition("kernels_misc_info:")[0]
        _, *parts = re.split(r"^  - name: +(\S+)", kernels, flags=re.MULTILINE)
        spills = r"(?:spill_size|usage: +(?:spill_fill|single)_space\s+size)"
        keys = ("grf_count", spills, r"(?:private_size|usage: +private_space\s+size)", "slm_size")
        return {
            name: Resources(*(_number(key, text) for key in keys))
            for name, text in zip(parts[::2], parts[1::2], strict=True)
        }


def _number(key: str, text: str) -> int:
    found = re.search(rf"{key}: +(\d+)", text)
    return int(found[1]) if found else 0
