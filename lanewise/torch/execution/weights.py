"""Keeps what was computed from a model's weights, for as long as they do not change.

PyTorch counts the writes to a tensor, but not those through `.data`, NumPy or an address. So the memory is watched too.

A model has several graphs, as for a prompt and for each token after it. They share what they compute alike.
"""

import weakref
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import torch

from lanewise.torch.execution.writes import Watch, checker, watches_of

_address = torch.Tensor.const_data_ptr

# By the kernel and the keys of what it read, for as long as a graph holds it.
SHARED: weakref.WeakValueDictionary[object, torch.Tensor] = weakref.WeakValueDictionary()


class Unwatched(Exception):
    """A write to these inputs could go unseen, so the graph has to be compiled without freezing them."""

    def __init__(self, positions: Collection[int]) -> None:
        self.positions = positions


class _Entry(NamedTuple):
    is_current: Callable[[Sequence[torch.Tensor]], bool]
    values: Any
    places: object  # the same for the same weights, even once `resize_` has moved them; None once one is freed
    held: Sequence[object]  # the watches, and references that tell when a weight's memory is freed


class Folded:
    """One graph may serve several modules, so there is an entry for each set of weights.

    `strict` has the weights that need a watch, each with its position among the graph's inputs. For the others,
    PyTorch's count will do. `origins` has the weights that each computed tensor comes from: it outlives a change to any
    other, such as a position that advances at each call.
    """

    def __init__(self, compute: Callable[..., Any], strict: Mapping[int, int], origins: Sequence[set[int]]) -> None:
        self._compute, self._strict, self._origins = compute, strict, origins
        self._entries: dict[tuple[int, ...], _Entry] = {}

    def __call__(self, *weights: torch.Tensor) -> Any:
        if (entry := self._entries.get(key := tuple(map(_address, weights)))) and entry.is_current(weights):
            return entry.values
        del entry  # `stale` has to be its last holder
        places = [(weight.untyped_storage()._cdata, weight.storage_offset()) for weight in weights]
        stale = [
            self._entries.pop(at, None)
            for at, each in self._entries.copy().items()
            if at == key or each.places in (places, None)
        ]
        self._entries[key] = entry = self._entry(key, places, weights, stale)
        return entry.values

    def _forget(self, key: tuple[int, ...], freed: int) -> None:
        if entry := self._entries.pop(key, None):
            pairs = zip(entry.values[0], self._origins, strict=True)
            kept = [tensor if origin and freed not in origin else None for tensor, origin in pairs]
            if any(tensor is not None for tensor in kept):
                self._entries[key] = _Entry(lambda _: False, (kept, None), None, entry.held)

    def _entry(self, key: tuple[int, ...], places: object, weights: Sequence[torch.Tensor], stale: object) -> _Entry:
        # A device may write pinned memory behind the processor's back.
        visible = [at for at, weight in enumerate(weights) if weight.is_cpu and not weight.is_pinned()]
        found = zip(visible, watches_of([_addresses(weights[at]) for at in visible]), strict=True)
        watches = {at: watch for at, watch in found if watch}
        if positions := [position for at, position in self._strict.items() if at not in watches]:
            raise Unwatched(positions)
        counted = [at for at, weight in enumerate(weights) if not weight.is_inference()]
        versions, is_unwritten = [weights[at]._version for at in counted], checker(list(watches.values()))
        owner = weakref.ref(self)

        def drop(at: int, _: object) -> None:
            if folded := owner():
                folded._forget(key, at)

        return _Entry(
            lambda now: [now[at]._version for at in counted] == versions and is_unwritten(),
            self._compute([_key(weight, watches.get(at)) for at, weight in enumerate(weights)], stale, *weights),
            places,
            [watches, *(weakref.ref(each.untyped_storage(), partial(drop, at)) for at, each in enumerate(weights))],
        )


def _addresses(weight: torch.Tensor) -> range:
    last = sum((extent - 1) * step for extent, step in zip(weight.shape, weight.stride(), strict=True))
    return range(_address(weight), _address(weight) + (last + 1) * weight.itemsize)


def _key(weight: torch.Tensor, watch: Watch | None) -> object:
    """Equal only for the same weight, with no change that can be noticed."""
    version = None if weight.is_inference() else weight._version
    return weakref.ref(weight.untyped_storage()), _address(weight), version, watch and weakref.ref(watch)
