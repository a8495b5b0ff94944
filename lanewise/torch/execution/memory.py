"""Gives the tensors that only kernels see places in one block, and uses each place again once it is free."""

import ctypes
import mmap
from collections.abc import Sequence
from dataclasses import dataclass, field

import torch

from lanewise.ir import Const, Expr, build
from lanewise.specializer.code.printer import Printer
from lanewise.specializer.code.ranges import simplified
from lanewise.torch.sizes import Sizes
from lanewise.torch.tensors import Tensor

_ALIGNMENT = 64
LARGE = 4 << 20  # bytes

_madvise = ctypes.CDLL(None).madvise if hasattr(mmap, "MADV_HUGEPAGE") else None
if _madvise:
    _madvise.argtypes = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int


@dataclass(eq=False)
class Place:
    name: str
    needs: dict[Expr, int] = field(default_factory=dict)  # in bytes, with the value at the traced sizes

    @property
    def size(self) -> int:
        return max(self.needs.values())


class Arena:
    def __init__(self, sizes: Sizes) -> None:
        self._sizes = sizes
        self._places: list[Place] = []
        self._free: list[Place] = []
        self.homes: dict[Tensor, Place] = {}

    def take(self, tensor: Tensor) -> None:
        """The smallest free place that fits, or else the largest, which grows. Of equals the latest, which is warm."""
        need = simplified(build.mul(tensor.span, tensor.type.itemsize))
        size, free = self._sizes.hint(need), self._free[::-1]
        fitting = [place for place in free if size <= place.size <= 4 * size + _ALIGNMENT]
        smaller = [place for place in free if place.size < size]
        if fitting or smaller:
            place = min(fitting, key=_size) if fitting else max(smaller, key=_size)
            self._free.remove(place)
        else:
            self._places.append(place := Place(f"place{len(self._places)}"))
        place.needs[need], self.homes[tensor] = size, place

    def release(self, tensor: Tensor) -> None:
        self._free.append(self.homes[tensor])

    def layout(self) -> Sequence[str]:
        """Python that sets each place's name to its offset, and `end` to the size of the block."""
        lines = ["end = 0"]
        for place in self._places:
            fixed = max((size for need, size in place.needs.items() if isinstance(need, Const)), default=0)
            needs = [Printer().text(need) for need in place.needs if not isinstance(need, Const)]
            size = f"max({fixed}, {', '.join(needs)})" if needs else fixed
            lines.append(f"{place.name} = end; end += -(-{size} // {_ALIGNMENT}) * {_ALIGNMENT}")
        return lines


def in_huge_pages(tensor: torch.Tensor) -> None:
    """Asks for them for a large new tensor, as NumPy does. A fault for every 4 KiB costs more than filling it."""
    if tensor.nbytes >= LARGE and _madvise:
        start = tensor.data_ptr()
        _madvise(start - start % mmap.PAGESIZE, tensor.nbytes + start % mmap.PAGESIZE, mmap.MADV_HUGEPAGE)


def _size(place: Place) -> int:
    return place.size
