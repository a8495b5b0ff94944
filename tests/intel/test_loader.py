"""The loader's host code, on PoCL's CPU device.

PoCL takes neither a zebin nor Intel's sub-groups, so it builds the source of kernels whose lanes work alone.
"""

import json
from dataclasses import replace

import numpy as np
import pytest
from lanewise_intel import identity
from lanewise_intel.loader import IntelKernel
from support.tools import missing

import lanewise
from lanewise.errors import RequestError
from lanewise.gpu.launcher import Launcher
from lanewise.plugin import Artifact

LONE_LANES = """
#define get_sub_group_id() (get_local_id(0) / 16)
#define get_sub_group_local_id() (get_local_id(0) % 16)
#define work_group_any(word) (word)
"""
GATHER = """
def k(scale: f32, at: i32[N].strides(2), x: f32[M].strides(2), y: f32[N].strides(2)):
    for i in range(N):
        y[i] = scale * x[at[i]]
"""
IN_PLACE = "def k(x: f32[N].strides(2), y: f32[N].strides(2)):\n    for i in range(N):\n        y[i] = x[i] + 1\n"
SERIAL = """
def k(x: i32[N].strides(2), y: i32[N].strides(2)):
    last = x[0]
    for i in range(N):
        y[i] = x[i] - last
"""


@pytest.fixture(scope="module")
def queue(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("POCL_CACHE_DIR", str(tmp_path_factory.mktemp("pocl")))
        patch.setenv("PYOPENCL_NO_CACHE", "1")
        import pyopencl

        try:
            platforms = [each for each in pyopencl.get_platforms() if "Portable" in each.name]
        except pyopencl.Error:
            platforms = []
        yield pyopencl.CommandQueue(pyopencl.Context((platforms or missing("PoCL"))[0].get_devices()[:1]))


def loaded(source, queue):
    import pyopencl

    result = lanewise.compile(source, target="intel:pvc", emit=["opencl", "launch"])
    program = pyopencl.Program(queue.context, LONE_LANES + result.artifact("opencl").decode()).build("-w")
    return IntelKernel(Launcher(result.artifact("launch")), program, queue)


def spaced(values, dtype):
    room = np.full(2 * len(values), -1, dtype)
    room[::2] = values
    return room[::2]


@pytest.mark.usefixtures("no_ocloc")
def test_host_arrays_go_there_and_back_and_a_bad_index_is_reported(queue):
    kernel, x, y = loaded(GATHER, queue), spaced(range(7), "f4"), spaced([0] * 300, "f4")
    kernel(2, spaced(np.arange(300) % 7, "i4"), x, y)
    np.testing.assert_array_equal(y, np.arange(300) % 7 * 2)
    assert set(y.base[1::2]) == {-1}
    kernel(2, spaced([], "i4"), x, y[:0])
    with pytest.raises(lanewise.KernelError) as caught:
        kernel(2, spaced([7], "i4"), x, y[:1])
    assert caught.value.status.name == "BAD_INDEX"


@pytest.mark.usefixtures("no_ocloc")
def test_what_changes_between_the_elements_during_a_call_is_kept(queue, monkeypatch):
    kernel, y = loaded(IN_PLACE, queue), spaced([0] * 50, "f4")
    plan = kernel.launcher.call

    def meanwhile(arguments):
        y.base[1::2] = 7
        return plan(arguments)

    monkeypatch.setattr(kernel.launcher, "call", meanwhile)
    kernel(spaced(range(50), "f4"), y)
    np.testing.assert_array_equal(y, np.arange(50) + 1)
    assert set(y.base[1::2]) == {7}


@pytest.mark.usefixtures("no_ocloc")
def test_arrays_that_overlap_on_the_host_overlap_on_the_device(queue):
    kernel, x = loaded(IN_PLACE, queue), spaced(range(50), "f4")
    kernel(x, x)
    with pytest.raises(lanewise.KernelError) as caught:
        kernel(x[:-1], x[1:])
    assert caught.value.status.name == "OVERLAP"
    np.testing.assert_array_equal(x, np.arange(50) + 1)


@pytest.mark.usefixtures("no_ocloc")
def test_device_arrays_are_used_where_they_lie_and_launches_share_a_workspace(queue):
    import pyopencl.array
    import pyopencl.tools

    kernel, values = loaded(SERIAL, queue), np.arange(5, 205, dtype="i4")
    allocator = pyopencl.tools.SVMAllocator(queue.context, queue=queue)
    x, y = (pyopencl.array.to_device(queue, values, allocator) for _ in range(2))
    kernel(x[2::2], y[2::2])
    np.testing.assert_array_equal(y.get()[2::2], values[2::2] - 7)
    with pytest.raises(lanewise.KernelError, match="SVMAllocator"):
        kernel(x[::2], pyopencl.array.to_device(queue, values)[::2])


@pytest.mark.usefixtures("with_ocloc")
def test_a_device_that_is_no_intel_gpu_is_refused(queue):
    with pytest.raises(RequestError, match="is no Intel GPU"):
        lanewise.compile(IN_PLACE, target="intel:pvc").load(queue=queue)


def test_a_query_reaches_the_driver(queue):
    import pyopencl

    assert identity.query(queue.device, pyopencl.device_info.VENDOR_ID) == queue.device.vendor_id
    assert identity.query(queue.device, 0x4250) is None


@pytest.mark.usefixtures("no_ocloc")
def test_a_binary_loads_with_the_build_options_and_runs(queue, monkeypatch):
    """PoCL's own binary stands for the zebin."""
    import pyopencl

    result = lanewise.compile(IN_PLACE, target="intel:pvc")
    program = pyopencl.Program(queue.context, LONE_LANES + result.artifact("opencl").decode()).build("-w")
    description = json.loads(result.artifact("launch"))
    description["build_options"] = [each for each in description["build_options"] if "-cl-intel" not in each]
    contents = {"zebin": program.binaries[0], "launch": json.dumps(description).encode()}
    result = replace(result, artifacts=tuple(Artifact(kind, kind, content) for kind, content in contents.items()))
    monkeypatch.setattr(identity, "is_intel_gpu", lambda _: True)
    monkeypatch.setattr(identity, "query", lambda *_: 0x030F0007)
    x = spaced(range(50), "f4")
    result.load(queue=queue)(x, x)
    np.testing.assert_array_equal(x, np.arange(50) + 1)
