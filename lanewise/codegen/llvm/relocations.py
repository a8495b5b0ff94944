"""What linking needs to know of x86-64 and AArch64: the relocations of small, position-independent code."""

import struct
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple


class LinkError(RuntimeError):
    """The object cannot be part of a shared library."""


class Via(Enum):
    """How a relocation reaches its symbol."""

    DISTANCE = auto()  # so the symbol must be in the library
    CALL = auto()  # the same, or an import's stub
    SLOT = auto()  # its slot in the global offset table
    POINTER = auto()  # in memory, the loader fills it in
    OFFSET = auto()  # from one debug section into another


class Rule(NamedTuple):
    """`patch` takes a section's content, the offset of the field, the address that it refers to, and its own."""

    via: Via
    patch: Callable[[bytearray, int, int, int], None]


@dataclass(frozen=True)
class Architecture:
    number: int
    page: int  # the largest that a system may have
    rules: Mapping[int, Rule]
    # A jump through a slot, with the offset, kind and addend of each of its relocations.
    stub: bytes
    stub_relocations: tuple[tuple[int, int, int], ...]
    # The kinds of relocation that the loader takes: of an import's slot, a pointer to one, and any other pointer.
    global_data: int
    absolute: int
    relative: int


def _word(via: Via, layout: str) -> Rule:
    def patch(content: bytearray, offset: int, target: int, place: int) -> None:
        struct.pack_into(layout, content, offset, target if via in (Via.POINTER, Via.OFFSET) else target - place)

    return Rule(via, patch)


def _instruction(via: Via, bits: Callable[[int, int], int]) -> Rule:
    """The assembler leaves the field 0."""

    def patch(content: bytearray, offset: int, target: int, place: int) -> None:
        struct.pack_into("<I", content, offset, struct.unpack_from("<I", content, offset)[0] | bits(target, place))

    return Rule(via, patch)


def _signed(value: int, width: int) -> int:
    if not -(1 << width - 1) <= value < 1 << width - 1:
        raise LinkError("the library is too large to link")
    return value % (1 << width)


def _branch(target: int, place: int) -> int:
    return _signed((target - place) >> 2, 26)


def _page(target: int, place: int) -> int:
    pages = _signed((target >> 12) - (place >> 12), 21)
    return (pages & 3) << 29 | (pages >> 2) << 5


def _in_page(size: int) -> Callable[[int, int], int]:
    """For an access of so many bytes."""
    return lambda target, _: (target % 4096 // size) << 10


X86_64 = Architecture(
    number=62,
    page=4096,
    rules={
        1: _word(Via.POINTER, "<q"),  # R_X86_64_64
        2: _word(Via.DISTANCE, "<i"),  # PC32
        4: _word(Via.CALL, "<i"),  # PLT32
        9: _word(Via.SLOT, "<i"),  # GOTPCREL
        10: _word(Via.OFFSET, "<I"),  # 32
        24: _word(Via.DISTANCE, "<q"),  # PC64
        41: _word(Via.SLOT, "<i"),  # GOTPCRELX
        42: _word(Via.SLOT, "<i"),  # REX_GOTPCRELX
    },
    stub=b"\xff\x25\0\0\0\0\xcc\xcc",  # jmp [rip + slot]
    stub_relocations=((2, 9, -4),),
    global_data=6,
    absolute=1,
    relative=8,
)

AARCH64 = Architecture(
    number=183,
    page=65536,
    rules={
        257: _word(Via.POINTER, "<q"),  # R_AARCH64_ABS64
        258: _word(Via.OFFSET, "<I"),  # ABS32
        260: _word(Via.DISTANCE, "<q"),  # PREL64
        261: _word(Via.DISTANCE, "<i"),  # PREL32
        275: _instruction(Via.DISTANCE, _page),  # ADR_PREL_PG_HI21
        277: _instruction(Via.DISTANCE, _in_page(1)),  # ADD_ABS_LO12_NC
        278: _instruction(Via.DISTANCE, _in_page(1)),  # LDST8_ABS_LO12_NC
        282: _instruction(Via.CALL, _branch),  # JUMP26
        283: _instruction(Via.CALL, _branch),  # CALL26
        284: _instruction(Via.DISTANCE, _in_page(2)),  # LDST16_ABS_LO12_NC
        285: _instruction(Via.DISTANCE, _in_page(4)),  # LDST32_ABS_LO12_NC
        286: _instruction(Via.DISTANCE, _in_page(8)),  # LDST64_ABS_LO12_NC
        299: _instruction(Via.DISTANCE, _in_page(16)),  # LDST128_ABS_LO12_NC
        311: _instruction(Via.SLOT, _page),  # ADR_GOT_PAGE
        312: _instruction(Via.SLOT, _in_page(8)),  # LD64_GOT_LO12_NC
        314: _word(Via.CALL, "<i"),  # PLT32
        315: _word(Via.SLOT, "<i"),  # GOTPCREL32
    },
    stub=struct.pack("<4I", 0x90000010, 0xF9400211, 0xD61F0220, 0xD503201F),  # adrp x16; ldr x17, [x16]; br x17; nop
    stub_relocations=((0, 311, 0), (4, 312, 0)),
    global_data=1025,
    absolute=257,
    relative=1027,
)

ARCHITECTURES = {each.number: each for each in (X86_64, AARCH64)}
