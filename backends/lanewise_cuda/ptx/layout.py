"""Gives a kernel's variables their addresses. runtime/memory.h takes them apart again."""

from typing import NamedTuple

import numpy as np

from lanewise.gpu.emulation import Region
from lanewise_cuda.ptx.syntax import PtxError, Variable

SPACES = {"global": 0, "shared": 1, "local": 2}
SPACE_SHIFT = 56  # a generic address has its space's number here

_VARIABLE_SHIFT = 22


class Placed(NamedTuple):
    variable: Variable
    address: int
    offset: int  # in the memory of its block or thread; dynamic shared memory comes after all the rest


class Layout:
    def __init__(self) -> None:
        self.placed: list[Placed] = []
        self.bytes = {"shared": 0, "local": 0}
        self.constants: list[Region] = []
        self.grain = 16  # the narrowest access to shared memory
        self.windows = 0  # one for each instruction that accesses global memory
        self._addresses: dict[Variable, int] = {}
        self._memory: list[object] = []

    def address(self, variable: Variable) -> int:
        if variable not in self._addresses:
            self._addresses[variable] = (self._place if variable.space in self.bytes else self._allocate)(variable)
        return self._addresses[variable]

    def _place(self, variable: Variable) -> int:
        """The address is no more aligned than was declared, so that no access gets by on luck."""
        address = (len(self.placed) + 1 << _VARIABLE_SHIFT) + variable.align
        if address >> 32 or variable.align + (variable.size or 0) >> _VARIABLE_SHIFT:
            raise PtxError(f"there is no room for the variable {variable.name}")
        self.placed.append(Placed(variable, address, self.bytes[variable.space]))
        self.bytes[variable.space] += -(-(variable.size or 0) // 32) * 32
        return address

    def _allocate(self, variable: Variable) -> int:
        """The module's own global variables are the math library's tables, so they are read-only."""
        memory = np.zeros((variable.size or len(variable.initial)) + variable.align, np.uint8)
        skipped = -memory.ctypes.data % variable.align
        memory[skipped : skipped + len(variable.initial)] = list(variable.initial)
        self._memory.append(memory)
        self.constants.append(Region(variable.name, memory.ctypes.data + skipped, len(memory) - variable.align, False))
        return self.constants[-1].start
