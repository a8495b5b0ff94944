"""Makes an x86-64 shared library of one object file of ours, in process: starting lld takes as long as LLVM does."""

import struct
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby

from lanewise.codegen.llvm import elf
from lanewise.codegen.llvm.elf import ALLOC, EXECUTE, WRITE, Symbol

_PAGE = 4096
_IDENTITY, _SHARED_OBJECT, _X86_64 = b"\x7fELF\2\1\1", 3, 62
_LOAD, _DYNAMIC, _STACK, _RELRO = 1, 2, 0x6474E551, 0x6474E552
_READABLE, _WRITABLE, _EXECUTABLE = 4, 2, 1
_NEEDED, _HASH, _STRTAB, _SYMTAB, _RELA, _RELASZ, _RELAENT, _STRSZ, _SYMENT, _SONAME = 1, 4, 5, 6, 7, 8, 9, 10, 11, 14
_ABSOLUTE_64, _PC_32, _PLT_32, _GLOBAL_DATA, _RELATIVE, _ABSOLUTE_32 = 1, 2, 4, 6, 8, 10

_TAG = struct.Struct("<qQ")
_STUB = struct.Struct("<2si2s")  # jmp [rip + slot], and padding
_MOST_SEGMENTS = 7


def shared_object(object_file: bytes, soname: str, needed: Sequence[str]) -> bytes:
    """Imports are bound when the library is loaded, and their table is then made read-only."""
    return _Library(object_file, soname, needed).image()


@dataclass(eq=False)
class _Section:
    """One of kind NOBITS has zeros for its content, which are never loaded."""

    name: str
    kind: int
    flags: int
    content: bytearray
    alignment: int = 8
    entry_size: int = 0
    link: "_Section | None" = None
    info: int = 0
    offset: int = 0
    address: int = 0


def _code_and_data(object_file: bytes) -> dict[int, _Section]:
    """By their numbers in the object file. Each becomes a section of the library."""
    named = zip(elf.section_names(object_file), elf.section_headers(object_file), strict=True)
    rights = ALLOC | WRITE | EXECUTE
    return {
        at: _Section(
            name, each.kind, each.flags & rights, bytearray(elf.content(object_file, each)), each.alignment or 1
        )
        for at, (name, each) in enumerate(named)
        if each.flags & ALLOC or (each.kind == elf.PROGBITS and each.size)
    }


class _Strings(_Section):
    def __init__(self, name: str, flags: int, texts: Iterable[str]) -> None:
        super().__init__(name, elf.STRTAB, flags, bytearray(1), alignment=1)
        self.places = {"": 0}
        for text in texts:
            self.places[text] = len(self.content)
            self.content += text.encode() + b"\0"


class _Library:
    def __init__(self, object_file: bytes, soname: str, needed: Sequence[str]) -> None:
        self.soname, self.needed = soname, needed
        self.given, self.symbols = _code_and_data(object_file), elf.symbols(object_file)
        self.relocations = elf.relocations(object_file)
        self.imports = [symbol for symbol in self.symbols if symbol.name and not symbol.section]
        self.named = [
            *(symbol for symbol in self.symbols if symbol.name and symbol.section in self.given),
            *self.imports,
        ]
        self.visible = [*self.imports, *(symbol for symbol in self.named if symbol.section and not symbol.is_local)]
        self.pointers = [
            each for each in self.relocations if each.kind == _ABSOLUTE_64 and self.given[each.section].flags & ALLOC
        ]
        self.dynstr = _Strings(".dynstr", ALLOC, [soname, *needed, *(symbol.name for symbol in self.visible)])
        self.strtab = _Strings(".strtab", 0, [symbol.name for symbol in self.named])
        self.dynsym = _table(".dynsym", elf.DYNSYM, ALLOC, elf.SYMBOL.size, 1 + len(self.visible), self.dynstr)
        self.symtab = _table(".symtab", elf.SYMTAB, 0, elf.SYMBOL.size, 1 + len(self.named), self.strtab)
        self.hash = _table(".hash", elf.HASH, ALLOC, 4, 4 + len(self.visible), self.dynsym)
        loaded = len(self.imports) + len(self.pointers)
        self.rela = _table(".rela.dyn", elf.RELA, ALLOC, elf.RELOCATION.size, loaded, self.dynsym)
        self.stubs = _table(".plt", elf.PROGBITS, ALLOC | EXECUTE, _STUB.size, len(self.imports))
        self.slots = _table(".got", elf.PROGBITS, ALLOC | WRITE, 8, len(self.imports))
        self.dynamic = _table(".dynamic", elf.DYNAMIC, ALLOC | WRITE, _TAG.size, len(self._tags()), self.dynstr)
        tables = (self.dynsym, self.hash, self.dynstr, self.rela, self.stubs, self.dynamic, self.slots)
        sections = [*(each for each in tables if each.content), *self.given.values(), self.symtab, self.strtab]
        self.names = _Strings(".shstrtab", 0, [*(section.name for section in sections), ".shstrtab"])
        self.sections = sorted([*sections, self.names], key=lambda each: (self._segment(each), each.kind == elf.NOBITS))
        self.numbers: dict[_Section | None, int] = {None: 0} | {each: at for at, each in enumerate(self.sections, 1)}

    def _segment(self, section: _Section) -> int:
        """Constants, code, what the loader fills in, variables, and last what is not loaded."""
        if section in (self.dynamic, self.slots):
            return 2
        return {ALLOC: 0, ALLOC | EXECUTE: 1, ALLOC | WRITE: 3}.get(section.flags, 4)

    def image(self) -> bytes:
        end = self._lay_out()
        self._relocate()
        self._fill_tables()
        segments = self._segments()
        header = (_IDENTITY, _SHARED_OBJECT, _X86_64, 1, 0, elf.HEADER.size, end, 0, elf.HEADER.size)
        counts = (elf.SEGMENT.size, len(segments), elf.SECTION.size, len(self.numbers), self.numbers[self.names])
        image = bytearray(elf.HEADER.pack(*header, *counts) + b"".join(segments)).ljust(end + elf.SECTION.size, b"\0")
        for each in self.sections:
            if each.kind != elf.NOBITS:
                image[each.offset : each.offset + len(each.content)] = each.content
            place = (each.address, each.offset, len(each.content), self.numbers[each.link], each.info)
            image += elf.SECTION.pack(
                self.names.places[each.name], each.kind, each.flags, *place, each.alignment, each.entry_size
            )
        return bytes(image)

    def _lay_out(self) -> int:
        """The file has no gaps; in memory, each segment lies a page further on. Returns where the sections end."""
        offset = elf.HEADER.size + _MOST_SEGMENTS * elf.SEGMENT.size
        for section in self.sections:
            section.offset = offset + -offset % section.alignment
            section.address = section.offset + self._segment(section) * _PAGE if section.flags & ALLOC else 0
            offset = section.offset + len(section.content)
        return offset + -offset % 8

    def _segments(self) -> list[bytes]:
        def segment(kind: int, rights: int, offset: int, address: int, stored: int, size: int, alignment: int) -> bytes:
            return elf.SEGMENT.pack(kind, _READABLE | rights, offset, address, address, stored, size, alignment)

        loads, others = [], [segment(_STACK, _WRITABLE, 0, 0, 0, 0, 0)]
        for number, group in groupby((each for each in self.sections if each.flags & ALLOC), self._segment):
            sections = list(group)
            start = sections[0].offset if number else 0
            address, size = start + number * _PAGE, sections[-1].offset + len(sections[-1].content) - start
            stored = next((each.offset - start for each in sections if each.kind == elf.NOBITS), size)
            if sections[0] is self.dynamic:
                size += -(address + size) % _PAGE  # the loader protects whole pages only
                length = len(self.dynamic.content)
                others.append(segment(_DYNAMIC, _WRITABLE, start, address, length, length, 8))
                others.append(segment(_RELRO, 0, start, address, stored, size, 1))
            rights = (0, _EXECUTABLE, _WRITABLE, _WRITABLE)[number]
            loads.append(segment(_LOAD, rights, start, address, stored, size, _PAGE))
        return loads + others

    def _address(self, symbol: Symbol) -> int:
        return self.given[symbol.section].address + symbol.offset if symbol.section else 0

    def _relocate(self) -> None:
        stubs = {symbol: self.stubs.address + at * _STUB.size for at, symbol in enumerate(self.imports)}
        for place, offset, kind, number, addend in self.relocations:
            section, symbol = self.given[place], self.symbols[number]
            target = stubs.get(symbol, self._address(symbol)) + addend
            if kind in (_PC_32, _PLT_32):
                struct.pack_into("<i", section.content, offset, target - section.address - offset)
            elif kind == _ABSOLUTE_64 and symbol.section:
                struct.pack_into("<Q", section.content, offset, target)
            elif kind == _ABSOLUTE_32 and not section.flags & ALLOC:
                struct.pack_into("<I", section.content, offset, target)
            else:
                raise RuntimeError(f"{section.name} has a relocation of type {kind}, which the linker lacks")

    def _fill_tables(self) -> None:
        slots = range(self.slots.address, self.slots.address + len(self.slots.content), 8)
        jump_ends = range(self.stubs.address + 6, self.stubs.address + len(self.stubs.content), _STUB.size)
        jumps = (_STUB.pack(b"\xff\x25", slot - end, b"\xcc\xcc") for slot, end in zip(slots, jump_ends, strict=True))
        self.stubs.content[:] = b"".join(jumps)
        bound = [(slot, _GLOBAL_DATA, at, 0) for at, slot in enumerate(slots, 1)]
        moved = [
            (self.given[place].address + offset, _RELATIVE, 0, self._address(self.symbols[number]) + addend)
            for place, offset, _, number, addend in self.pointers
        ]
        self.rela.content[:] = b"".join(elf.RELOCATION.pack(*each) for each in bound + moved)
        self._list(self.visible, self.dynsym, self.dynstr)
        self._list(sorted(self.named, key=lambda symbol: not symbol.is_local), self.symtab, self.strtab)
        # One bucket, whose chain runs from the last symbol to the first: there are only a few.
        count = len(self.visible)
        self.hash.content[:] = struct.pack(f"<{4 + count}I", 1, count + 1, count, 0, *range(count))
        self.dynamic.content[:] = b"".join(_TAG.pack(*tag) for tag in self._tags())

    def _list(self, symbols: Sequence[Symbol], table: _Section, names: _Strings) -> None:
        table.info = 1 + sum(symbol.is_local for symbol in symbols)
        for at, symbol in enumerate(symbols, 1):
            place = self.numbers[self.given.get(symbol.section)], self._address(symbol), symbol.size
            elf.SYMBOL.pack_into(table.content, at * elf.SYMBOL.size, names.places[symbol.name], symbol.info, 0, *place)

    def _tags(self) -> list[tuple[int, int]]:
        relocations = {_RELA: self.rela.address, _RELASZ: len(self.rela.content), _RELAENT: elf.RELOCATION.size}
        tables = {
            _SONAME: self.dynstr.places[self.soname],
            _HASH: self.hash.address,
            _SYMTAB: self.dynsym.address,
            _SYMENT: elf.SYMBOL.size,
            _STRTAB: self.dynstr.address,
            _STRSZ: len(self.dynstr.content),
            **(relocations if self.rela.content else {}),
        }
        return [*((_NEEDED, self.dynstr.places[name]) for name in self.needed), *tables.items(), (0, 0)]


def _table(name: str, kind: int, flags: int, entry_size: int, count: int, link: _Section | None = None) -> _Section:
    return _Section(name, kind, flags, bytearray(entry_size * count), entry_size=entry_size, link=link)
