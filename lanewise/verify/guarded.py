"""Memory that lies against a page that faults, so that a stray access cannot pass unseen."""

import ctypes
import mmap

import numpy as np

from lanewise.interpreter.memory import Array

_NO_ACCESS = 0
_mprotect = ctypes.CDLL(None, use_errno=True).mprotect


class Guarded:
    """A copy of `contents` between two guard pages, as near to the upper or the lower as `align` allows."""

    def __init__(self, contents: Array, align: int, *, at_end: bool, canary: int) -> None:
        page, align = mmap.PAGESIZE, max(align, contents.itemsize)
        room = -(-(contents.nbytes + align) // page) * page
        whole = np.frombuffer(mmap.mmap(-1, room + 2 * page), np.uint8)
        for guard in (whole.ctypes.data, whole.ctypes.data + page + room):
            if _mprotect(ctypes.c_void_p(guard), ctypes.c_size_t(page), _NO_ACCESS):
                raise OSError(ctypes.get_errno(), "cannot protect a guard page")
        inside = whole[page : page + room]
        base = inside.ctypes.data
        start = (base + room - contents.nbytes) // align * align - base if at_end else -base % align
        inside[:] = self._canary = canary
        self._margins = inside[:start], inside[start + contents.nbytes :]
        self.flat: Array = np.ndarray(contents.shape, contents.dtype, whole, page + start)
        self.flat[:] = contents

    def margins_are_intact(self) -> bool:
        return all((margin == self._canary).all() for margin in self._margins)
