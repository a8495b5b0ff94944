"""Makes a shared library of one object file, in process: starting a linker takes as long as LLVM does."""

import struct
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby

from lanewise.codegen.llvm import elf
from lanewise.codegen.llvm.elf import ALLOC, EXECUTE, WRITE, Relocation, Symbol
from lanewise.codegen.llvm.relocations import ARCHITECTURES, LinkError, Via

_IDENTITY, _SHARED_OBJECT = b"\x7fELF\2\1\1", 3
_LOAD, _DYNAMIC, _FRAMES, _STACK, _RELRO = 1, 2, 0x6474E550, 0x6474E551, 0x6474E552
_READABLE, _WRITABLE, _EXECUTABLE = 4, 2, 1
_NEEDED, _HASH, _STRTAB, _SYMTAB, _RELA, _RELASZ, _RELAENT, _STRSZ, _SYMENT, _SONAME = 1, 4, 5, 6, 7, 8, 9, 10, 11, 14
_FLAGS_1, _NODELETE = 0x6FFFFFFB, 8

_TAG = struct.Struct("<qQ")
# Version 1, and the distance to .eh_frame in four bytes. With no table after that, an unwinder searches the frames.
_FRAMES_HEADER = b"\x01\x1b\xff\xff"
_MOST_SEGMENTS = 8
_RUN_BY_LOADER = (14, 15, 16)  # the kinds of .init_array, .fini_array and .preinit_array
# A local variable, by whose address C++ names the library when it registers a destructor.
_HANDLE = Symbol("__dso_handle", info=1, other=0, section=elf.COMMON, offset=8, size=8)


def shared_object(object_file: bytes, soname: str, needed: Sequence[str]) -> bytes:
    """Imports are bound when the library is loaded, and their table is then made read-only.

    The library's own symbols are never taken from elsewhere. It has no thread-local variables and no constructors.
    One that registers destructors is never unloaded, since they run when the process ends.
    """
    return _Library(object_file, soname, needed).image()


@dataclass(eq=False)
class _Section:
    name: str
    kind: int
    flags: int
    content: bytearray
    alignment: int = 8
    entry_size: int = 0
    link: "_Section | None" = None
    info: int = 0
    zeros: int = 0  # the size of one of kind NOBITS, which has no content
    offset: int = 0
    address: int = 0

    @property
    def size(self) -> int:
        return len(self.content) + self.zeros


def _contents(object_file: bytes) -> tuple[dict[int, _Section], list[Symbol]]:
    """Its code and data by their numbers, each of which becomes a section of the library, and its symbols."""
    sections, headers = {}, elf.section_headers(object_file)
    for at, (name, each) in enumerate(zip(elf.section_names(object_file), headers, strict=True)):
        if each.kind in _RUN_BY_LOADER:
            raise LinkError(f"{name} lists functions for the loader to run, which the linker cannot arrange")
        if each.flags & ALLOC or (each.kind == elf.PROGBITS and each.size):
            rights, content = each.flags & (ALLOC | WRITE | EXECUTE), bytearray(elf.content(object_file, each))
            sections[at] = _Section(
                name, each.kind, rights, content, each.alignment or 1, zeros=each.size - len(content)
            )
    symbols = [_HANDLE if each.name == _HANDLE.name and not each.section else each for each in elf.symbols(object_file)]
    for at, symbol in enumerate(symbols):
        if symbol.section == elf.COMMON:
            common = sections.setdefault(elf.COMMON, _Section(".bss.common", elf.NOBITS, ALLOC | WRITE, bytearray()))
            symbols[at] = symbol._replace(offset=_aligned(common.zeros, symbol.offset))
            common.zeros, common.alignment = symbols[at].offset + symbol.size, max(common.alignment, symbol.offset)
    return sections, symbols


def _aligned(offset: int, alignment: int) -> int:
    return offset + -offset % alignment


class _Strings(_Section):
    def __init__(self, name: str, flags: int, texts: Iterable[str]) -> None:
        super().__init__(name, elf.STRTAB, flags, bytearray(1), alignment=1)
        self.places = {"": 0}
        for text in texts:
            self.places[text] = len(self.content)
            self.content += text.encode() + b"\0"


class _Library:
    def __init__(self, object_file: bytes, soname: str, needed: Sequence[str]) -> None:
        self.soname, self.needed, self.cpu = soname, needed, ARCHITECTURES[elf.machine(object_file)]
        self.given, self.symbols = _contents(object_file)
        self.has_destructors = any(symbol.name == _HANDLE.name for symbol in self.symbols)
        self.page = max([self.cpu.page, *(each.alignment for each in self.given.values())])
        self.relocations = [(each, self._via(each)) for each in elf.relocations(object_file)]
        self.imports = [symbol for symbol in self.symbols if symbol.name and not symbol.section]
        defined = [symbol for symbol in self.symbols if symbol.name and symbol.section in self.given]
        self.named = [*defined, *self.imports]
        self.visible = [*self.imports, *(symbol for symbol in defined if not (symbol.is_local or symbol.is_hidden))]
        slotted = (self.symbols[each.symbol] for each, via in self.relocations if via == Via.SLOT)
        self.slotted = list(dict.fromkeys([*self.imports, *slotted]))
        self.pointers = [
            each for each, via in self.relocations if via == Via.POINTER and self.given[each.section].flags & ALLOC
        ]
        self.frames = next((each for each in self.given.values() if each.name == ".eh_frame"), None)
        if self.frames:
            self.frames.content += bytes(4)  # ends the search
        self.dynstr = _Strings(".dynstr", ALLOC, [soname, *needed, *(symbol.name for symbol in self.visible)])
        self.strtab = _Strings(".strtab", 0, [symbol.name for symbol in self.named])
        self.dynsym = _table(".dynsym", elf.DYNSYM, ALLOC, elf.SYMBOL.size, 1 + len(self.visible), self.dynstr)
        self.symtab = _table(".symtab", elf.SYMTAB, 0, elf.SYMBOL.size, 1 + len(self.named), self.strtab)
        self.hash = _table(".hash", elf.HASH, ALLOC, 4, 4 + len(self.visible), self.dynsym)
        loaded = len(self.slotted) + len(self.pointers)
        self.rela = _table(".rela.dyn", elf.RELA, ALLOC, elf.RELOCATION.size, loaded, self.dynsym)
        self.stubs = _table(".plt", elf.PROGBITS, ALLOC | EXECUTE, len(self.cpu.stub), len(self.imports))
        self.slots = _table(".got", elf.PROGBITS, ALLOC | WRITE, 8, len(self.slotted))
        self.frames_header = _table(".eh_frame_hdr", elf.PROGBITS, ALLOC, 8, bool(self.frames))
        self.dynamic = _table(".dynamic", elf.DYNAMIC, ALLOC | WRITE, _TAG.size, len(self._tags()), self.dynstr)
        tables = (
            self.dynsym,
            self.hash,
            self.dynstr,
            self.rela,
            self.frames_header,
            self.stubs,
            self.dynamic,
            self.slots,
        )
        sections = [*(each for each in tables if each.content), *self.given.values(), self.symtab, self.strtab]
        self.names = _Strings(".shstrtab", 0, [*(section.name for section in sections), ".shstrtab"])
        self.sections = sorted([*sections, self.names], key=lambda each: (self._segment(each), each.kind == elf.NOBITS))
        self.numbers: dict[_Section | None, int] = {None: 0} | {each: at for at, each in enumerate(self.sections, 1)}

    def _via(self, relocation: Relocation) -> Via:
        section, symbol = self.given[relocation.section], self.symbols[relocation.symbol]
        rule = self.cpu.rules.get(relocation.kind)
        if rule is None or (section.flags & ALLOC and rule.via == Via.OFFSET):
            raise LinkError(f"{section.name} has a relocation of type {relocation.kind}, which the linker lacks")
        if rule.via == Via.POINTER and section.flags & (ALLOC | WRITE) == ALLOC:
            raise LinkError(f"{section.name} is read-only, so the loader cannot fill in its pointers")
        if rule.via == Via.DISTANCE and not symbol.section:
            raise LinkError(f"{section.name} takes {symbol.name} to be in the library, which does not define it")
        return rule.via

    def _segment(self, section: _Section) -> int:
        """Constants, code, what the loader fills in, variables, and last what is not loaded."""
        if section in (self.dynamic, self.slots) or section.name.startswith(".data.rel.ro"):
            return 2
        return {ALLOC: 0, ALLOC | EXECUTE: 1, ALLOC | WRITE: 3}.get(section.flags, 4)

    def image(self) -> bytes:
        end = self._lay_out()
        self._relocate()
        self._list_for_loader()
        self._fill_tables()
        segments = self._segments()
        header = (_IDENTITY, _SHARED_OBJECT, self.cpu.number, 1, 0, elf.HEADER.size, end, 0, elf.HEADER.size)
        counts = (elf.SEGMENT.size, len(segments), elf.SECTION.size, len(self.numbers), self.numbers[self.names])
        image = bytearray(elf.HEADER.pack(*header, *counts) + b"".join(segments)).ljust(end + elf.SECTION.size, b"\0")
        for each in self.sections:
            image[each.offset : each.offset + len(each.content)] = each.content
            place = (each.address, each.offset, each.size, self.numbers[each.link], each.info)
            image += elf.SECTION.pack(
                self.names.places[each.name], each.kind, each.flags, *place, each.alignment, each.entry_size
            )
        return bytes(image)

    def _lay_out(self) -> int:
        """The file has no gaps; in memory, each segment lies a page further on. Returns where the sections end."""
        offset, zeros = elf.HEADER.size + _MOST_SEGMENTS * elf.SEGMENT.size, 0
        for section in self.sections:
            section.offset = _aligned(offset, section.alignment)
            if section.flags & ALLOC:
                place = _aligned(section.offset + zeros, section.alignment)
                section.address = place + self._segment(section) * self.page
                zeros = place - section.offset + section.zeros  # these come last in memory, and are not in the file
            offset = section.offset + len(section.content)
        return _aligned(offset, 8)

    def _segments(self) -> list[bytes]:
        def segment(kind: int, rights: int, offset: int, address: int, stored: int, size: int, alignment: int) -> bytes:
            return elf.SEGMENT.pack(kind, _READABLE | rights, offset, address, address, stored, size, alignment)

        loads, others = [], [segment(_STACK, _WRITABLE, 0, 0, 0, 0, 0)]
        for number, group in groupby((each for each in self.sections if each.flags & ALLOC), self._segment):
            sections = list(group)
            start = sections[0].offset if number else 0
            address = start + number * self.page
            size = sections[-1].address + sections[-1].size - address
            stored = next((each.offset - start for each in sections if each.kind == elf.NOBITS), size)
            if sections[0] is self.dynamic:
                size += -(address + size) % self.page  # the loader protects whole pages only
                length = len(self.dynamic.content)
                others.append(segment(_DYNAMIC, _WRITABLE, start, address, length, length, 8))
                others.append(segment(_RELRO, 0, start, address, stored, size, 1))
            rights = (0, _EXECUTABLE, _WRITABLE, _WRITABLE)[number]
            loads.append(segment(_LOAD, rights, start, address, stored, size, self.page))
        if self.frames:
            header = self.frames_header
            others.append(segment(_FRAMES, 0, header.offset, header.address, header.size, header.size, 4))
        return loads + others

    def _address(self, symbol: Symbol) -> int:
        return self.given[symbol.section].address + symbol.offset if symbol.section else 0

    def _relocate(self) -> None:
        def patch(section: _Section, offset: int, kind: int, target: int) -> None:
            self.cpu.rules[kind].patch(section.content, offset, target, section.address + offset)

        slots = {symbol: self.slots.address + 8 * at for at, symbol in enumerate(self.slotted)}
        stubs = {symbol: at * len(self.cpu.stub) for at, symbol in enumerate(self.imports)}
        self.stubs.content[:] = self.cpu.stub * len(stubs)
        for symbol, start in stubs.items():
            for offset, kind, addend in self.cpu.stub_relocations:
                patch(self.stubs, start + offset, kind, slots[symbol] + addend)
        for (place, offset, kind, number, addend), via in self.relocations:
            symbol = self.symbols[number]
            if via == Via.SLOT:
                target = slots[symbol]
            elif via == Via.CALL and symbol in stubs:
                target = self.stubs.address + stubs[symbol]
            else:
                target = self._address(symbol)
            patch(self.given[place], offset, kind, target + addend)
        if self.frames:
            distance = self.frames.address - self.frames_header.address - len(_FRAMES_HEADER)
            self.frames_header.content[:] = _FRAMES_HEADER + struct.pack("<i", distance)

    def _list_for_loader(self) -> None:
        """The slots and the pointers, whose values depend on where things are loaded."""
        numbers = {symbol: at for at, symbol in enumerate(self.imports, 1)}

        def entry(address: int, kind: int, symbol: Symbol, addend: int) -> bytes:
            if symbol in numbers:
                return elf.RELOCATION.pack(address, kind, numbers[symbol], addend)
            return elf.RELOCATION.pack(address, self.cpu.relative, 0, self._address(symbol) + addend)

        slots = (
            entry(self.slots.address + 8 * at, self.cpu.global_data, each, 0) for at, each in enumerate(self.slotted)
        )
        pointers = (
            entry(self.given[place].address + offset, self.cpu.absolute, self.symbols[number], addend)
            for place, offset, _, number, addend in self.pointers
        )
        self.rela.content[:] = b"".join([*slots, *pointers])

    def _fill_tables(self) -> None:
        self._list(self.visible, self.dynsym, self.dynstr)
        self._list(sorted(self.named, key=lambda symbol: not symbol.is_local), self.symtab, self.strtab)
        # One bucket, whose chain runs from the last symbol to the first: there are seldom more than a few.
        count = len(self.visible)
        self.hash.content[:] = struct.pack(f"<{4 + count}I", 1, count + 1, count, 0, *range(count))
        self.dynamic.content[:] = b"".join(_TAG.pack(*tag) for tag in self._tags())

    def _list(self, symbols: Sequence[Symbol], table: _Section, names: _Strings) -> None:
        table.info = 1 + sum(symbol.is_local for symbol in symbols)
        for at, symbol in enumerate(symbols, 1):
            place = self.numbers[self.given.get(symbol.section)], self._address(symbol), symbol.size
            entry = (names.places[symbol.name], symbol.info, symbol.other, *place)
            elf.SYMBOL.pack_into(table.content, at * elf.SYMBOL.size, *entry)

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
            **({_FLAGS_1: _NODELETE} if self.has_destructors else {}),
        }
        return [*((_NEEDED, self.dynstr.places[name]) for name in self.needed), *tables.items(), (0, 0)]


def _table(name: str, kind: int, flags: int, entry_size: int, count: int, link: _Section | None = None) -> _Section:
    return _Section(name, kind, flags, bytearray(entry_size * count), entry_size=entry_size, link=link)
