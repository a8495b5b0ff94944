"""Chooses a callable by the signature of a call's arguments."""

from collections.abc import Callable, Hashable
from typing import Any

from lanewise.runtime.arrays import Array, as_ndarray
from lanewise.runtime.binding import about
from lanewise.runtime.dispatcher import Dispatcher, Kind, Outcome, is_described, kind_of
from lanewise.runtime.loaded import LoadedKernel
from lanewise.runtime.tracing import is_watched, untraced_call

SHORT_EXTENT = 4  # a last extent up to this is part of a signature, so `jit` compiles it in


class SignatureTable(Dispatcher):
    """`table(*args)` calls the callable that is stored for the arguments' signatures, with the arguments as they came.

    For new signatures it stores `miss(*args)` first; if that raises, nothing is stored. Threads that meet them at once
    may each call `miss`, and then all use one answer. Keywords are passed on, and their names and order are in the key.
    `signature_of` says what is told apart. Where a loaded kernel is stored, a repeated call runs no Python code,
    except to ask PyTorch about tensors.

    A new signature raises KernelError for an array that `as_ndarray` refuses; a known one leaves that to the callable.
    """

    def __init__(self, miss: Callable[..., Callable[..., Any]]) -> None:
        super().__init__()
        self._miss = miss
        self._entries: dict[Hashable, Callable[..., Any]] = {}

    def clear(self) -> None:
        """Forgets every stored callable."""
        self._entries = {}
        self._known.clear()

    def __reduce__(self) -> tuple[Any, ...]:
        return SignatureTable, (self._miss,)

    def _slow(self, outcome: Outcome, /, *args: Any, **named: Any) -> Any:
        if is_watched():
            return untraced_call(self._slow, (outcome, *args), named)
        if self._introduce([*args, *named.values(), tuple(named)]) and outcome is None:
            return self(*args, **named)
        given = [*((f"argument {at}", value) for at, value in enumerate(args, 1)), *named.items()]
        key, entries = tuple((name, about(name, signature_of, value)) for name, value in given), self._entries
        if (stored := entries.get(key)) is None:
            if not callable(stored := self._miss(*args, **named)):
                raise TypeError(f"miss must return a callable, not a {type(stored).__name__}")
            stored = entries.setdefault(key, stored)
        if isinstance(outcome, bytes) and entries is self._entries and is_described((*args, *named.values())):
            # A kernel takes the same key, so the arguments are described once.
            self._remember(outcome, stored._state if isinstance(stored, LoadedKernel) else stored)
        return stored(*args, **named)


def signature_of(value: Any) -> object:
    """Its exact type, and for some kinds more.

    A tuple has the signature of each element. A string, a type, a dtype or a hashable callable has its value. An array
    has its element type, whether it is writable and aligned, which extents are 1, the last extent up to 4, and its
    layout: C-contiguous, F-contiguous, or else each stride's class.
    """
    match kind_of(value):
        case Kind.ITEMS:
            return type(value), *map(signature_of, value)
        case Kind.VALUE:
            return type(value), value
    if (array := as_ndarray(value)) is None:
        return type(value)
    ones = tuple(extent == 1 for extent in array.shape)
    last = min(array.shape[-1], SHORT_EXTENT + 1) if array.ndim else None
    is_aligned = array.ctypes.data % (array.itemsize or 1) == 0
    return type(value), array.dtype, array.flags.writeable, is_aligned, ones, last, _layout(array)


def _layout(array: Array) -> Hashable:
    if array.flags.c_contiguous or array.flags.f_contiguous:
        return "C" if array.flags.c_contiguous else "F"
    steps = (step for extent, step in zip(array.shape, array.strides, strict=True) if extent > 1)
    return tuple((step < 0, step == 0, step == array.itemsize, step % (array.itemsize or 1) == 0) for step in steps)
