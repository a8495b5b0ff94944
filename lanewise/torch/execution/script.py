"""The text of a generated Python function that allocates tensors and calls kernels, and the objects that it names."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch

from lanewise.ir import Expr
from lanewise.result import Result
from lanewise.specializer.code.printer import Printer
from lanewise.torch.execution.devices import Device
from lanewise.torch.execution.memory import LARGE, in_huge_pages
from lanewise.torch.operators.table import TYPES
from lanewise.torch.sizes import Sizes
from lanewise.torch.source import Source
from lanewise.torch.tensors import Tensor

DTYPES = {type_: dtype for dtype, type_ in TYPES.items()}


@dataclass(eq=False)
class Launch:
    tensor: Tensor  # that it writes
    nodes: list[Any]  # that it computes
    source: Source
    result: Result
    is_folded: bool  # it reads only weights, so it runs again only when they change


class Refused(Exception):
    """One of a kernel's checks failed, or an input that a kernel writes overlaps another."""


def python(expr: Expr) -> str:
    return Printer().text(expr)


class Script:
    def __init__(self, device: Device, sizes: Sizes, parameters: Sequence[str], objects: Mapping[str, object]) -> None:
        self._device, self._sizes = device, sizes
        self.objects = {"torch": torch, "math": math, "device": device.place, **objects}
        self.objects |= {"Refused": Refused, "in_huge_pages": in_huge_pages}
        self.handles: dict[Tensor, str] = {}  # Python for what a kernel is given
        self._lines, self._indent = [f"def run({', '.join(parameters)}):"], "    "
        self._kernels: dict[str, Any] = {}

    def function(self) -> Any:
        exec(compile("\n".join(self._lines), "<lanewise.torch>", "exec"), self.objects)
        return self.objects["run"]

    def emit(self, *lines: str) -> None:
        self._lines += (self._indent + line for line in lines)

    @contextmanager
    def when(self, condition: str) -> Iterator[None]:
        self.emit(f"if {condition}:")
        outer, self._indent = self._indent, self._indent + "    "
        yield
        self._indent = outer

    def allocate(self, name: str, function: str, arguments: str, tensor: Tensor | None) -> None:
        """For a tensor, or else as bytes."""
        dtype = DTYPES[tensor.type] if tensor else torch.uint8
        self.emit(f"{name} = torch.{function}({arguments}, dtype={dtype}, device=device)")
        is_large = not tensor or self._sizes.hint(tensor.span) * tensor.type.itemsize >= LARGE
        if is_large and not self._device.is_gpu:
            self.emit(f"in_huge_pages({name})")

    def hold(self, tensor: Tensor, variable: str) -> None:
        flat = f"{variable}.detach().as_strided([{python(tensor.span)}], [1])"
        self.handles[tensor] = flat if self._device.is_gpu else f"{variable}.const_data_ptr()"

    def launch(self, launches: Sequence[Launch]) -> None:
        """In one call."""
        results = [each.result for each in launches]
        for result in results:
            if result.id not in self._kernels:
                self._kernels[result.id] = self._device.load(result)
        name = f"kernels{len(self.objects)}"
        self.objects[name] = self._device.sequence(results, [self._kernels[result.id] for result in results])
        words = (
            self.handles[each.source.buffers[entry.name]] if entry.kind == "buffer" else each.source.sizes[entry.name]
            for each in launches
            for entry in each.result.signature
        )
        self.emit(f"if {name}({', '.join(words)}): raise Refused")
