"""How kernels are compiled and called on each kind of device."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch

from lanewise.batch import results_of
from lanewise.codegen.llvm import targets
from lanewise.cpu.machine import Machine
from lanewise.errors import KernelError
from lanewise.ir import Type
from lanewise.request import Request, prepare
from lanewise.result import Result
from lanewise.runtime import LoadedKernel
from lanewise.runtime.sequence import KernelSequence


@dataclass(frozen=True)
class Device:
    """On a CPU, the generated Python passes addresses. Elsewhere it passes flat tensors to each kernel's loader."""

    place: torch.device
    target: str
    options: Mapping[str, object]
    emulate: bool

    @property
    def is_gpu(self) -> bool:
        return self.target.partition(":")[0] not in ("cpu", "mlir")

    def request(self, source: str) -> Request:
        return prepare(source, target=self.target, options=self.options)

    def compile(self, sources: Sequence[str]) -> dict[str, Result]:
        distinct = list(dict.fromkeys(sources))
        return dict(zip(distinct, results_of(list(map(self.request, distinct)), torch.get_num_threads()), strict=True))

    def panel(self, type_: Type) -> int:
        """The columns of a product's register tile."""
        return self._machine.lanes(type_) * self._machine.tile_vectors

    @cached_property
    def _machine(self) -> Machine:
        return targets.variants(self.request("").candidates[0].target.partition(":")[2])[0].machine

    def load(self, result: Result) -> Any:
        return result.load(self.emulate)

    def sequence(self, results: Sequence[Result], kernels: Sequence[Any]) -> Callable[..., object]:
        """It takes all of their arguments, and gives something true if one fails."""
        if not self.is_gpu:
            assert all(isinstance(kernel, LoadedKernel) for kernel in kernels)
            return KernelSequence(kernels)

        def run(*words: Any) -> bool:
            pending = iter(words)
            for result, kernel in zip(results, kernels, strict=True):
                named = {parameter.name: next(pending) for parameter in result.signature}
                try:
                    kernel(**named)
                except KernelError as error:
                    if error.status is None:
                        raise
                    return True
            return False

        return run
