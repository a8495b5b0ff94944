"""The loader on a real GPU: graphs, streams, devices and refusals. test_loader.py has a mock's."""

import gc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from lanewise_cuda.loader import load
from support.meanings import Wrapper
from support.on_device import TARGET, built

from lanewise import KernelError
from lanewise.errors import RequestError
from lanewise.status import Status

SAXPY = """
def saxpy(a: f32, x: f32[N], y: f32[N]):
    for i in range(N):
        y[i] = a * x[i] + y[i]
"""
SUM = """
def total(x: f32[N], out: f32[1]):
    s = 0.0
    for i in range(N):
        s += x[i]
    out[0] = s
"""
GATHER = """
def gather(at: i32[N], x: f32[M], out: f32[N]):
    for i in range(N):
        out[i] = x[at[i]]
"""
SCALARS = """
def scalars(flag: bool, wide: f64, small: i8, big: u64, a: f32, half: u16, out: f64[6]):
    out[0] = f64(flag)
    out[1] = wide
    out[2] = f64(small)
    out[3] = f64(big)
    out[4] = f64(a)
    out[5] = f64(half)
"""
SCRATCH = """
def scratch(x: f32[N], M: i64):
    copy = zeros(f32, M)
    for i in range(M):
        copy[i] = x[0]
    for i in range(N):
        x[i] = copy[M - 1]
"""
COUNT = 1 << 20  # a sum of so many takes a workspace, and is exact for small whole numbers


def delay(stream):
    """Keeps a stream busy, so that what is not ordered after it runs first."""
    torch = pytest.importorskip("torch")
    with torch.cuda.stream(torch.cuda.ExternalStream(stream) if stream else torch.cuda.default_stream()):
        torch.cuda._sleep(100_000_000)


def test_scalars_of_every_size_reach_the_kernel():
    kernel = load(built(SCALARS))
    import cupy

    out = cupy.zeros(6)
    for values in ([True, 0.1, -128, 2**63, 0.5, 65535], [False, -2.0, 127, 1, -8.0, 2]):
        kernel(*values, out)
        assert out.tolist() == values


def test_a_cupy_graph_owns_its_workspace_and_outlives_the_kernel():
    kernel = load(built(SUM))
    import cupy

    with cupy.cuda.Stream(non_blocking=True) as stream:
        x, out = cupy.ones(COUNT, "f4"), cupy.zeros(1, "f4")
        stream.begin_capture()
        kernel(x, out)
        graph = stream.end_capture()
        assert float(out[0]) == 0
        del kernel
        gc.collect()
        # These would get the workspace's memory if it had gone back to a pool.
        others = [cupy.full(size, 7, "u1") for size in (256, 512, 1024, 4096, 8192) * 20]
        for value in (1, 2, 3):
            x.fill(value)
            graph.launch(stream)
            assert float(out[0]) == value * COUNT
        assert all((each == 7).all() for each in others)


def test_pytorch_graphs_replay_beside_each_other_and_beside_calls():
    kernel = load(built(SUM))
    torch = pytest.importorskip("torch")
    inputs = [torch.full((COUNT,), value, dtype=torch.float32, device="cuda") for value in (1, 2, 3)]
    outputs, graphs = torch.zeros(3, 2, 1, device="cuda"), [torch.cuda.CUDAGraph() for _ in range(2)]
    for graph, x, (once, total) in zip(graphs, inputs, outputs, strict=False):
        with torch.cuda.graph(graph):
            kernel(x * 1, once)
            total += once
    assert not outputs.any()
    torch.cuda.empty_cache()
    streams = [torch.cuda.Stream() for _ in graphs]
    for _ in range(64):
        for graph, stream in zip(graphs, streams, strict=True):
            with torch.cuda.stream(stream):
                graph.replay()
        kernel(inputs[2], outputs[2, 0])
        outputs[2, 1] += outputs[2, 0]
    torch.cuda.synchronize()
    assert outputs[:, 1, 0].tolist() == [64 * COUNT * value for value in (1, 2, 3)]


@pytest.mark.parametrize("named", [False, True])
def test_a_pytorch_graph_captures_a_call_that_would_run_on_another_stream(named):
    result, torch = built(SUM), pytest.importorskip("torch")
    import cupy

    kernel = load(result, stream=torch.cuda.Stream() if named else None)
    x, out = cupy.ones(COUNT, "f4"), torch.zeros(1, device="cuda")
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        kernel(x, out)
        doubled = out * 2
    assert out.item() == 0
    graph.replay()
    assert doubled.item() == 2 * COUNT


def test_a_kernel_with_a_status_refuses_capture_and_leaves_it_intact():
    kernel, torch = load(built(GATHER)), pytest.importorskip("torch")
    at, x, out = torch.zeros(8, dtype=torch.int32, device="cuda"), *torch.ones(2, 8, device="cuda")
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        with pytest.raises(KernelError, match="a CUDA graph cannot capture this kernel"):
            kernel(at, x, out)
        out += 1
    graph.replay()
    assert out.tolist() == [2] * 8


def test_a_named_stream_runs_between_the_arrays_earlier_and_later_work():
    result = built(SAXPY)
    import cupy

    named = cupy.cuda.Stream(non_blocking=True)
    kernel = load(result, stream=named)
    with cupy.cuda.Stream(non_blocking=True) as own:
        x, y = cupy.zeros(COUNT, "f4"), cupy.zeros(COUNT, "f4")
        for slow in (own, own, named):  # the first round loads the kernels, which may wait for the whole device
            y.fill(0)
            delay(slow.ptr)
            x.fill(3)
            kernel(2.0, x, y)
            x.fill(0)
            assert (y == 6).all()


def test_an_output_of_another_library_is_ready_on_its_own_stream():
    kernel, torch = load(built(SAXPY)), pytest.importorskip("torch")
    import cupy

    with torch.cuda.stream(stream := torch.cuda.Stream()), cupy.cuda.Stream(non_blocking=True):
        x, y = torch.ones(COUNT, device="cuda"), cupy.zeros(COUNT, "f4")
        for calls in (1, 2, 3):
            delay(stream.cuda_stream)
            kernel(1.0, x, y)
            assert (y == calls).all()


class Wrapped(Wrapper):
    """An array of a library that the loader does not know."""

    def __dlpack_device__(self):
        return self._array.__dlpack_device__()


def test_an_unknown_library_s_arrays_are_ordered():
    result, torch = built(SAXPY), pytest.importorskip("torch")
    kernel = load(result, stream=(named := torch.cuda.Stream()))
    with torch.cuda.stream(own := torch.cuda.Stream()):
        x, y = torch.zeros(2, COUNT, device="cuda")
        for value, slow in enumerate((own, own, named)):
            y.zero_()
            delay(slow.cuda_stream)
            x.fill_(value)
            kernel(1.0, Wrapped(x), Wrapped(y))
            assert (y == value).all()


def test_threads_share_a_kernel():
    kernel = load(built(SUM))
    import cupy

    def sums(value):
        with cupy.cuda.Stream(non_blocking=True):
            x, out = cupy.full(COUNT, value, "f4"), cupy.zeros((200, 1), "f4")
            for row in out:
                kernel(x, row)
            return set(out.ravel().tolist())

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(sums, range(4))) == [{value * COUNT} for value in range(4)]


def test_tensors_on_a_device_that_is_not_current():
    kernel, torch = load(built(SUM)), pytest.importorskip("torch")
    if torch.cuda.device_count() < 2:
        pytest.skip("needs two CUDA devices")
    out = torch.zeros(1, device="cuda:1")
    kernel(torch.ones(COUNT, device="cuda:1"), out)
    assert (out.item(), torch.cuda.current_device()) == (COUNT, 0)


def test_a_workspace_that_is_too_large_is_a_status_and_the_next_call_works():
    kernel = load(built(SCRATCH))
    import cupy

    x = cupy.arange(1, 9, dtype="f4")
    with pytest.raises(KernelError) as caught:
        kernel(x, 1 << 42)
    assert caught.value.status is Status.OUT_OF_MEMORY
    kernel(x, 1000)
    assert x.tolist() == [1] * 8


def test_code_for_another_architecture_names_the_target():
    other = built(SAXPY, target="cuda:sm_80" if TARGET.startswith("cuda:sm_12") else "cuda:sm_120")
    import cupy

    x, y = cupy.ones((2, 8), "f4")
    with pytest.raises(RequestError, match=f"compile for cuda:sm_{cupy.cuda.Device().compute_capability}$"):
        load(other)(1.0, x, y)
    assert float((x + y).sum()) == 16


def test_the_driver_compiles_the_ptx_of_an_earlier_architecture():
    kernel = load(built(SAXPY, emit=("cubin", "ptx", "launch"), target="cuda:sm_75"))
    import cupy

    x, y = cupy.ones((2, 8), "f4")
    kernel(2.0, x, y)
    np.testing.assert_array_equal(y.get(), 3)
