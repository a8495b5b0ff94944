"""Arguments that are more than their memory, for every way of calling a kernel. Each array is an f64[1]."""

import warnings
from contextlib import contextmanager, nullcontext
from importlib import import_module
from importlib.util import find_spec

import numpy as np
import pytest

from support.tools import missing


def pytorch():
    return import_module("torch") if find_spec("torch") else missing("torch")


class Wrapper:
    def __init__(self, array):
        self._array = array

    def __dlpack__(self, **request):
        return self._array.__dlpack__(**request)


class OldWrapper(Wrapper):
    def __dlpack__(self, stream=None):
        return self._array.__dlpack__()


class Proxy:
    def __init__(self, array):
        self.__dlpack__ = array.__dlpack__


class OwnMask(Wrapper):
    mask = np.array([True])


class Metres(np.ndarray):
    def __array_ufunc__(self, *args, **keywords):
        return NotImplemented


def _masked():
    return np.ma.masked_equal([-999.0], -999.0)


def _array(make):
    return lambda: nullcontext(make())


def _tensor(make):
    @contextmanager
    def made():
        torch = pytorch()
        with warnings.catch_warnings(action="ignore"), torch.autograd.forward_ad.dual_level():
            yield make(torch, torch.ones(1, dtype=torch.float64))

    return made


# A context that gives the argument, and how its refusal goes on after "it".
ARRAYS = {
    "masked": (_array(_masked), "is masked"),
    "nothing masked yet": (_array(lambda: np.ma.zeros(1)), "is masked"),
    "masked, wrapped": (_array(lambda: Wrapper(_masked())), "is masked"),
    "masked, wrapped for old DLPack": (_array(lambda: OldWrapper(_masked())), "is masked"),
    "another library's mask": (_array(lambda: OwnMask(np.zeros(1))), "is masked"),
    "units": (_array(lambda: np.zeros(1).view(Metres)), "is a Metres"),
}
TENSORS = {
    "negated": (_tensor(lambda torch, x: (x * 1j).conj().imag), "is lazily negated"),
    "negated, by proxy": (_tensor(lambda torch, x: Proxy((x * 1j).conj().imag)), "is lazily negated"),
    "masked tensor": (_tensor(lambda torch, x: torch.masked.masked_tensor(x, x < 0)), "is a MaskedTensor"),
    "lazy zeros": (_tensor(lambda torch, x: torch._efficientzerotensor(1, dtype=x.dtype)), "has no memory"),
    "parameter": (_tensor(lambda torch, x: torch.nn.Parameter(x)), "requires grad"),
    "dual": (_tensor(lambda torch, x: torch.autograd.forward_ad.make_dual(x, x)), "has a tangent"),
}
SCALARS = (np.ma.masked, np.ma.array(1, mask=True))


def check_versions(write, error):
    """`write(tensor)` stores 2 in an f64[1]. With `fails=True` it raises `error` from inside the kernel."""
    torch = pytorch()

    def ones():
        return torch.ones(1, dtype=torch.float64)

    def failing(tensor):
        with pytest.raises(error, match="BAD_INDEX"):
            write(tensor, fails=True)

    for change in (write, failing, lambda t: write(t[:]), lambda t: write(t.detach()), lambda t: write(Proxy(t))):
        saved = ones()
        loss = (ones().requires_grad_() * saved).sum()
        change(saved)
        with pytest.raises(RuntimeError, match="modified by an inplace operation"):
            loss.backward()

    with torch.inference_mode():
        written, kept = ones(), ones()
        write(written)
    with pytest.raises(error, match="inference tensor"):
        write(kept)
    assert (written.item(), kept.item()) == (2, 1)
