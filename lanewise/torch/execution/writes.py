"""Tells whether a range of memory has been written, by any code and through any address of this process.

Linux does the watching, from 6.7 on. A userfaultfd in asynchronous mode write-protects the pages, and the kernel lifts
that by itself at the first write: no handler runs, and the writer notices nothing. PAGEMAP_SCAN then finds such pages.
The ends of a range share their pages with other data, so they are compared with a copy.
"""

import ctypes
import os
import platform
import sys
import threading
import weakref
from bisect import bisect_right
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, partial
from mmap import PAGESIZE
from pathlib import Path
from typing import Any, NamedTuple

# From linux/userfaultfd.h and linux/fs.h.
_USERFAULTFD = {"x86_64": 323, "aarch64": 282}
_USER_MODE_ONLY, _VERSION, _WP_UNPOPULATED, _WP_ASYNC = 1, 0xAA, 1 << 13, 1 << 15
_API, _REGISTER, _WRITEPROTECT, _PAGEMAP_SCAN = map(ctypes.c_ulong, (0xC018AA3F, 0xC020AA00, 0xC018AA06, 0xC0606610))
_REGISTER_MODE_WP, _WRITEPROTECT_MODE_WP, _SCAN_CHECK_WPASYNC, _PAGE_IS_WRITTEN = 2, 1, 2, 2

_FEWEST_PAGES = 4  # below this, comparing is as quick as a scan

_libc = ctypes.PyDLL(None)  # which keeps the GIL: taking it back after each scan could take far longer than the scan
_found = (ctypes.c_uint64 * 3)()  # a scan needs a place for the first written page


class _Mapping(NamedTuple):
    start: int
    stop: int
    is_shared: bool
    file: str  # empty for anonymous memory


@dataclass(eq=False)
class Watch:
    """It may be checked only while its memory is allocated."""

    parts: list[Any]  # the memory that is compared
    copies: list[bytes]
    scans: list[Any] = field(default_factory=list)  # the request for the rest, if there is any
    files: dict[str, object] = field(default_factory=dict)  # a private mapping shows what is written to its file


class _Watcher:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.watches: weakref.WeakValueDictionary[range, Watch] = weakref.WeakValueDictionary()
        self.faults = self.pagemap = -1
        if sys.platform == "linux" and (number := _USERFAULTFD.get(platform.machine())):
            self.faults = _libc.syscall(number, os.O_CLOEXEC | _USER_MODE_ONLY)
            if not _libc.ioctl(self.faults, _API, _words(_VERSION, _WP_UNPOPULATED | _WP_ASYNC, 0)):
                self.pagemap = _libc.open(b"/proc/self/pagemap", os.O_RDONLY | os.O_CLOEXEC)
        self.scan = partial(_libc.ioctl, self.pagemap, _PAGEMAP_SCAN)  # 0 only if all pages are still protected


_watcher = cache(_Watcher)
os.register_at_fork(after_in_child=_watcher.cache_clear)  # its descriptors are for the parent's memory


def can_watch() -> bool:
    """Older kernels cannot, and a sandbox may forbid it."""
    return _watcher().pagemap >= 0


def watches_of(ranges: Sequence[range]) -> list[Watch | None]:
    """The same watch for a range until it is written. None where a write could go unseen, as in shared memory."""
    watcher, mappings = _watcher(), cache(_mappings)
    with watcher.lock:
        # Protecting pages again would hide a write from the other watches on them.
        for addresses, watch in list(watcher.watches.items()):
            if any(map(watcher.scan, watch.scans)):
                _end(watcher, addresses)
        for addresses in ranges:
            if (old := watcher.watches.get(addresses)) and not checker([old])():
                _end(watcher, addresses)
        found = {each: watcher.watches.get(each) or _started(watcher, each, mappings) for each in dict.fromkeys(ranges)}
        watcher.watches.update({addresses: watch for addresses, watch in found.items() if watch})
    return [found[each] for each in ranges]


def checker(watches: Sequence[Watch]) -> Callable[[], bool]:
    """Gives a function that tells whether nothing was written."""
    parts, copies = [x for each in watches for x in each.parts], [x for each in watches for x in each.copies]
    scans, files = [x for each in watches for x in each.scans], {x for each in watches for x in each.files.items()}
    watcher = _watcher()
    return lambda: (
        watcher is _watcher()
        and not any(map(watcher.scan, scans))
        and all(map(bytes.startswith, copies, parts))
        and all(_stamp(file) == stamp for file, stamp in files)
    )


def _end(watcher: _Watcher, addresses: range) -> None:
    if watch := watcher.watches.pop(addresses, None):
        for request in watch.scans:
            request[0] = 0  # its size, so that the kernel refuses it from now on


def _started(watcher: _Watcher, addresses: range, mappings: Callable[[], list[_Mapping]]) -> Watch | None:
    start, stop = addresses.start + -addresses.start % PAGESIZE, addresses.stop - addresses.stop % PAGESIZE
    if stop - start < _FEWEST_PAGES * PAGESIZE:
        return _compared(addresses)
    if not can_watch():
        return None
    first, last = (bisect_right(mappings(), at, key=lambda each: each.stop) for at in (start, stop - 1))
    under = mappings()[first : last + 1]
    files = {each.file: _stamp(each.file) for each in under if each.file}
    if (
        any(each.is_shared for each in under)
        or None in files.values()
        or _libc.ioctl(watcher.faults, _REGISTER, _words(start, stop - start, _REGISTER_MODE_WP, 0))
        or _libc.ioctl(watcher.faults, _WRITEPROTECT, _words(start, stop - start, _WRITEPROTECT_MODE_WP))
    ):
        return None
    watch = _compared(range(addresses.start, start), range(stop, addresses.stop))
    results, wanted = (ctypes.addressof(_found), 1, 1), (0, _PAGE_IS_WRITTEN, 0, _PAGE_IS_WRITTEN)
    watch.scans, watch.files = [_words(12 * 8, _SCAN_CHECK_WPASYNC, start, stop, 0, *results, *wanted)], files
    return watch


def _compared(*ranges: range) -> Watch:
    parts = [memoryview((ctypes.c_char * len(each)).from_address(each.start)) for each in ranges if each]
    return Watch(parts, list(map(bytes, parts)))


def _words(*values: int) -> Any:
    return (ctypes.c_uint64 * len(values))(*values)


def _stamp(file: str) -> object:
    """None if it has no name any more."""
    with suppress(OSError):
        status = os.stat(file)
        return status.st_ino, status.st_size, status.st_mtime_ns
    return None


def _mappings() -> list[_Mapping]:
    found = []
    for line in Path("/proc/self/maps").read_bytes().splitlines():
        addresses, access, _, _, inode, *name = line.split(maxsplit=5)
        start, stop = (int(each, 16) for each in addresses.split(b"-"))
        found.append(_Mapping(start, stop, access.endswith(b"s"), os.fsdecode(name[0]) if int(inode) else ""))
    return found
