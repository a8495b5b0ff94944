"""What an array means beyond its memory: a mask, a sign, units, a place in autograd's graph. A kernel sees none of it.

The `python` artifact holds a copy: use only dlpack.py, NumPy and Python 3.9. PyTorch is never imported here.
"""

from __future__ import annotations

import sys
from contextlib import suppress
from typing import Any

import numpy as np

from . import dlpack


class Unfit(Exception):
    """A kernel cannot take this argument. The message starts with "it"."""


def check_value(value: Any) -> None:
    """Raises Unfit for an array or a scalar that is more than the numbers in its memory."""
    kind = type(value)
    if kind in (np.ndarray, float, int):
        return
    if torch := torch_of(value):
        check_tensor(torch, value)
    elif (mask := getattr(value, "mask", None)) is not None and not callable(mask):
        raise Unfit("it is masked, and a kernel would not see the mask; pass its filled(), or its data and its mask")
    elif isinstance(value, np.ndarray) and kind.__array_ufunc__ is not np.ndarray.__array_ufunc__:
        raise Unfit(f"it is a {kind.__name__}, which has its own arithmetic; numpy.asarray() gives its bare numbers")


def check_tensor(torch: Any, tensor: Any) -> None:
    if type(tensor).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__:
        raise Unfit(f"it is a {type(tensor).__name__}, which has its own arithmetic; pass a plain tensor")
    if tensor.is_neg():
        raise Unfit("it is lazily negated; call resolve_neg() on it")
    if tensor.requires_grad and torch.is_grad_enabled():
        raise Unfit("it requires grad, but a kernel has no derivative; call detach() on it, or use torch.no_grad()")
    forward = torch.autograd.forward_ad
    # Every call comes here, and asking for the tangent takes as long as all the rest.
    if getattr(forward, "_current_level", 0) >= 0 and forward.unpack_dual(tensor).tangent is not None:
        raise Unfit("it has a tangent, but a kernel has no derivative; call detach() on it")


def export(array: Any, **request: Any) -> object:
    """The DLPack capsule of an array that is no more than its memory. `request` is for `__dlpack__`."""
    check_value(array)
    if (exporter := _exporter(array)) is not array:
        check_value(exporter)
    if torch_of(exporter) and exporter.requires_grad:  # PyTorch exports none, even under no_grad
        array = exporter.detach()
    capsule = array.__dlpack__(**request)
    # NumPy exports a masked array without a word, so one may hide behind any wrapper.
    if (source := dlpack.numpy_source(capsule)) is not None:
        check_value(source)
    tensor = dlpack.managed(capsule).tensor
    if not tensor.data and all(tensor.shape[: tensor.ndim]):  # such as PyTorch's lazy zeros
        raise Unfit("it has no memory of its own; pass a copy of it")
    return capsule


def is_writable(array: Any, capsule: object) -> bool:
    """A capsule from before DLPack 1.0 does not say, and immutable arrays give those too, so its maker has to."""
    if (flags := dlpack.managed(capsule).flags) is not None:
        return not flags & (dlpack.READ_ONLY | dlpack.IS_COPY)
    exporter = _exporter(array)
    if torch_of(exporter) or dlpack.numpy_source(capsule) is not None:  # NumPy gives none of a read-only array
        return True
    for name in ("__cuda_array_interface__", "__array_interface__"):
        with suppress(AttributeError, LookupError, RuntimeError, TypeError, ValueError):
            _, is_read_only = getattr(exporter, name)["data"]
            return not is_read_only
    return False


def numpy_array(array: Any) -> np.ndarray[Any, Any]:
    """A NumPy or DLPack array as NumPy's own, on the same memory."""
    if isinstance(array, np.ndarray):
        check_value(array)
        return array
    return np.from_dlpack(_Checked(array))


class _Checked:
    def __init__(self, array: Any) -> None:
        self._array = array

    def __dlpack__(self, /, **request: Any) -> Any:
        return export(self._array, **request)

    def __dlpack_device__(self) -> Any:
        return self._array.__dlpack_device__()


def announce_write(array: Any) -> None:
    """Does what PyTorch does for a write in place, so that autograd refuses a saved value that has changed.

    It comes before the kernel runs, since a call that fails may have written too.
    """
    tensor = _exporter(array)
    if torch := torch_of(tensor):
        announce_tensor(torch, tensor)


def announce_tensor(torch: Any, tensor: Any) -> None:
    if not tensor.is_inference():
        torch.autograd.graph.increment_version(tensor)
    elif not torch.is_inference_mode_enabled():
        raise Unfit("it is an inference tensor, which may be written only in inference mode; call clone() on it")


def torch_of(value: Any) -> Any:
    """PyTorch, if the value is one of its tensors."""
    torch = sys.modules.get("torch")
    return torch if isinstance(value, getattr(torch, "Tensor", ())) else None


def _exporter(array: Any) -> Any:
    """The array itself, or the one that it is a proxy for."""
    return getattr(getattr(array, "__dlpack__", None), "__self__", array)
