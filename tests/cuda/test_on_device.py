"""The tests that need a real GPU. docs/cuda.md says how to run them from prebuilt artifacts."""

import ctypes
import os
import subprocess
from dataclasses import replace

import numpy as np
import pytest
from lanewise_cuda.loader import load
from support.agree import assert_agreement, parsed, trials_of
from support.corpus import CORPUS, corpus_arguments
from support.gpu_cases import PATHS
from support.on_device import TARGET, built, mirrored
from support.products import DTYPES, PRODUCTS
from support.random_kernels import numbered_case
from support.tools import need

from lanewise import KernelError
from lanewise.status import Status
from lanewise.verify import Promise, verify

FIRST = int(os.environ.get("LANEWISE_TEST_SEED", 0))
RANDOM = range(FIRST, FIRST + int(os.environ.get("LANEWISE_TEST_EXAMPLES", 20)))

SAXPY = """
def saxpy(a: f32, x: f32[N], y: f32[N]):
    for i in range(N):
        y[i] = a * x[i] + y[i]
"""
GATHERED_SUM = """
def gathered(at: i32[N], x: f32[M], out: f32[1]):
    total = 0.0
    for i in range(N):
        total += x[at[i]]
    out[0] = total
"""


def agrees(source, trials, math="default", refused=False):
    kernel = mirrored(built(source, {"math": math}))
    try:
        assert_agreement(list(verify(parsed(source), kernel, trials, Promise.of(TARGET, math))), refused)
    except AssertionError as error:
        error.add_note(source)
        raise


@pytest.mark.parametrize("name", PATHS)
def test_paths(name):
    agrees(PATHS[name].source, PATHS[name].trials())


@pytest.mark.parametrize("name", CORPUS)
def test_corpus(name):
    agrees(CORPUS[name], trials_of(CORPUS[name], **corpus_arguments(name)))


@pytest.mark.parametrize("number", RANDOM)
def test_random_kernels(number):
    case = numbered_case(number)
    agrees(case.source, case.trials, case.math, refused=None)


@pytest.mark.parametrize("name", PRODUCTS)
def test_products(name):
    """Each tile at each width, and a split depth."""
    product = PRODUCTS[name]
    kernel = mirrored(built(product.source, {"math": product.math}))
    for sizes in ((80, 400, 48), (37, 45, 29), (1424, 112, 1552), (1501, 77, 1403), (32, 1552, 16), (17, 1100, 19)):
        product.check(kernel, *sizes)


@pytest.mark.parametrize("name", ["f16_turned", "f32"])
def test_a_deep_product_does_not_drift_and_repeats(name):
    """The emulator cannot show this: tensor cores truncate in a way that the PTX ISA leaves open."""
    kernel = load(built(replace(PRODUCTS[name], layout="nn").source))
    import cupy

    dtype, terms = DTYPES[PRODUCTS[name].left], 40_000
    for side in (1536, 64):
        a, b = (cupy.random.uniform(0.5, 1, shape).astype(dtype) for shape in ((side, terms), (terms, side)))
        first, second = cupy.zeros((2, side, side), "f4")
        kernel(a, b, first)
        kernel(a, b, second)
        assert (first == second).all()
        assert float(abs(first / (a.astype("f8") @ b.astype("f8")) - 1).max()) < 1e-5


def test_a_long_sum_is_accurate_and_repeats():
    kernel = load(built(GATHERED_SUM))
    import cupy

    at, out = cupy.zeros(10**8, "i4"), cupy.zeros(1, "f4")
    kernel(at, cupy.full(1, 0.1, "f4"), out)
    assert float(out[0]) == pytest.approx(1e8 * float(np.float32(0.1)), rel=1e-6)
    at, x, results = cupy.arange(10**7, dtype="i4"), cupy.random.standard_normal(10**7, "f4"), set()
    for _ in range(10):
        kernel(at, x, out)
        results.add(float(out[0]))
    assert len(results) == 1


def test_indices_past_32_bits():
    kernel = load(built("def k(x: u8[N]):\n    for i in range(N):\n        x[i] += u8(i >> 32) + 1\n"))
    import cupy

    x = cupy.zeros(2**32 + 1001, "u1")
    kernel(x)
    assert (x[: 2**32] == 1).all()
    assert (x[2**32 :] == 2).all()


def test_a_bad_index_is_a_status_and_the_next_call_works():
    kernel = load(built(GATHERED_SUM))
    import cupy

    at, x, out = cupy.arange(5000, dtype="i4"), cupy.ones(5000, "f4"), cupy.zeros(1, "f4")
    with pytest.raises(KernelError) as caught:
        kernel(at, x[:4999], out)
    assert (caught.value.status, float(out[0])) == (Status.BAD_INDEX, 0)
    kernel(at, x, out)
    assert float(out[0]) == 5000


def test_pytorch_tensors_on_the_current_stream_and_in_a_graph():
    kernel = load(built(SAXPY))
    torch = pytest.importorskip("torch")
    y = torch.zeros(1 << 20, device="cuda")
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(100_000_000)  # on any other stream, the kernel would run before x is filled
        x = torch.full_like(y, 3)
        kernel(2.0, x, y)
        assert (y == 6).all()
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        kernel(2.0, x, y)
    graph.replay()
    graph.replay()
    assert (y == 18).all()


def test_a_named_stream_waits_for_the_arrays():
    result = built(SAXPY)
    import cupy

    stream = cupy.cuda.Stream(non_blocking=True)
    x, y = cupy.ones(1 << 27, "f4") * 3, cupy.zeros(1 << 27, "f4")
    load(result, stream=stream)(2.0, x, y)
    stream.synchronize()
    assert (y == 6).all()


def test_host_arrays_are_refused():
    with pytest.raises(KernelError, match="x: it is not on a CUDA device"):
        load(built(SAXPY))(2.0, np.ones(4, "f4"), np.ones(4, "f4"))


def test_ptx_alone_is_enough():
    x, y = np.arange(70, dtype="f4"), np.ones(70, "f4")
    mirrored(built(SAXPY, emit=("ptx", "launch")))(2.0, x, y)
    np.testing.assert_array_equal(y, 2 * x + 1)


def test_the_host_function_built_by_nvcc(tmp_path):
    result = built(GATHERED_SUM, emit=("cuda",))
    import cupy

    (tmp_path / "k.cu").write_bytes(result.artifact("cuda"))
    command = [need("nvcc"), f"-arch={TARGET.partition(':')[2]}", "-shared", "-Xcompiler=-fPIC", "k.cu", "-o", "k.so"]
    subprocess.run(command, cwd=tmp_path, check=True)
    library, stream = ctypes.CDLL(str(tmp_path / "k.so")), cupy.cuda.Stream()
    at, x, out, status = cupy.arange(10**6, dtype="i4"), cupy.ones(10**6, "f4"), cupy.zeros(1, "f4"), cupy.ones(1, "i4")

    def pointer(array):
        return ctypes.c_void_p(array.data.ptr)

    def call(elements):
        arguments = (pointer(at), pointer(x), pointer(out), ctypes.c_int64(at.size), ctypes.c_int64(elements))
        workspace = cupy.empty(max(library.gathered_workspace_bytes(*arguments), 0), "u1")
        returned = library.gathered(*arguments, ctypes.c_void_p(stream.ptr), pointer(workspace), pointer(status))
        stream.synchronize()
        return returned, int(status[0]), float(out[0])

    assert call(10**6) == (0, 0, 10**6)
    assert call(10) == (0, Status.BAD_INDEX, 10**6)
    assert call(-1)[0] == Status.BAD_SIZE
