"""Repeats a call whose layout the binder has passed, in machine code: see dispatcher.ll.

The checks take a few microseconds in Python, and more once a kernel has pushed the interpreter out of the caches.
"""

import ctypes
import struct
from collections.abc import Callable, Sequence
from functools import cache
from importlib.resources import files
from typing import Any

import numpy as np

from lanewise.abi.parameters import Parameter
from lanewise.runtime.binding import integer_range

Known = dict[bytes, bytes]  # the packed sizes, by the description of the arguments
Dispatch = Callable[[tuple[Any, ...], Known], int | bytes | None]

_BUFFER, _INTEGER, _REAL = range(3)
_REALS = {"f32": "float", "f64": "double"}

# The binder treats all values of such a type alike, but for their range, and they convert without running Python code.
_NUMBERS = {bool, int, float, *(np.dtype(code).type for code in np.typecodes["AllInteger"] + "efd")}

_new_builtin = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p)


def dispatcher(kernel: Any, signature: Sequence[Parameter]) -> Dispatch:
    """`kernel` is a ctypes function with that signature. Where LLVM cannot run, the result declines every call."""
    if not _can_compile():
        return lambda arguments, known: None
    parameters = [entry for entry in signature if entry.kind != "size"]
    thunk = _compiled(_thunk(signature), "thunk")
    head = thunk, ctypes.cast(kernel, ctypes.c_void_p).value, id(np.ndarray), len(parameters), len(signature)
    plan = packed([*head, *(word for entry in parameters for word in _accepted(entry))])
    dispatch: Dispatch = _new_builtin(("PyCFunction_NewEx", ctypes.pythonapi))(_method(), plan, None)
    return dispatch


def is_described(parameters: Sequence[Parameter], arguments: Sequence[object]) -> bool:
    """Whether the binder, having passed these arguments, would pass all with the same description."""
    return all(
        _is_plain(argument) if entry.kind == "buffer" else type(argument) in _NUMBERS
        for entry, argument in zip(parameters, arguments, strict=True)
    )


def _is_plain(array: object) -> bool:
    """A description has NumPy's `aligned` flag in place of the address, so the flag must mean what the binder asks."""
    if type(array) is not np.ndarray:
        return False
    return array.flags.aligned and array.dtype.alignment == array.itemsize and array.dtype.names is None


def packed(words: Sequence[int | None]) -> bytes:
    return struct.pack(f"{len(words)}q", *words)


def _accepted(entry: Parameter) -> tuple[int, int, int]:
    if entry.kind == "buffer":
        return _BUFFER, 0, 0
    if entry.dtype in _REALS:
        return _REAL, 0, 0
    valid = integer_range(entry.dtype)
    return _INTEGER, valid[0], min(valid[-1], (1 << 63) - 1)


def _thunk(signature: Sequence[Parameter]) -> str:
    """LLVM IR that calls a kernel with the words of a frame as its arguments."""
    lines, arguments = [], []
    for at, entry in enumerate(signature):
        if entry.kind == "buffer":
            word, cast, passed = "ptr", "bitcast", "ptr"
        elif entry.dtype in _REALS:
            word, cast, passed = "double", "fptrunc", _REALS[entry.dtype]
        else:
            word, cast, passed = "i64", "trunc", "i1" if entry.dtype == "bool" else f"i{int(entry.dtype[1:])}"
        lines += [
            f"%at{at} = getelementptr i64, ptr %frame, i64 {at}",
            f"%word{at} = load {word}, ptr %at{at}",
            f"%value{at} = {'bitcast' if word == passed else cast} {word} %word{at} to {passed}",
        ]
        extension = "" if cast != "trunc" else "signext" if entry.dtype[0] == "i" else "zeroext"
        arguments.append(f"{passed} {extension} %value{at}")
    lines += [f"%status = call i32 %kernel({', '.join(arguments)})", "ret i32 %status"]
    return "\n".join(["define i32 @thunk(ptr %kernel, ptr %frame) {", *lines, "}"])


@cache
def _can_compile() -> bool:
    """A saved result also runs with NumPy alone, beside an older llvmlite, and where the system forbids a JIT."""
    try:
        from llvmlite import binding

        binding.check_jit_execution()  # the engine would not notice, and the first call would crash
    except (ImportError, OSError):
        return False
    return bool(binding.llvm_version_info >= (20,)) and object.__basicsize__ == 16


@cache
def _method() -> int:
    return _compiled((files(__package__) / "dispatcher.ll").read_text("utf-8"), "method")


@cache
def _compiled(text: str, symbol: str) -> int:
    """The address of a symbol of an LLVM module."""
    from llvmlite import binding

    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    machine = binding.Target.from_triple(binding.get_process_triple()).create_target_machine(opt=0, jit=True)
    engine = binding.create_mcjit_compiler(binding.parse_assembly(text), machine)
    engine.finalize_object()
    address: int = engine.get_global_value_address(symbol)
    engine.detach()  # never freed, not even at exit: a daemon thread may still be in a call
    return address
