"""Arrays of other libraries are used where they lie, and a copy is never taken for an output."""

import array
import ctypes
import gc

import ml_dtypes
import numpy as np
import pytest
from support.meanings import ARRAYS, TENSORS, OldWrapper, Proxy, Wrapper, pytorch

import lanewise
from lanewise import KernelError
from lanewise.runtime import as_ndarray

TWICE = "def twice(x: f64[N], y: f64[N]):\n    for i in range(N):\n        y[i] = 2 * x[i]\n"


class Column:
    def __init__(self, values):
        self.values = values

    def __array__(self, dtype=None, copy=None):
        return self.values


class OldColumn(Column):
    def __array__(self):
        return self.values[:]


class Copying(Column):
    def __array__(self, dtype=None, copy=None):
        return self.values.copy()[:]


class Interface(Column):
    __array__ = property()
    __array_interface__ = property(lambda self: self.values.__array_interface__)


def tensor(values):
    return pytorch().from_numpy(values)


def c_array(values):
    return (ctypes.c_double * len(values)).from_buffer(values)


@pytest.fixture(scope="module")
def twice():
    return lanewise.compile(TWICE).load()


@pytest.mark.parametrize("wrap", [Column, OldColumn, Interface, Wrapper, OldWrapper, memoryview, c_array, tensor])
def test_an_array_like_is_read_and_written_in_place(twice, wrap):
    x, y = np.arange(3.0), np.zeros(3)
    twice(wrap(x), wrap(y))
    assert y.tolist() == [0, 2, 4]
    view = as_ndarray(wrap(y))
    view[0] = 7
    assert (type(view), y.tolist()) == (np.ndarray, [7, 2, 4])


def test_the_standard_librarys_array_is_taken(twice):
    twice(array.array("d", [1, 2]), y := array.array("d", [0, 0]))
    assert y.tolist() == [2, 4]


@pytest.mark.parametrize("wrap", [Copying, lambda values: memoryview(values).toreadonly()])
def test_a_copy_or_a_read_only_buffer_is_only_an_input(twice, wrap):
    x, y = np.arange(3.0), np.zeros(3)
    twice(wrap(x), y)
    assert y.tolist() == [0, 2, 4]
    assert not as_ndarray(wrap(x)).flags.writeable
    with pytest.raises(KernelError, match=r"y is written .* read-only, or gives only a copy"):
        twice(x, wrap(y))


def test_overlap_is_seen_through_a_wrapper(twice):
    x = np.arange(4.0)
    with pytest.raises(KernelError, match="OVERLAP"):
        twice(Column(x[:3]), memoryview(x[1:]))


@pytest.mark.parametrize("value", [1, 1.5, None, "ab", [1.0], (1.0,), np.float32(1), np.ndarray, Column, np.sin])
def test_what_is_no_array_gives_none(value):
    assert as_ndarray(value) is None


@pytest.mark.parametrize(("make", "message"), [*ARRAYS.values(), *TENSORS.values()], ids=[*ARRAYS, *TENSORS])
def test_an_array_that_is_more_than_its_memory_has_no_ndarray(make, message):
    with make() as value, pytest.raises(KernelError, match=f"it {message}"):
        as_ndarray(value)


def test_a_mask_or_a_failure_behind_the_protocol_is_reported(twice):
    with pytest.raises(KernelError, match="x: it is masked"):
        twice(Column(np.ma.zeros(3)), np.zeros(3))
    with pytest.raises(KernelError, match="x: it cannot be made a NumPy array"):
        twice(Column("no array"), np.zeros(3))


@pytest.mark.parametrize("name", ["bool", "uint8", "int64", "float16", "bfloat16", "float32", "complex64"])
def test_a_tensor_keeps_its_type_and_strides_and_stays_alive(name):
    torch, dtype = pytorch(), np.dtype(getattr(ml_dtypes, name, name))
    view = as_ndarray(torch.arange(6).to(getattr(torch, name)).reshape(2, 3).T)
    gc.collect()
    assert (view.dtype, view.flags.f_contiguous) == (dtype, True)
    assert np.array_equal(view, np.arange(6).astype(dtype).reshape(2, 3).T)
    assert [as_ndarray(torch.zeros(shape)).shape for shape in [(), (0, 2)]] == [(), (0, 2)]


@pytest.mark.parametrize("mode", ["no_grad", "inference_mode"])
def test_a_parameter_is_taken_while_autograd_is_off(twice, mode):
    torch = pytorch()
    x, y = (torch.nn.Parameter(torch.ones(2, dtype=torch.float64)) for _ in range(2))
    loss = (y * y).sum()
    with getattr(torch, mode)():
        for given in (x, x, Proxy(x)):
            twice(given, y)
        assert as_ndarray(y).tolist() == [2, 2]
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()
    with pytest.raises(KernelError, match=r"x: it requires grad.*no_grad"):
        twice(x, y)
