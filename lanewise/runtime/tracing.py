"""Lets PyTorch's Dynamo trace a call of a kernel, whichever of the two libraries was imported first.

Dynamo reads bytecode, and heeds marks on functions. The marks are plain attributes, so nothing here imports PyTorch.
"""

import sys
from collections.abc import Callable, Mapping, Sequence
from importlib import import_module
from operator import attrgetter
from types import FunctionType
from typing import Any

_calls: Any = None


def is_traced() -> bool:
    """True in the code that Dynamo traces, and false in code that runs."""
    return False


def is_watched() -> bool:
    """Also true in code that runs while Dynamo would trace what it calls. It is too slow for every call."""
    frames = sys.modules.get("torch._C._dynamo.eval_frame")
    return bool(frames and frames.get_eval_frame_callback())


def traced_call(kernel: Any, /, *args: Any, **named: Any) -> Any:
    """What Dynamo should trace in place of the kernel's own call."""
    _load()
    return _calls.call(kernel, args, named)


def untraced_call(function: Callable[..., Any], args: Sequence[Any], named: Mapping[str, Any]) -> Any:
    """For a frame of ours that Dynamo meets below one that it gave up on."""
    return sys.modules["torch"].compiler.disable(function)(*args, **named)


def _load() -> bool:
    """Dynamo runs this, and does not trace it."""
    global _calls
    _calls = import_module("lanewise.torch.calls")
    return True


class TracedSlot(property):
    """As a `__call__`, it gives an attribute of the object, with no Python code run.

    Dynamo follows only a `__call__` that is a function, so this passes for one.
    """

    __class__ = FunctionType  # type: ignore[assignment]

    def __init__(self, name: str) -> None:
        super().__init__(attrgetter(name))
        self._torchdynamo_inline = traced_call
        self.__name__, self.__code__ = "__call__", traced_call.__code__


vars(is_traced)["_torchdynamo_inline"] = vars(is_watched)["_torchdynamo_inline"] = lambda: True
vars(_load)["_dynamo_marked_constant"] = True
