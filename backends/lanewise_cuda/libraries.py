"""What DLPack cannot tell about the arrays of CuPy and PyTorch, or tells slowly. Neither is imported here."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Hashable
from contextlib import AbstractContextManager
from functools import cache
from typing import Any

from lanewise.runtime.meaning import check_tensor


class Library(ABC):
    name: str
    plain: tuple[type, ...]  # its array, and the subclasses that add nothing

    def __init__(self, module: Any) -> None:
        self.module = module

    @abstractmethod
    def describe(self, array: Any) -> tuple[int, Hashable]:
        """A plain array's address, and all else that a binder looks at. Raises Unfit or RuntimeError if it has none."""

    @abstractmethod
    def current_stream(self, device: int) -> int: ...

    @abstractmethod
    def selecting(self, device: int) -> AbstractContextManager[object]:
        """Makes the device the library's current one for a while."""

    @abstractmethod
    def empty_cache(self) -> None:
        """Gives the driver back the current device's memory that no array uses."""


class CuPy(Library):
    name = "cupy"

    def __init__(self, module: Any) -> None:
        super().__init__(module)
        self.plain = (module.ndarray,)

    def describe(self, array: Any) -> tuple[int, Hashable]:
        data = array.data
        return data.ptr, (data.device_id, array.dtype, array.shape, array.strides)

    def current_stream(self, device: int) -> int:
        stream: int = self.module.cuda.get_current_stream(device).ptr
        return stream

    def selecting(self, device: int) -> AbstractContextManager[object]:
        selection: AbstractContextManager[object] = self.module.cuda.Device(device)
        return selection

    def empty_cache(self) -> None:
        self.module.get_default_memory_pool().free_all_blocks()


class PyTorch(Library):
    name = "torch"

    def __init__(self, module: Any) -> None:
        super().__init__(module)
        self.plain = (module.Tensor, module.nn.Parameter)

    def describe(self, array: Any) -> tuple[int, Hashable]:
        check_tensor(self.module, array)
        return array.data_ptr(), (array.device, array.dtype, array.shape, array.stride())

    def current_stream(self, device: int) -> int:
        # Inductor's code asks in this way too: torch.cuda.current_stream builds an object, which takes microseconds.
        stream: int = self.module._C._cuda_getCurrentRawStream(device)
        return stream

    def selecting(self, device: int) -> AbstractContextManager[object]:
        selection: AbstractContextManager[object] = self.module.cuda.device(device)
        return selection

    def empty_cache(self) -> None:
        self.module.cuda.empty_cache()


def imported(kind: type[Library]) -> Library | None:
    module = sys.modules.get(kind.name)
    return _wrapped(kind, module) if module else None


@cache
def _wrapped(kind: type[Library], module: Any) -> Library:
    return kind(module)


def library_of(array: object) -> Library | None:
    return next((each for each in map(imported, (CuPy, PyTorch)) if each and isinstance(array, each.plain)), None)
