import ctypes
import os
import subprocess
import tempfile

import ml_dtypes
import numpy as np
import pytest
from support.tools import need

import lanewise
from lanewise import KernelError, Status
from lanewise.abi import C_TYPES, Parameter
from lanewise.runtime import Binder, host_callable, open_library


def buffer(name, shape, strides=(1,), dtype="f32", role="in"):
    return Parameter(name, "buffer", dtype, role, shape, strides, 4)


def sizes(*names):
    return [Parameter(name, "size", "i64") for name in names]


def zeros(*shape):
    return np.zeros(shape, np.float32)


class Foreign:
    """An array of another library: it offers only DLPack."""

    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **keywords):
        return self.array.__dlpack__(**keywords)


class Legacy(Foreign):
    def __dlpack__(self, stream=None):
        return self.array.__dlpack__()


PITCHED = [buffer("x", ("R", "C"), ("LD", 1)), *sizes("R", "C", "LD")]
SCALARS = {"bool": True, "i8": -128, "u16": 65535, "i32": -7, "i64": -(2**53), "u64": 2**63, "f32": 0.5, "f64": 0.1}


@pytest.mark.parametrize(
    ("signature", "arrays", "expected"),
    [
        ([buffer("x", ("2 * N + 3",)), *sizes("N")], [zeros(11)], [4]),
        ([buffer("x", ("N + M",)), buffer("y", ("N - M",)), *sizes("N", "M")], [zeros(9), zeros(1)], [5, 4]),
        ([buffer("x", ("A", "B", "C"), ("B * C", "C", 1)), *sizes("A", "B", "C")], [zeros(2, 3, 4)], [2, 3, 4]),
        ([buffer("x", ("R", "C"), ("S * C", 1)), *sizes("R", "C", "S")], [zeros(6, 4)[::3]], [2, 4, 3]),
        (PITCHED, [zeros(3, 8)[:, :5]], [3, 5, 8]),
        (PITCHED, [np.broadcast_to(zeros(5), (3, 5))], [3, 5, 0]),
        (PITCHED, [zeros(5)[None]], [1, 5, 5]),
        (PITCHED, [zeros(4, 6)[:, ::-2][:, :1]], [4, 1, 6]),
        (PITCHED, [zeros(0, 5)], [0, 5, 5]),
        (PITCHED, [Foreign(zeros(3, 8)[:, :5])], [3, 5, 8]),
        (PITCHED, [Legacy(zeros(3, 8)[:, :5])], [3, 5, 8]),
        (
            [buffer("x", (7,), dtype="bf16"), Parameter("N", "size", "i64", bound=7)],
            [np.zeros(7, ml_dtypes.bfloat16)],
            [7],
        ),
    ],
)
def test_sizes_are_inferred(signature, arrays, expected):
    assert Binder(signature).bind(arrays, {}).values[len(arrays) :] == expected


@pytest.mark.parametrize(
    ("signature", "array", "message"),
    [
        ([buffer("x", ("2 * N",)), *sizes("N")], zeros(5), r"shape \[2 \* N\]"),
        ([buffer("x", ("N + 2",)), *sizes("N")], zeros(1), "N must be from 0"),
        ([buffer("x", ("N + M",)), *sizes("N", "M")], zeros(1), "do not tell N, M"),
        ([buffer("x", ("__import__('os')",))], zeros(1), "not an expression"),
        (PITCHED, zeros(3, 4)[::-1], "LD must be from 0"),
        (PITCHED, zeros(3, 4).T, "strides"),
        (PITCHED, np.ndarray((2, 2), np.float32, bytes(32), strides=(10, 4)), "2.5"),
    ],
)
def test_a_layout_that_cannot_be_is_refused(signature, array, message):
    with pytest.raises(Exception, match=message):
        Binder(signature).bind([array], {})


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    declared = ", ".join(f"{C_TYPES[dtype]} {dtype}_" for dtype in SCALARS)
    stores = "".join(f"out[{at}] = {dtype}_;" for at, dtype in enumerate(SCALARS))
    source = f"""#include <stdbool.h>
        #include <stdint.h>
        int32_t add(int8_t k, const float *x, float *y, int64_t n) {{
            for (int64_t i = 0; i < n; i++) y[i] = x[i] + k;
            return k == 3 ? 3 : 0;
        }}
        int32_t echo({declared}, double *out) {{ {stores} return 0; }}"""
    path = tmp_path_factory.mktemp("runtime") / "library.so"
    subprocess.run([need("gcc"), "-shared", "-fPIC", "-xc", "-", "-o", path], input=source.encode(), check=True)
    return open_library(path.read_bytes())


@pytest.fixture
def add(library):
    """It has seen a good call, so a bad one meets the fast path first."""
    signature = [Parameter("k", "scalar", "i8"), buffer("x", ("N",)), buffer("y", ("N",), role="out"), *sizes("N")]
    function = host_callable(library, "add", signature)
    function(1, zeros(4), zeros(4))
    function(1, zeros(4), zeros(4), N=4)
    return function


@pytest.mark.parametrize("wrap", [lambda array: array, Foreign, Legacy, lambda array: array.view(np.recarray)])
def test_arrays_are_used_where_they_lie(add, wrap):
    for start in (0, 4):
        x, y = np.arange(8, dtype=np.float32), zeros(8)
        add(1, wrap(x[start : start + 4]), wrap(y[start : start + 4]))
        assert y.tolist() == [x[at] + 1 if start <= at < start + 4 else 0 for at in range(8)]
    add(np.int64(2), y=wrap(y), x=wrap(x), N=np.int32(8))
    assert y.tolist() == (x + 2).tolist()


def test_scalars_of_every_width_arrive_on_both_paths(library):
    signature = [
        *(Parameter(dtype, "scalar", dtype) for dtype in SCALARS),
        buffer("out", (8,), dtype="f64", role="out"),
    ]
    echo = host_callable(library, "echo", signature)
    for values in (SCALARS.values(), SCALARS.values(), [np.array(value)[()] for value in SCALARS.values()]):
        echo(*values, out := np.zeros(8))
        assert out.tolist() == list(SCALARS.values())
    for wrong in ("1", 1j, None, 10**400, zeros(2)):
        with pytest.raises(KernelError, match="f64"):
            echo(*list(SCALARS.values())[:-1], wrong, out)


@pytest.mark.parametrize(
    ("arguments", "named", "message"),
    [
        ((1, np.zeros(4), zeros(4)), {}, "x must hold f32, not f64"),
        ((1, np.zeros(4, np.int32), zeros(4)), {}, "not i32"),
        ((1, np.zeros(4, ">f4"), zeros(4)), {}, "not >f4"),
        ((1, Foreign(np.zeros(4, np.uint8)), zeros(4)), {}, "not u8"),
        ((1, [0.0] * 4, zeros(4)), {}, "x: it must be a NumPy array"),
        ((1, zeros(4), zeros(3)), {}, r"y must have shape \[N\], where N = 4, but has \[3\]"),
        ((1, zeros(2, 2), zeros(4)), {}, "x must have shape"),
        ((1, zeros(8)[::2], zeros(4)), {}, "strides"),
        ((1, zeros(4), np.frombuffer(bytes(16), np.float32)), {}, "read-only"),
        ((1, zeros(4), Foreign(np.frombuffer(bytes(16), np.float32))), {}, "read-only"),
        ((1, np.frombuffer(bytearray(17), np.float32, 4, 1), zeros(4)), {}, "not aligned"),
        ((128, zeros(4), zeros(4)), {}, "does not fit i8"),
        ((1.0, zeros(4), zeros(4)), {}, "must be an integer"),
        ((1, zeros(4), zeros(4)), {"N": 5}, "shape"),
        ((1, zeros(4), zeros(4)), {"N": -1}, "from 0"),
        ((1, zeros(4), zeros(4)), {"N": 4.0}, "must be an integer"),
        ((1, zeros(4), zeros(4)), {"M": 4}, "has no M"),
        ((1, zeros(4), zeros(4)), {"x": zeros(4)}, "twice"),
        ((1, zeros(4)), {}, "lacks y"),
        ((1, zeros(4), zeros(4), 4), {}, "takes 3"),
    ],
)
def test_a_wrong_argument_is_named(add, arguments, named, message):
    with pytest.raises(KernelError, match=message):
        add(*arguments, **named)


@pytest.mark.parametrize("length", [4, 5])
def test_a_status_is_raised(add, length):
    with pytest.raises(KernelError) as caught:
        add(3, zeros(length), zeros(length))
    assert caught.value.status is Status.ASSERTION_FAILED


@pytest.fixture
def noexec(monkeypatch):
    """Mounting such a folder takes root, so this fails as the system's loader does."""
    load = ctypes.CDLL

    def refusing(path, *mode):
        if str(path).startswith(tempfile.gettempdir()):
            raise OSError(f"{path}: failed to map segment from shared object")
        return load(path, *mode)

    monkeypatch.setattr(ctypes, "CDLL", refusing)


def storing(value):
    return lanewise.compile(f"def store(x: f32[1]):\n    x[0] = {value}\n")


def test_each_kernel_loads_as_itself_when_the_temporary_folder_is_noexec(noexec):
    results = [storing(7100 + at) for at in range(4)]
    descriptors = len(os.listdir("/proc/self/fd"))
    for at, kernel in enumerate([result.load() for result in results]):
        kernel(x := zeros(1))
        assert x[0] == 7100 + at
    assert len(os.listdir("/proc/self/fd")) <= descriptors


def test_a_noexec_folder_is_named_when_there_is_no_other_way(noexec, monkeypatch):
    monkeypatch.delattr(os, "memfd_create")
    with pytest.raises(KernelError, match="noexec, set TMPDIR"):
        storing(7200).load()
