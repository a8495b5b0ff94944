"""Calls several loaded kernels one after another, with no Python between them and no checks of their arguments."""

import ctypes
import struct
from collections.abc import Sequence
from contextlib import nullcontext
from itertools import accumulate

from lanewise.runtime import machine_code
from lanewise.runtime.loaded import LoadedKernel
from lanewise.runtime.openmp import orphaned, without_pools

# Each row of the table has a thunk, its kernel, and where that kernel's words end.
_LOOP = """
define i32 @run(ptr %table, i64 %count, ptr %words) {
start:
  br label %call
call:
  %at = phi i64 [0, %start], [%next, %call]
  %row = getelementptr {ptr, ptr, i64}, ptr %table, i64 %at
  %fields = load {ptr, ptr, i64}, ptr %row
  %thunk = extractvalue {ptr, ptr, i64} %fields, 0
  %kernel = extractvalue {ptr, ptr, i64} %fields, 1
  %end = extractvalue {ptr, ptr, i64} %fields, 2
  %frame = getelementptr i64, ptr %words, i64 %end
  %status = call i32 %thunk(ptr %kernel, ptr %frame)
  %next = add i64 %at, 1
  %ran = icmp eq i32 %status, 0
  %remains = icmp ult i64 %next, %count
  %goes_on = and i1 %ran, %remains
  br i1 %goes_on, label %call, label %done
done:
  ret i32 %status
}
"""
_Loop = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_char_p, ctypes.c_int64, ctypes.c_char_p)


class KernelSequence:
    """It takes all the kernels' arguments, which must be addresses and integers, and gives the first bad status."""

    def __init__(self, kernels: Sequence[LoadedKernel]) -> None:
        self._kernels = kernels
        self._ends = list(accumulate(len(kernel.signature) for kernel in kernels))
        self._pack = struct.Struct(f"{self._ends[-1]}q").pack
        rows = ((kernel.thunk, kernel.address, end) for kernel, end in zip(kernels, self._ends, strict=True))
        self._table = b"".join(struct.pack("3Q", *row) for row in rows)
        self._loop = _Loop(machine_code.compiled(_LOOP, "run")) if kernels[0].thunk else None

    def __call__(self, *words: int) -> int:
        with without_pools() if orphaned else nullcontext():
            if self._loop:
                return int(self._loop(self._table, len(self._kernels), self._pack(*words)))
            pairs = zip(self._kernels, self._ends, strict=True)
            return next(
                filter(None, (each.function(*words[end - len(each.signature) : end]) for each, end in pairs)), 0
            )
