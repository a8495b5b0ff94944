"""The loader against a mock of the driver. test_loader_on_device.py has the real one."""

import ctypes
import json
import subprocess
import sys
from contextlib import nullcontext
from functools import cache
from importlib import metadata
from types import SimpleNamespace

import numpy as np
import pytest
from lanewise_cuda import driver as real_driver
from lanewise_cuda import loader
from support import mock_cuda
from support.meanings import pytorch
from support.mock_cuda import DeviceArray, MockCuPy, MockDriver
from support.tools import need

import lanewise
from lanewise import KernelError
from lanewise.errors import RequestError, UnavailableError
from lanewise.status import Status

SAXPY = """
def k(a: f32, x: f32[N], y: f32[N]):
    for i in range(N):
        y[i] = a * x[i] + y[i]
"""
SUM = """
def k(a: f32, x: f32[N], y: f32[N]):
    total = 0.0
    for i in range(N):
        total += x[i]
    y[0] = a * total
"""
GATHER = """
def k(a: f32, x: f32[N], y: f32[N]):
    total = 0.0
    for i in range(N):
        total += x[i64(x[i])]
    y[0] = a * total
"""
SCALARS = """
def k(flag: bool, wide: f64, small: i8, big: u64, a: f32, half: u16, steps: i32, y: f64[N]):
    for i in range(N):
        if flag:
            y[i] += wide + f64(small) + f64(big) + f64(a) + f64(half) + f64(steps)
"""
LEGACY, FIRST, SECOND = 1, 0x5555_0000_0100, 0x5555_0000_0200  # streams


@cache
def compiled(source):
    return lanewise.compile(source, target="cuda:sm_90")


@pytest.fixture
def gpu(monkeypatch):
    mock = MockDriver()
    monkeypatch.setattr(loader, "open_driver", cache(lambda: real_driver.Driver(mock.library())))
    yield mock
    assert (mock.allocated, mock.contexts) == ({}, [])


@pytest.fixture
def cupy(gpu, monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", mock := MockCuPy(gpu))
    return mock


@pytest.fixture
def torch(gpu, monkeypatch):
    """PyTorch, whose tensors claim to be on the first device and whose current stream is FIRST."""
    torch = pytorch()
    export = torch.Tensor.__dlpack__
    monkeypatch.setattr(torch.Tensor, "__dlpack_device__", lambda tensor: (2, 0))
    monkeypatch.setattr(torch.Tensor, "__dlpack__", lambda tensor, stream, **more: export(tensor, **more))
    monkeypatch.setattr(torch.cuda, "device", nullcontext)
    monkeypatch.setattr(torch._C, "_cuda_getCurrentRawStream", lambda device: FIRST, raising=False)
    return torch


@pytest.fixture
def load(gpu):
    def load(source, stream=None, **changes):
        result = compiled(source)
        description = json.loads(result.artifact("launch")) | changes
        gpu.kernels |= description["kernels"]
        images = [result.artifact("cubin"), result.artifact("ptx")]
        return loader.CudaKernel(json.dumps(description).encode(), images, stream)

    return load


def pair(cupy, count=100_000, device=0):
    return [cupy.asarray(np.zeros(count, "f4"), device) for _ in range(2)]


def launched(gpu):
    """Since it was last asked. The text tells 0.0 from -0.0, and each argument's type."""
    found = repr([work.details for work in gpu.all("launch")])
    gpu.log.clear()
    return found


def planned(kernel, *values, workspace=0, status=0):
    return repr([tuple(launch) for launch in kernel.launcher.call(values).launches(workspace, status)])


def test_each_call_launches_with_its_own_addresses_and_scalars(gpu, cupy, load):
    kernel, memory, names = load(SAXPY), np.zeros(20_000, "f4"), set()
    for start, scale in enumerate((2.0, 2.0, 0.0, -0.0, 3, np.float32(4), 1e300, 1.5, 2.5)):
        x, y = (cupy.asarray(memory[at + start : at + start + 5000]) for at in (0, 8000))
        kernel(scale, x, y)
        names.add(gpu.log[0].details[0])
        assert launched(gpu) == planned(kernel, scale, x.data.ptr, y.data.ptr, 5000)
    assert names == set(kernel.launcher.kernels)


def test_scalars_of_every_size_reach_the_kernel(gpu, cupy, load):
    kernel, y = load(SCALARS), cupy.asarray(np.zeros(8))
    for values in ((True, 0.1, -128, 2**64 - 1, 0.5, 65535, -3), (False, -2.0, 127, 1, -8.0, 2, 2**31 - 1)):
        kernel(*values, y)
        assert launched(gpu) == planned(kernel, *values, y.data.ptr, 8)
    with pytest.raises(KernelError, match="small = 128 does not fit i8"):
        kernel(True, 0.1, 128, 1, 0.5, 1, 1, y)


def test_a_known_layout_is_not_exported_again(gpu, cupy, load):
    kernel = load(SAXPY)
    kernel(1.0, *pair(cupy))
    gpu.log.clear()
    x, y = pair(cupy)
    kernel(y=y, a=2.0, x=x)
    assert (x.exports, y.exports) == ([], [])
    assert launched(gpu) == planned(kernel, 2.0, x.data.ptr, y.data.ptr, 100_000)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (np.zeros(8, "i4"), "x must hold f32"),
        (np.zeros(9, "f4"), "y must have shape"),
        (np.zeros(16, "f4")[::2], "x must have element strides"),
        (np.zeros(33, "u1")[1:].view("f4"), "x is not aligned"),
    ],
)
def test_a_known_layout_lets_no_other_through(cupy, load, values, message):
    kernel, (x, y) = load(SAXPY), pair(cupy, 8)
    kernel(1.0, x, y)
    with pytest.raises(KernelError, match=message):
        kernel(1.0, cupy.asarray(values), y)


def test_what_addresses_and_names_decide_is_checked_in_every_call(cupy, load):
    kernel, (x, y), memory = load(SAXPY), pair(cupy, 8), np.zeros(12, "f4")
    kernel(1.0, x, y, N=8)
    with pytest.raises(KernelError) as caught:
        kernel(1.0, cupy.asarray(memory[:8]), cupy.asarray(memory[4:]), N=8)
    assert caught.value.status is Status.OVERLAP
    with pytest.raises(KernelError, match="where N = 7"):
        kernel(1.0, x, y, N=7)
    with pytest.raises(KernelError, match="the call lacks y"):
        kernel(1.0, x)


def test_a_tensor_of_a_known_layout_is_still_no_more_than_its_memory(torch, load):
    kernel, x, y = load(SAXPY), torch.zeros(8), torch.zeros(8)
    for version in (1, 2):
        kernel(1.0, x, y)
        assert (x._version, y._version) == (0, version)
    with torch.inference_mode():
        frozen = torch.zeros(8)
    with pytest.raises(KernelError, match="y: it is an inference tensor"):
        kernel(1.0, x, frozen)
    for unfit, message in (
        (torch.zeros(8, requires_grad=True), "requires grad"),
        (x._neg_view(), "lazily negated"),
        (torch._efficientzerotensor(8), "no memory of its own"),
        (x.to_sparse(), "cannot be shared"),
    ):
        with pytest.raises(KernelError, match=f"x: .*{message}"):
            kernel(1.0, unfit, y)
    with torch.autograd.forward_ad.dual_level(), pytest.raises(KernelError, match="x: it has a tangent"):
        kernel(1.0, torch.autograd.forward_ad.make_dual(x, y), y)


def test_arrays_must_be_on_one_device(cupy, load):
    kernel, (x, y) = load(SAXPY), pair(cupy)
    kernel(1.0, x, y)
    with pytest.raises(KernelError, match="x: it is not on a CUDA device"):
        kernel(1.0, x.values, y)
    with pytest.raises(KernelError, match="x: it must be a CUDA array with DLPack, but is a list"):
        kernel(1.0, [1.0], y)
    with pytest.raises(KernelError, match="different devices: 0, 1"):
        kernel(1.0, cupy.asarray(x.values, device=1), y)


def test_a_call_runs_on_its_arrays_device(gpu, cupy, load):
    kernel, cupy.streams = load(SUM), {0: FIRST, 1: SECOND}
    for device in (1, 0, 1):
        kernel(1.0, *pair(cupy, device=device))
        assert {(work.device, work.stream) for work in gpu.log} == {(device, cupy.streams[device])}
        gpu.log.clear()
    kernel(1.0, *(DeviceArray(gpu, np.zeros(8, "f4"), device=1) for _ in range(2)))
    assert {work.device for work in gpu.log} == {1}


def test_no_workspace_is_no_allocation(gpu, cupy, load):
    load(SAXPY)(1.0, *pair(cupy))
    assert [work.kind for work in gpu.log] == ["launch"]


@pytest.mark.parametrize("captured", [False, True])
def test_the_workspace_lives_in_the_stream_around_the_launches(gpu, cupy, load, captured):
    kernel, (x, y), cupy.streams[0] = load(SUM), pair(cupy), FIRST
    gpu.capturing |= {FIRST} if captured else set()
    kernel(1.0, x, y)
    assert [work.kind for work in gpu.log] == ["allocate", "launch", "launch", "free"]
    assert {(work.stream, work.captured) for work in gpu.log} == {(FIRST, captured)}
    (address, size), values = gpu.log[0].details, (1.0, x.data.ptr, y.data.ptr, 100_000)
    assert size == kernel.launcher.call(values).workspace_bytes
    assert launched(gpu) == planned(kernel, *values, workspace=address)


def test_without_memory_pools_a_call_waits_before_it_frees_its_workspace(gpu, cupy, load):
    gpu.has_pools, kernel = False, load(SUM)
    kernel(1.0, *pair(cupy))
    assert [work.kind for work in gpu.log][-3:] == ["launch", "synchronize", "free"]
    cupy.streams[0] = FIRST
    gpu.capturing.add(FIRST)
    with pytest.raises(KernelError, match="the Mock GPU has no memory pools"):
        kernel(1.0, *pair(cupy))


def test_a_lack_of_memory_first_empties_the_library_s_cache(gpu, cupy, load):
    kernel = load(SUM)
    gpu.failures["cuMemAllocFromPoolAsync"] = [mock_cuda.OUT_OF_MEMORY] * 3
    with pytest.raises(KernelError) as caught:
        kernel(1.0, *pair(cupy))
    assert (caught.value.status, gpu.log) == (Status.OUT_OF_MEMORY, [])
    kernel(1.0, *pair(cupy))
    assert (cupy.emptied, len(gpu.all("launch"))) == (2, 2)


def test_a_failed_launch_is_a_device_error_and_frees_the_workspace(gpu, cupy, load):
    gpu.failures["cuLaunchKernelEx"] = [mock_cuda.ILLEGAL_ADDRESS]
    with pytest.raises(KernelError, match="CUDA_ERROR_ILLEGAL_ADDRESS") as caught:
        load(SUM)(1.0, *pair(cupy))
    assert caught.value.status is Status.DEVICE_ERROR
    assert [work.kind for work in gpu.log] == ["allocate", "free"]


def test_the_status_word_is_cleared_and_then_read(gpu, cupy, load):
    kernel, (x, y), gpu.status = load(GATHER), pair(cupy), Status.BAD_INDEX
    with pytest.raises(KernelError) as caught:
        kernel(1.0, x, y)
    assert caught.value.status is Status.BAD_INDEX
    allocation, cleared, *_, read, waited, _ = gpu.log
    (address, size), values = allocation.details, (1.0, x.data.ptr, y.data.ptr, 100_000)
    assert (cleared.details, read.details, waited.kind) == ((address, 0, 1), (address, 4), "synchronize")
    assert size == 256 + kernel.launcher.call(values).workspace_bytes
    assert launched(gpu) == planned(kernel, *values, workspace=address + 256, status=address)


def test_a_kernel_with_a_status_refuses_capture_and_leaves_it_intact(gpu, cupy, load):
    cupy.streams[0], gpu.capturing = FIRST, {FIRST}
    with pytest.raises(KernelError, match="a CUDA graph cannot capture this kernel"):
        load(GATHER)(1.0, *pair(cupy))
    assert gpu.log == []


def is_between(gpu, other, call):
    """Whether the call's launches come after the other stream's earlier work, and before its later work."""
    before = gpu.enqueue("work", other)
    call()
    after = gpu.enqueue("work", other)
    return {before in work.after and work in after.after for work in gpu.all("launch")} == {True}


@pytest.mark.parametrize("stream", [SECOND, SimpleNamespace(cuda_stream=SECOND), SimpleNamespace(ptr=SECOND)])
def test_a_named_stream_is_ordered_with_the_arrays_own(gpu, cupy, load, stream):
    assert is_between(gpu, LEGACY, lambda: load(SUM, stream)(1.0, *pair(cupy)))
    assert {work.stream for work in gpu.all("launch")} == {SECOND}
    assert not gpu.all("synchronize")


def test_an_output_of_another_library_is_ordered_with_its_stream(gpu, cupy, torch, load):
    cupy.streams[0] = SECOND
    assert is_between(gpu, SECOND, lambda: load(SAXPY)(1.0, torch.zeros(8), pair(cupy, 8)[0]))
    assert {work.stream for work in gpu.all("launch")} == {FIRST}


def test_an_unknown_library_orders_its_array_and_the_call_waits(gpu, cupy, load):
    kernel, y, cupy.streams[0] = load(SAXPY), DeviceArray(gpu, np.zeros(8, "f4")), FIRST
    for calls in (1, 2):
        kernel(1.0, pair(cupy, 8)[0], y)
        assert y.exports.count(FIRST) == calls
    assert [(work.kind, work.stream) for work in gpu.log] == [("launch", FIRST), ("synchronize", FIRST)] * 2


@pytest.mark.parametrize("named", [None, FIRST, SECOND])
def test_a_capture_takes_the_launches_and_touches_no_stream_outside_it(gpu, cupy, torch, load, named):
    gpu.capturing = {FIRST}
    assert is_between(gpu, FIRST, lambda: load(SUM, named)(1.0, pair(cupy)[0], torch.zeros(100_000)))
    assert all(work.captured for work in gpu.log)


def test_an_unknown_library_s_array_can_be_captured(gpu, load):
    gpu.capturing, given = {FIRST}, [DeviceArray(gpu, np.zeros(8, "f4")) for _ in range(2)]
    load(SAXPY, FIRST)(1.0, *given)
    assert [(work.kind, work.captured) for work in gpu.log] == [("launch", True)]
    assert given[0].exports == [-1]


def test_ptx_stands_in_for_a_cubin_that_does_not_fit_and_is_loaded_once(gpu, cupy, load):
    gpu.refuses = lambda image: mock_cuda.NO_BINARY_FOR_GPU if image.startswith(b"\x7fELF") else 0
    for _ in range(2):
        load(SAXPY)(1.0, *pair(cupy))
    assert (gpu.loaded, len(gpu.all("launch"))) == ([compiled(SAXPY).artifact("ptx")], 2)


@pytest.mark.parametrize(
    ("version", "capability", "advice"),
    [
        (13000, (8, 6), r"CUDA 13.0 \(CUDA_ERROR_NO_BINARY_FOR_GPU\); compile for cuda:sm_86$"),
        (12040, (9, 0), "needs driver 580 or newer: install one, or compile for cuda:sm_90, .*cuda_version=12.4 "),
        (13000, (7, 0), "compile for cuda:sm_70, with the option cuda_version=12.9 and NVRTC 12.9 named in LANEWISE"),
    ],
)
def test_a_refusal_says_what_to_compile_for(gpu, cupy, load, version, capability, advice):
    gpu.version, gpu.capability, gpu.refuses = version, capability, lambda image: mock_cuda.NO_BINARY_FOR_GPU
    with pytest.raises(RequestError, match=f"code for cuda:sm_90 does not load on the Mock GPU.*{advice}"):
        load(SAXPY)(1.0, *pair(cupy))


def test_an_earlier_fault_is_not_blamed_on_the_target(gpu, cupy, load):
    gpu.refuses = lambda image: mock_cuda.ILLEGAL_ADDRESS
    with pytest.raises(KernelError, match=r"CUDA_ERROR_ILLEGAL_ADDRESS$"):
        load(SAXPY)(1.0, *pair(cupy))


def test_no_device_names_the_driver_and_emulation(monkeypatch):
    mock = MockDriver()
    mock.failures["cuInit"] = [mock_cuda.NO_DEVICE]
    monkeypatch.setattr(ctypes, "CDLL", lambda name: mock.library())
    with pytest.raises(UnavailableError, match=r"CUDA_ERROR_NO_DEVICE.*driver 580.*emulate=True"):
        real_driver.open_driver.__wrapped__()


def test_the_device_tests_need_neither_the_compiler_nor_hypothesis(pytestconfig):
    program = """
import sys, pytest
sys.modules |= dict.fromkeys(["hypothesis", "islpy", "llvmlite", "pydantic"])
tests = ["tests/cuda/test_on_device.py", "tests/cuda/test_loader_on_device.py"]
sys.exit(pytest.main(["--collect-only", "--noconftest", "--disable-plugin-autoload", *tests]))
"""
    done = subprocess.run([sys.executable, "-c", program], cwd=pytestconfig.rootpath, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_prototypes_and_constants_are_those_of_cuda_h():
    header = next(file.locate() for file in metadata.files("nvidia-cuda-runtime") if file.name == "cuda.h")
    d = real_driver
    facts = {
        "CUDA_ERROR_OUT_OF_MEMORY": d.OUT_OF_MEMORY,
        "CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR": d._CAPABILITY_MAJOR,
        "CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR": d._CAPABILITY_MINOR,
        "CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED": d._MEMORY_POOLS_SUPPORTED,
        "CU_MEM_ALLOCATION_TYPE_PINNED": d._ALLOCATION_TYPE_PINNED,
        "CU_MEM_LOCATION_TYPE_DEVICE": d._LOCATION_TYPE_DEVICE,
        "CU_MEMPOOL_ATTR_RELEASE_THRESHOLD": d._RELEASE_THRESHOLD,
        "CU_STREAM_CAPTURE_MODE_RELAXED": d._CAPTURE_MODE_RELAXED,
        "CU_EVENT_DISABLE_TIMING": d._EVENT_DISABLE_TIMING,
        "sizeof(CUmemPoolProps)": d._POOL_PROPERTIES.size,
        "offsetof(CUmemPoolProps, location.id)": 12,
        "sizeof(CUlaunchConfig)": d.struct.calcsize(d._LAUNCH_CONFIG),
        "offsetof(CUlaunchConfig, hStream)": 32,
    }
    for name, types in d.PROTOTYPES.items():  # each parameter's size is a digit
        facts[f"sizes({name})"] = "".join(str(ctypes.sizeof(each)) for each in reversed(types))
    source = """
#include <cstddef>
template <class... T> constexpr long sizes(CUresult (*)(T...)) {
    long digits = 0, place = 1;
    ((digits += sizeof(T) * place, place *= 10), ...);
    return digits;
}
""" + "".join(f"static_assert({name} == {value});\n" for name, value in facts.items())
    command = [need("g++"), "-std=c++17", "-fsyntax-only", "-include", str(header), "-xc++", "-"]
    done = subprocess.run(command, input=source, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
