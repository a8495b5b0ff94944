"""Keeps what was computed from a model's weights, for as long as they do not change.

PyTorch counts the writes to a tensor, but not those through `.data`. So a weight's memory is also marked copy-on-write,
with no other owner: any write by PyTorch then clears the mark, and copies nothing. Memory that PyTorch did not
allocate, such as a mapped file, cannot be marked. For that, and for writes by others, some of its bytes are compared.

A model has several graphs, as for a prompt and for each token after it. They share what they compute alike.
"""

import ctypes
import weakref
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import torch

_SAMPLES = 16  # words of each weight

_address = torch.Tensor.const_data_ptr
_is_marked = torch._C._is_cow_tensor


class _Mark:
    """Lives until its memory is freed or marked anew. A new mark would hide a write from the other graphs."""


_marks: weakref.WeakKeyDictionary[torch.UntypedStorage, _Mark] = weakref.WeakKeyDictionary()
# By the kernel and the keys of what it read, for as long as a graph holds it.
SHARED: weakref.WeakValueDictionary[object, torch.Tensor] = weakref.WeakValueDictionary()


class _Entry(NamedTuple):
    state: Callable[[Sequence[torch.Tensor]], object]
    expected: object
    values: Any
    owners: Sequence[object]  # each drops the entry when a weight's mark ends


class Folded:
    """One graph may serve several modules, so there is an entry for each set of weights."""

    def __init__(self, compute: Callable[..., Any]) -> None:
        self._compute = compute
        self._entries: dict[tuple[int, ...], _Entry] = {}

    def __call__(self, *weights: torch.Tensor) -> Any:
        key, entries = tuple(map(_address, weights)), self._entries
        if (entry := entries.get(key)) and entry.state(weights) == entry.expected:
            return entry.values
        entry = entries.pop(key, None)
        del entry  # before its successor takes as much memory
        owners = [weakref.ref(_marked(each), lambda _: entries.pop(key, None)) for each in weights]
        state = _watch(weights)
        entries[key] = entry = _Entry(state, state(weights), self._compute(list(map(_key, weights)), *weights), owners)
        return entry.values


def _marked(weight: torch.Tensor) -> _Mark:
    storage = weight.untyped_storage()
    if not _is_marked(weight):
        with suppress(RuntimeError):  # PyTorch did not allocate it
            torch._lazy_clone(weight.detach())
            _marks.pop(storage, None)
    return _marks.setdefault(storage, _Mark())


def _key(weight: torch.Tensor) -> object:
    """Equal only for the same weight, with no change that can be noticed."""
    return weakref.ref(_marks[weight.untyped_storage()]), _address(weight), repr(_watch([weight])([weight]))


def _watch(weights: Sequence[torch.Tensor]) -> Callable[[Sequence[torch.Tensor]], object]:
    counted = [at for at, weight in enumerate(weights) if not weight.is_inference()]
    sample = _sampler([weight for weight in weights if weight.is_cpu])
    return lambda now: ([now[at]._version for at in counted], list(map(_is_marked, now)), sample())


def _sampler(weights: Sequence[torch.Tensor]) -> Callable[[], bytes]:
    """Reads with one gather, through an array that lies over all of them."""
    places: list[int] = []
    for weight in weights:
        rng = np.random.default_rng(0)
        index = [[0, extent - 1, *rng.integers(0, extent, _SAMPLES - 2)] for extent in weight.shape]
        offsets = np.array(weight.stride(), np.int64) @ np.array(index, np.int64).reshape(-1, _SAMPLES)
        places += (_address(weight) + offsets[:, None] * weight.itemsize + np.arange(weight.itemsize)).ravel().tolist()
    if not places:
        return bytes
    low = min(places)
    memory = np.ctypeslib.as_array((ctypes.c_uint8 * (max(places) - low + 1)).from_address(low))
    picks = np.array(places) - low
    return lambda: memory.take(picks).tobytes()
