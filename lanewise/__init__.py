"""Lanewise compiles plain loop nests to fast, exact code, and says what it did and why.

Names are imported on first use, so that a machine that only launches kernels needs no compiler.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from lanewise.version import __version__ as __version__

if TYPE_CHECKING:
    from lanewise.api import compile as compile
    from lanewise.decisions import Decision as Decision
    from lanewise.decorator import kernel as kernel
    from lanewise.errors import CompileError as CompileError
    from lanewise.errors import CompileWarning as CompileWarning
    from lanewise.errors import Diagnostic as Diagnostic
    from lanewise.errors import KernelError as KernelError
    from lanewise.errors import LanewiseError as LanewiseError
    from lanewise.errors import LimitError as LimitError
    from lanewise.errors import RequestError as RequestError
    from lanewise.errors import ScheduleError as ScheduleError
    from lanewise.result import Result as Result
    from lanewise.specializer import jit as jit
    from lanewise.status import Status as Status

_HOMES = {
    "CompileError": "errors",
    "CompileWarning": "errors",
    "Decision": "decisions",
    "Diagnostic": "errors",
    "KernelError": "errors",
    "LanewiseError": "errors",
    "LimitError": "errors",
    "RequestError": "errors",
    "Result": "result",
    "ScheduleError": "errors",
    "Status": "status",
    "compile": "api",
    "jit": "specializer",
    "kernel": "decorator",
}


def __dir__() -> list[str]:
    return sorted({*globals(), *_HOMES})


if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name == "torch":
            raise AttributeError("module 'lanewise' has no attribute 'torch' until you `import lanewise.torch`")
        if name not in _HOMES:
            raise AttributeError(f"module 'lanewise' has no attribute {name!r}")
        return getattr(import_module(f"lanewise.{_HOMES[name]}"), name)
