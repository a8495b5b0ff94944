"""The loader's own logic, against a stand-in for CuPy that launches on the CPU. test_on_device.py has the real one."""

import sys
from contextlib import contextmanager, nullcontext
from types import SimpleNamespace

import numpy as np
import pytest
from lanewise_cuda import loader
from support.tools import need

import lanewise
from lanewise.gpu.launcher import Launch
from lanewise.runtime import dlpack_view
from lanewise.status import Status

SOURCE = """
def k(scale: f32, at: i32[N], x: f32[M], out: f32[1]):
    total = -0.0
    for i in range(N):
        total += x[at[i]]
    out[0] = total * scale
"""


class DriverError(RuntimeError):
    pass


class Array:
    """Host memory that claims to be on a device."""

    def __init__(self, values, device=0):
        self.values, self.device, self.data = values, device, SimpleNamespace(ptr=values.ctypes.data)
        self.ordered_on = []

    def __dlpack_device__(self):
        return 2, self.device

    def __dlpack__(self): ...

    def __int__(self):
        return int(self.values)


class StandIn:
    def __init__(self, emulator):
        self.emulator, self.stream, self.streams_used, self.loads_cubins = emulator, 0, set(), True
        self.ndarray, self.int32 = Array, np.int32
        self.cuda = SimpleNamespace(
            runtime=SimpleNamespace(getDeviceCount=lambda: 1, CUDARuntimeError=DriverError),
            driver=SimpleNamespace(CUDADriverError=DriverError),
            Device=lambda number: nullcontext(),
            Module=lambda: self,
            Stream=SimpleNamespace(from_external=self.on_stream),
            get_current_stream=lambda: SimpleNamespace(ptr=self.stream),
            alloc=self.alloc,
        )

    @contextmanager
    def on_stream(self, stream):
        self.stream = stream.__cuda_stream__()[1]
        yield
        self.stream = 0

    def alloc(self, size):
        memory = np.empty(size + 256, "u1")
        return SimpleNamespace(ptr=memory.ctypes.data + -memory.ctypes.data % 256, memory=memory)

    def zeros(self, shape, dtype):
        return Array(np.zeros(shape, dtype))

    def load(self, image):
        if image.startswith(b"\x7fELF") and not self.loads_cubins:
            raise DriverError("no binary for this GPU")

    def get_function(self, name):
        def launch(grid, block, arguments, shared):
            self.streams_used.add(self.stream)
            self.emulator.run(Launch(name, *grid, *block, arguments))

        return launch


@pytest.fixture(scope="module")
def built():
    need("g++")
    result = lanewise.compile(SOURCE, target="cuda:sm_90")
    return result, result.load(emulate=True, flags=["-O0"])


@pytest.fixture
def cupy(built, monkeypatch):
    def view(array, stream):
        array.ordered_on.append(stream)
        return dlpack_view(array.values)._replace(device=array.__dlpack_device__())

    monkeypatch.setitem(sys.modules, "cupy", StandIn(built[1]))
    monkeypatch.setattr(loader, "dlpack_view", view)
    return sys.modules["cupy"]


def arrays():
    return Array(np.arange(100, dtype="i4")), Array(np.ones(100, "f4")), Array(np.zeros(1, "f4"))


def test_repeated_calls_keep_to_their_own_arguments(built, cupy):
    kernel, (at, x, out) = built[0].load(), arrays()
    for scale in (2.0, 2.0, 0.0, -0.0, 3.0):
        kernel(scale, at, x, out)
        assert out.values.tobytes() == np.float32(100 * scale).tobytes()


def test_a_status_from_the_device_is_raised_once(built, cupy):
    kernel, (at, x, out) = built[0].load(), arrays()
    at.values[7] = 100
    with pytest.raises(lanewise.KernelError) as caught:
        kernel(1.0, at, x, out)
    assert caught.value.status is Status.BAD_INDEX
    at.values[7] = 0
    kernel(1.0, at, x, out)
    assert out.values[0] == 100


def test_a_named_stream_is_used_and_waits_for_the_arrays(built, cupy):
    given = arrays()
    built[0].load(stream=SimpleNamespace(cuda_stream=77))(1.0, *given)
    assert cupy.streams_used == {77}
    assert all(77 in array.ordered_on for array in given)


def test_ptx_stands_in_for_a_cubin_that_does_not_fit(built, cupy):
    cupy.loads_cubins, given = False, arrays()
    built[0].load()(1.0, *given)
    assert given[2].values[0] == 100


def test_arrays_must_be_on_one_device(built, cupy):
    kernel, (at, x, out) = built[0].load(), arrays()
    with pytest.raises(lanewise.KernelError, match="x: it is not on a CUDA device"):
        kernel(1.0, at, x.values, out)
    with pytest.raises(lanewise.KernelError, match="different devices: 0, 1"):
        kernel(1.0, at, Array(x.values, device=1), out)
