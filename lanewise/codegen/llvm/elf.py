"""The records of a 64-bit little-endian ELF file, and a reader of object files."""

import struct
from typing import NamedTuple

HEADER = struct.Struct("<16sHHIQQQIHHHHHH")
SEGMENT = struct.Struct("<IIQQQQQQ")
SECTION = struct.Struct("<IIQQQQIIQQ")
SYMBOL = struct.Struct("<IBBHQQ")
RELOCATION = struct.Struct("<QIIq")

# Kinds of section, and their flags.
PROGBITS, SYMTAB, STRTAB, RELA, HASH, DYNAMIC, NOBITS, DYNSYM = 1, 2, 3, 4, 5, 6, 8, 11
WRITE, ALLOC, EXECUTE = 1, 2, 4
COMMON = 0xFFF2  # in place of a section: the linker makes room for the symbol, whose offset is its alignment


class SectionHeader(NamedTuple):
    name: int
    kind: int
    flags: int
    address: int
    offset: int
    size: int
    link: int
    info: int
    alignment: int
    entry_size: int


class Symbol(NamedTuple):
    """`info` is its binding and its type. One that is undefined has section 0."""

    name: str
    info: int
    other: int
    section: int
    offset: int
    size: int

    @property
    def is_local(self) -> bool:
        return self.info >> 4 == 0

    @property
    def is_hidden(self) -> bool:
        return self.other & 3 in (1, 2)


class Relocation(NamedTuple):
    section: int
    offset: int
    kind: int
    symbol: int
    addend: int


def machine(image: bytes) -> int:
    return int(HEADER.unpack_from(image)[2])


def section_headers(image: bytes) -> list[SectionHeader]:
    start, count = struct.unpack_from("<40xQ12xH", image)
    return list(map(SectionHeader._make, SECTION.iter_unpack(image[start : start + count * SECTION.size])))


def content(image: bytes, header: SectionHeader) -> bytes:
    return b"" if header.kind == NOBITS else image[header.offset : header.offset + header.size]


def section_names(image: bytes) -> list[str]:
    headers = section_headers(image)
    names = headers[HEADER.unpack_from(image)[-1]]
    return [_text(image, names.offset + header.name) for header in headers]


def symbols(image: bytes) -> list[Symbol]:
    headers = section_headers(image)
    table = next(header for header in headers if header.kind == SYMTAB)
    return [
        Symbol(_text(image, headers[table.link].offset + name), *fields)
        for name, *fields in SYMBOL.iter_unpack(content(image, table))
    ]


def relocations(image: bytes) -> list[Relocation]:
    tables = (header for header in section_headers(image) if header.kind == RELA)
    return [Relocation(table.info, *each) for table in tables for each in RELOCATION.iter_unpack(content(image, table))]


def _text(image: bytes, start: int) -> str:
    return image[start : image.index(0, start)].decode()
