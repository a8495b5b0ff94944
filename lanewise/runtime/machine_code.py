"""Makes the machine code of dispatcher.ll, and for each signature a thunk that calls a kernel."""

import ctypes
from collections.abc import Callable, Sequence
from functools import cache
from importlib.resources import files
from typing import Any

from lanewise.abi.parameters import Parameter

REALS = {"f32": "float", "f64": "double"}

_new_builtin = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p)(
    ("PyCFunction_NewEx", ctypes.pythonapi)
)


def builtin(state: tuple[object, ...]) -> Callable[..., Any] | None:
    """dispatcher.ll's function for that state, or None where LLVM cannot run."""
    return _new_builtin(_method(), state, None) if _can_compile() else None


def thunk(signature: Sequence[Parameter]) -> int:
    """Its address, or 0 where LLVM cannot run."""
    return compiled(_thunk(signature), "thunk") if _can_compile() else 0


def _thunk(signature: Sequence[Parameter]) -> str:
    """LLVM IR that calls a kernel with the words before `frame` as its arguments."""
    lines, arguments = [], []
    for at, entry in enumerate(signature):
        if entry.kind == "buffer":
            word, cast, passed = "ptr", "bitcast", "ptr"
        elif entry.dtype in REALS:
            word, cast, passed = "double", "fptrunc", REALS[entry.dtype]
        else:
            word, cast, passed = "i64", "trunc", "i1" if entry.dtype == "bool" else f"i{int(entry.dtype[1:])}"
        lines += [
            f"%at{at} = getelementptr i64, ptr %frame, i64 {at - len(signature)}",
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
    return compiled((files(__package__) / "dispatcher.ll").read_text("utf-8"), "method")


@cache
def compiled(text: str, symbol: str) -> int:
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
