"""Loads a shared library with the C ABI, and calls it with little overhead."""

import ctypes
import tempfile
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from lanewise.abi.parameters import Parameter
from lanewise.errors import KernelError
from lanewise.result import Result
from lanewise.runtime.binding import LAYOUTS_KEPT, Binder, integer_range, refusal
from lanewise.runtime.openmp import orphaned, without_pools

_SCALARS: dict[str, Any] = {"bool": ctypes.c_bool, "f32": ctypes.c_float, "f64": ctypes.c_double} | {
    f"{sign}{bits}": getattr(ctypes, f"c_{prefix}int{bits}")
    for sign, prefix in (("i", ""), ("u", "u"))
    for bits in (8, 16, 32, 64)
}

# A call on NumPy arrays whose layout has been checked before skips the binder. The code is made for the signature,
# since a loop over the arguments alone would double the overhead. It holds no text of the user's.
_FAST_CALL = """\
def call(*args, **named):
    if len(args) == {count}:
        {arguments}, = args
        if {guards}:
            layout = ({layout})
            if named:
                layout += tuple([(name, size if type(size) is int else None) for name, size in named.items()])
            sizes = layouts.get(layout)
            if sizes is None:
                return checked_call(args, named, layout)
            status = (unpooled if orphaned else function)({values}, *sizes)
            if status:
                raise refusal(status)
            return None
    return checked_call(args, named, None)
"""

# NumPy's C ABI puts an array's data pointer right after the object header. `.ctypes.data` takes ten times as long.
_DATA_OFFSET = object.__basicsize__


def load_library(result: Result) -> Callable[..., None]:
    """The kernel in a result's `library` artifact, as a callable."""
    try:
        library = open_library(result.artifact("library"))
    except OSError as error:
        # The loader reports a library for another architecture as a missing file.
        why = "it is for another architecture" if "kernel.so: cannot open" in str(error) else error
        raise KernelError(f"the library for {result.target} cannot be loaded on this machine: {why}") from error
    return host_callable(library, result.symbol, result.signature)


@cache  # a library is never unloaded, since OpenMP's threads may outlive a call
def open_library(content: bytes) -> ctypes.CDLL:
    with tempfile.TemporaryDirectory(prefix="lanewise-") as folder:
        path = Path(folder, "kernel.so")
        path.write_bytes(content)
        return ctypes.CDLL(str(path))


def host_callable(library: ctypes.CDLL, symbol: str, signature: Sequence[Parameter]) -> Callable[..., None]:
    """Wraps a function with the C ABI, which runs on host memory and without the GIL."""
    binder, function = Binder(signature), library[symbol]
    function.restype = ctypes.c_int32
    types = [ctypes.c_void_p if entry.kind == "buffer" else _SCALARS[entry.dtype] for entry in signature]
    # ctypes passes a ready-made parameter as it is. With `argtypes` it would convert each again at every call.
    converters = [type_.from_param for type_ in types]
    layouts: dict[object, list[object]] = {}

    def unpooled(*values: object) -> Any:
        with without_pools():
            return function(*values)

    def checked_call(args: Sequence[object], named: dict[str, object], layout: object) -> None:
        arguments = binder.bind(args, named)
        values = [convert(value) for convert, value in zip(converters, arguments.values, strict=True)]
        if layout is not None and all(type(size) is int for size in named.values()):
            if len(layouts) >= LAYOUTS_KEPT:
                layouts.clear()
            layouts[layout] = values[len(args) :]
        if status := (unpooled if orphaned else function)(*values):
            raise refusal(status)

    scope: dict[str, Any] = {f"convert{at}": convert for at, convert in enumerate(converters)}
    scope |= {"ndarray": np.ndarray, "pointer_at": ctypes.c_void_p.from_address, "refusal": refusal}
    scope |= {"function": function, "layouts": layouts, "checked_call": checked_call}
    scope |= {"orphaned": orphaned, "unpooled": unpooled}
    scope |= {"FLOATS": (float, np.floating), "INTEGERS": (int, np.integer)}
    exec(_fast_call(binder.parameters), scope)
    call: Callable[..., None] = scope["call"]
    call.__name__ = call.__qualname__ = symbol
    return call


def _fast_call(parameters: Sequence[Parameter]) -> str:
    guards, layout, values = [], [], []
    for at, entry in enumerate(parameters):
        name = f"a{at}"
        if entry.kind == "buffer":
            guards.append(f"type({name}) is ndarray")
            layout.append(f"{name}.dtype, {name}.shape, {name}.strides, {name}.flags.num")
            values.append(f"pointer_at(id({name}) + {_DATA_OFFSET})")
            continue
        values.append(f"convert{at}({name})")
        if entry.dtype in ("f32", "f64"):
            guards.append(f"(isinstance({name}, FLOATS) or type({name}) is int and -1 << 63 < {name} < 1 << 63)")
        else:
            valid = integer_range(entry.dtype)
            guards.append(f"isinstance({name}, INTEGERS) and {valid.start} <= {name} < {valid.stop}")
    return _FAST_CALL.format(
        count=len(parameters),
        arguments=", ".join(f"a{at}" for at in range(len(parameters))),
        guards=" and ".join(guards),
        layout=", ".join(layout),
        values=", ".join(values),
    )
