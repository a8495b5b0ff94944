"""A callable that recognizes its arguments in machine code, and leaves what is new to Python: see dispatcher.ll."""

import inspect
import sys
from collections.abc import Callable, Hashable, Iterable
from enum import IntEnum
from functools import partial
from typing import Any

import numpy as np

from lanewise.forks import delaying_forks
from lanewise.runtime import dlpack, machine_code
from lanewise.runtime.arrays import may_be_array
from lanewise.runtime.binding import make_room
from lanewise.runtime.tracing import TracedSlot

Outcome = bytes | int | None

_MOST_OBJECTS = 128  # in a key of dispatcher.ll's
_ANY_ARGUMENTS = inspect.signature(lambda *args, **named: None)

# The binder treats all values of such a type alike, but for their range, and they convert without running Python code.
NUMBERS = {bool, int, float, *(np.dtype(code).type for code in np.typecodes["AllInteger"] + "efd?")}


class Kind(IntEnum):
    """What a key holds of an object besides its type."""

    NOTHING = 0
    VALUE = 1
    ITEMS = 2
    LAYOUT = 3


# A tensor's kind is the address of the C function that describes it. Keys hold types' addresses, so none is removed.
kinds: dict[object, int] = {**dict.fromkeys(NUMBERS, Kind.NOTHING), np.ndarray: Kind.LAYOUT, np.memmap: Kind.LAYOUT}


class Dispatcher:
    # Each object's `__call__` is a built-in function, so that no Python code comes before it.
    __slots__ = ("__dict__", "__weakref__", "_call")
    __call__: Callable[..., Any] = TracedSlot("_call")  # type: ignore[assignment]

    def __init__(self) -> None:
        self.__signature__ = _ANY_ARGUMENTS  # inspect would look for it in the class's `__call__`
        self._known: dict[bytes, object] = {}
        self._values: dict[Hashable, Hashable] = {}
        self._state = (self._known, kinds, self._values, self._slow)
        with delaying_forks():
            self._call = machine_code.builtin(self._state) or partial(self._slow, None)

    def _slow(self, outcome: Outcome, /, *args: Any, **named: Any) -> Any:
        """Makes a call that machine code did not, or reports its status."""
        raise NotImplementedError

    def _remember(self, key: bytes, action: object) -> None:
        make_room(self._known)
        self._known[key] = action

    def _introduce(self, objects: Iterable[object]) -> bool:
        """Lets keys hold these objects where they can. True if that is news."""
        before, pending = len(kinds) + len(self._values), list(objects)
        for value in pending:
            if type(value) not in kinds and (kind := kind_of(value)) is not None:
                kinds[type(value)] = kind
            if kinds.get(type(value)) == Kind.VALUE:
                # Interned, so that a key with the names of keywords means the same to every dispatcher.
                self._values.setdefault(value, sys.intern(value) if type(value) is str else value)
            elif isinstance(value, tuple) and len(pending) < _MOST_OBJECTS:
                pending += value
        return len(kinds) + len(self._values) > before


def kind_of(value: Any) -> int | None:
    """None if only Python can describe it: it is, or may be, an array of another library."""
    torch = sys.modules.get("torch")
    if torch and type(value) in (torch.Tensor, torch.nn.Parameter):
        return dlpack.describer(type(value))
    if isinstance(value, tuple):
        return Kind.ITEMS
    if isinstance(value, (str, type, np.dtype, getattr(torch, "dtype", ()))):
        return Kind.VALUE
    if may_be_array(value):
        return None
    return Kind.VALUE if callable(value) and isinstance(value, Hashable) else Kind.NOTHING


def is_described(value: object) -> bool:
    """Whether a key that holds this object tells all of its type. Records and dates have parts that it lacks."""
    if isinstance(value, tuple):
        return all(map(is_described, value))
    if not isinstance(value, np.ndarray):
        return True
    is_number = value.dtype.kind in "biufc" or value.dtype.isbuiltin == 2  # 2: of a library, such as bfloat16
    return is_number and value.dtype.names is None and value.itemsize.bit_count() == 1
