"""Evaluates a launch description for one call: its checks, its variant, its workspace and its launches.

It needs only NumPy, so that a machine with a GPU can launch what was compiled elsewhere.
"""

import json
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from lanewise.abi.parameters import Parameter
from lanewise.errors import LanewiseError
from lanewise.gpu.launch_code import MOST_GROUPS, Choose, Json, Launches, Number, translate

__all__ = ["FORMAT", "MOST_GROUPS", "Call", "Json", "Launch", "Launcher"]

FORMAT = 1

_NUMPY_TYPES: dict[str, Any] = {"pointer": np.uint64, "bool": np.uint8, "f32": np.float32, "f64": np.float64} | {
    f"{sign}{bits}": np.dtype(f"{sign}{bits // 8}").type for sign in "iu" for bits in (8, 16, 32, 64)
}


class Launch(NamedTuple):
    kernel: str
    groups: int
    threads: int
    arguments: tuple[np.generic, ...]  # a pointer is a uint64


class Launcher:
    def __init__(self, description: bytes) -> None:
        self.description: dict[str, Json] = json.loads(description)
        if (found := self.description.get("format")) != FORMAT:
            raise LanewiseError(f"the launch description has format {found}; this release reads {FORMAT}")
        self.signature = tuple(map(Parameter.from_json, self.description["arguments"]))
        self.kernels: dict[str, list[dict[str, str]]] = self.description["kernels"]
        self.uses_status: bool = self.description["uses_status"]

    @cached_property
    def sized(self) -> Callable[..., Choose]:
        """Takes the sizes, and works out all that follows from them alone. The result serves every call with them."""
        return translate(self.description, self.signature)

    def call(self, arguments: Sequence[Number]) -> "Call":
        """`arguments` are those of the C ABI, with an address for each buffer. Raises KernelError if a check fails."""
        count = sum(entry.kind != "size" for entry in self.signature)
        return Call(self, *self.sized(*arguments[count:])(*arguments[:count]))


class Call:
    def __init__(self, launcher: Launcher, width: int, workspace_bytes: int, launches: Launches) -> None:
        self._kernels, self._launches = launcher.kernels, launches
        self.width, self.workspace_bytes = width, workspace_bytes

    def launches(self, workspace: int, status: int) -> Iterator[Launch]:
        """In order. The workspace is aligned to 256 bytes, and the status word holds 0 before the first."""
        for kernel, groups, threads, values in self._launches(workspace, status):
            typed = zip(self._kernels[kernel], values, strict=True)
            yield Launch(kernel, groups, threads, tuple(_NUMPY_TYPES[each["type"]](value) for each, value in typed))
