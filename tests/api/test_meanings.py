"""A loader refuses an argument that is more than its memory, and tells autograd what it writes."""

import sys

import numpy as np
import pytest
from support.meanings import ARRAYS, SCALARS, TENSORS, OldWrapper, Wrapper, check_versions, pytorch
from support.tools import need, run

import lanewise
from lanewise import KernelError

SOURCE = """
def k(scale: f64, shift: i32, at: i64[N], x: f64[1], z: f64[1]):
    z[0] = 2
    for i in range(N):
        z[0] += scale * x[at[i]] + shift
"""


@pytest.fixture(scope="module", params=["cpu", "mlir", "cuda:sm_90", "intel:pvc"])
def call(request):
    need("g++")
    kernel = lanewise.compile(SOURCE, target=request.param).load(emulate=True)

    def call(z, x=None, scale=0.0, shift=0, fails=False, **sizes):
        kernel(scale, shift, np.array([99 if fails else 0]), np.ones(1) if x is None else x, z, **sizes)

    call(np.zeros(1))  # so that what follows meets the fast path first
    return call


@pytest.mark.parametrize("name", ["x", "z"])
@pytest.mark.parametrize(("make", "message"), [*ARRAYS.values(), *TENSORS.values()], ids=[*ARRAYS, *TENSORS])
def test_an_array_that_is_more_than_its_memory_is_refused(call, name, make, message):
    with make() as array, pytest.raises(KernelError, match=f"{name}: it {message}"):
        call(**{"z": np.zeros(1), name: array})


@pytest.mark.parametrize("name", ["scale", "shift", "N"])
@pytest.mark.parametrize("scalar", SCALARS, ids=repr)
def test_a_masked_scalar_is_refused(call, name, scalar):
    with pytest.raises(KernelError, match=f"{name}: it is masked"):
        call(np.zeros(1), **{name: scalar})


def test_a_scalar_tensor_is_taken_unless_it_requires_grad(call):
    torch, z = pytorch(), np.zeros(1)
    call(z, scale=torch.tensor(3.0), shift=torch.tensor(4))
    assert z[0] == 9
    with pytest.raises(KernelError, match="scale: it requires grad"):
        call(z, scale=torch.tensor(3.0, requires_grad=True))


def test_a_mapped_file_and_a_masked_arrays_data_are_plain(call, tmp_path):
    z = np.memmap(tmp_path / "z", "f8", "w+", shape=1)
    call(Wrapper(z), np.ma.array([5.0], mask=True).data, scale=1.0)
    assert z[0] == 7


def test_an_old_capsule_is_written_only_if_its_maker_allows_that(call):
    torch = pytorch()

    class OldTensor(torch.Tensor):
        def __dlpack__(self, stream=None):
            return super().__dlpack__()

    memory = torch.ones(1, dtype=torch.float64)
    silent, immutable, mutable = (OldWrapper(memory) for _ in range(3))
    immutable.__cuda_array_interface__ = {"data": (memory.data_ptr(), True)}
    mutable.__cuda_array_interface__ = {"data": (memory.data_ptr(), False)}
    for array in (silent, immutable):
        call(np.zeros(1), array)
        with pytest.raises(KernelError, match=r"z is written .* read-only"):
            call(array)
    assert memory.item() == 1
    for array in (mutable, memory.as_subclass(OldTensor)):
        memory.zero_()
        call(array)
        assert memory.item() == 2


def test_autograd_is_told_of_a_write(call):
    check_versions(call, KernelError)


def test_a_tensor_that_is_only_read_or_is_refused_keeps_its_version(call):
    torch = pytorch()
    x, z = torch.ones(1, dtype=torch.float64), torch.ones(1, dtype=torch.float64)
    call(np.zeros(1), x)
    with pytest.raises(KernelError, match="shift"):
        call(z, shift=0.5)
    assert (x._version, z._version) == (0, 0)


def test_a_call_does_not_import_pytorch():
    program = f"""if True:
        import sys, lanewise, numpy
        x, z = numpy.ones(1).view(numpy.recarray), numpy.ones(1).view(numpy.recarray)
        lanewise.compile({SOURCE!r}).load()(numpy.array(1.0), 0, numpy.array([0]), x, z)
        print(z[0], "torch" in sys.modules)"""
    assert run(sys.executable, "-c", program) == "3.0 False\n"
