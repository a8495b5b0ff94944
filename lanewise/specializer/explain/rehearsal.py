"""Finds the kernel that a call ends in. The data may decide that, so the call is made, but each kernel gets copies."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import byte_bounds

from lanewise.result import Result
from lanewise.runtime import as_ndarray
from lanewise.runtime.arrays import Array
from lanewise.specializer.translation import Translation
from lanewise.specializer.variants import Variants

_ALIGNMENT = 64


class Rehearsal(Variants):
    """It starts from what `original` has learnt of its calls, and teaches it nothing."""

    def __init__(self, original: Variants) -> None:
        def stale(values: Sequence[Any]) -> Any:
            self._compiled = {}
            return self.usual(values).call(*values)

        super().__init__(original._function, original._settings, stale, lambda: None)
        if all(each.translation.arguments.bindings.hold() for each in list(original._compiled.values())):
            self._care = original._care

    def last_run(self, values: Sequence[Any]) -> tuple[Translation, Result]:
        self.usual(values).call(*values)
        return self._ran

    def _tools(self, found: Translation, result: Result) -> dict[str, Any]:
        tools, arguments = super()._tools(found, result), found.arguments
        theirs = {given.value.storage.buffer.name for given in arguments.arrays if found.arguments.are_written}
        positions = [at for at, parameter in enumerate(arguments.parameters) if parameter.name in theirs]

        def kernel(*passed: Any) -> None:
            self._ran = found, result
            copied = _copies({at: np.asarray(as_ndarray(passed[at])) for at in positions})
            tools["kernel"](*(copied.get(at, value) for at, value in enumerate(passed)))

        return tools | {"kernel": kernel, "announce_write": lambda _: None}


def _copies(arrays: dict[int, Array]) -> dict[int, Array]:
    """With the same strides, and overlapping as the arrays do."""
    groups: list[tuple[int, int, list[int]]] = []
    for (low, high), at in sorted((byte_bounds(array), at) for at, array in arrays.items() if array.size):
        if groups and low < groups[-1][1]:
            groups[-1] = groups[-1][0], max(high, groups[-1][1]), [*groups[-1][2], at]
        else:
            groups.append((low, high, [at]))
    copies = {}
    for low, high, members in groups:
        memory = np.empty(high - low + _ALIGNMENT, np.uint8)
        shift = (low - memory.ctypes.data) % _ALIGNMENT - low
        for at in members:
            array = arrays[at]
            copies[at] = copy = np.ndarray(array.shape, array.dtype, memory, array.ctypes.data + shift, array.strides)
            copy[...] = array
            copy.flags.writeable = array.flags.writeable
    return copies
