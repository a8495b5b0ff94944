"""Arguments at the tuned sizes."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Literal, TypeAlias

import numpy as np
from numpy.lib.stride_tricks import as_strided

from lanewise import ir
from lanewise.bench.timing import CACHE_LINE, aligned_bytes
from lanewise.errors import RequestError, unknown
from lanewise.interpreter import dtype_of
from lanewise.interpreter.memory import Array, footprint
from lanewise.ir import walk
from lanewise.verify import Loaded
from lanewise.verify.trials import Fill, Trial, contents, layout

# positive: floats from 0.5 to 1.5, on which no function has a slow path, and integers that are in range as subscripts.
# binary: the same floats, and integers that are 0 or 1. The others are as `lanewise verify` has them.
Kind: TypeAlias = Literal["positive", "binary", "random", "wide", "whole"]
Memory: TypeAlias = dict[str, Array]  # each buffer's elements, gaps included


class Samples:
    """`values` has every size and scalar. `inputs` are the user's own contents for some buffers."""

    def __init__(
        self, kernel: ir.Kernel, values: Mapping[str, int | float], inputs: Mapping[str, Array], seed: int
    ) -> None:
        self._kernel, self._values, self._seed = kernel, values, seed
        self.sizes = {size.name: int(values[size.name]) for size in kernel.sizes}
        self._buffers = {buffer.name: buffer for buffer in kernel.buffers}
        stored = walk.stored_in(kernel.body)
        self.outputs = [buffer for buffer in kernel.buffers if buffer in stored]
        self._inputs = {name: self._flat(name, array) for name, array in inputs.items()}

    def make(self, kind: Kind) -> Memory:
        fill: dict[str, Fill] = {}
        for name, buffer in self._buffers.items():
            if buffer.dtype.is_float and kind in ("positive", "binary"):
                fill[name] = lambda rng, count, _: rng.random(count, np.float32) + 0.5
            elif kind == "binary":
                fill[name] = lambda rng, count, _: rng.integers(0, 2, count, np.uint8)
        values = "random" if kind == "positive" or kind == "binary" else kind
        try:
            made = contents(self._kernel, Trial(self.sizes, values, fill | self._inputs, seed=self._seed))
            return {name: self._copy(name, made.pop(name)) for name in self._buffers}
        except (MemoryError, ValueError) as error:
            raise RequestError("at these sizes the buffers do not fit in memory") from error

    def nudged(self, memory: Memory) -> Memory:
        """With the last bit of about every other float changed, to show how much a rounding matters."""
        rng, result = np.random.default_rng(self._seed), dict(memory)
        for name, buffer in self._buffers.items():
            if buffer.dtype.is_float and not buffer.dtype.is_storage:  # whose last bit is far more than a rounding
                result[name] = flat = self._copy(name, memory[name])
                flat.view(f"u{flat.itemsize}")[...] ^= rng.integers(0, 2, flat.size, np.uint8)
        return result

    def for_a_call(self, memory: Memory) -> Memory:
        """With outputs of its own."""
        return memory | {output.name: self._copy(output.name, memory[output.name]) for output in self.outputs}

    def bound(self, loaded: Loaded, memory: Memory) -> Callable[[], object]:
        arguments = (
            self.shaped(param.name, memory[param.name]) if isinstance(param, ir.Buffer) else self._values[param.name]
            for param in self._kernel.params
        )
        return partial(loaded, *arguments, **self.sizes)

    def results(self, loaded: Loaded, memory: Memory) -> Memory:
        own = self.for_a_call(memory)
        self.bound(loaded, own)()
        return {output.name: own[output.name] for output in self.outputs}

    def shaped(self, name: str, flat: Array) -> Array:
        shape, strides = layout(self._buffers[name], self.sizes)
        bits = as_strided(flat.view(f"u{flat.itemsize}"), shape, [stride * flat.itemsize for stride in strides])
        return bits.view(flat.dtype)

    def _copy(self, name: str, flat: Array) -> Array:
        copy = aligned_bytes(flat.nbytes, max(self._buffers[name].align, CACHE_LINE)).view(flat.dtype)
        copy[...] = flat
        return copy

    def _flat(self, name: str, array: Array) -> Array:
        if name not in self._buffers:
            raise unknown("buffer", name, self._buffers)
        buffer = self._buffers[name]
        shape, strides = layout(buffer, self.sizes)
        if list(array.shape) != shape:
            raise RequestError(f"at these sizes {name} has the shape {tuple(shape)}, but its input has {array.shape}")
        if array.dtype.kind not in ("biuf" if buffer.dtype.is_float else "biu") and array.dtype != dtype_of(
            buffer.dtype
        ):
            raise RequestError(f"{name} holds {buffer.dtype}, but its input holds {array.dtype}")
        flat = np.zeros(footprint(shape, strides), dtype_of(buffer.dtype))
        self.shaped(name, flat)[...] = array
        if not buffer.dtype.is_float and not np.array_equal(self.shaped(name, flat), array):
            raise RequestError(f"the input of {name} has values that do not fit in {buffer.dtype}")
        return flat
