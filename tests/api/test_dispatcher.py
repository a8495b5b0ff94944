"""A repeated call skips the binder, and must still pass and refuse all that the binder does."""

import inspect
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from support.meanings import TENSORS, check_versions, pytorch
from support.tools import missing

import lanewise
from lanewise import KernelError
from lanewise.runtime import Binder, machine_code
from lanewise.runtime.binding import LAYOUTS_KEPT

SCALE = """
def scale(k: f32, x: f32[M, N], y: f32[M, N]):
    for i in range(M):
        for j in range(N):
            y[i, j] = k * x[i, j]
"""


@pytest.fixture
def bound(monkeypatch):
    """The calls that reached the binder."""
    calls, bind = [], Binder.bind
    monkeypatch.setattr(Binder, "bind", lambda *call: calls.append(None) or bind(*call))
    return calls


def echo(types):
    declared = ", ".join(f"a{at}: {dtype}" for at, dtype in enumerate(types))
    stores = "".join(f"    out[{at}] = f64(a{at})\n" for at in range(len(types)))
    return lanewise.compile(f"def echo({declared}, out: f64[{len(types)}]):\n{stores}").load()


def test_the_binder_sees_each_layout_once(bound):
    scale = lanewise.compile(SCALE).load()
    for k in (1.0, 2.0, 3.0):
        for shape, named in [((2, 3), {}), ((3, 2), {}), ((3, 2), {"N": 2})]:
            x, y = np.arange(6, dtype="f4").reshape(shape), np.zeros(shape, "f4")
            scale(k, x, y, **named)
            assert np.array_equal(y, k * x)
    assert len(bound) == 3


def test_one_checked_call_serves_all_sizes_and_tensors_too(bound):
    scale, torch = lanewise.compile(SCALE).load(), pytorch()
    for library in (np, torch):
        for rows in range(2, 30):
            x, y = (library.ones((rows, rows + 3), dtype=library.float32) for _ in range(2))
            scale(2.0, x, y)
            assert (y == 2).all()
    assert len(bound) == 2


SIZES = """
def sizes(x: f32[{}].strides({}), y: f32[{}], out: i64[3]):
    out[0], out[1], out[2] = A, B, S
"""


@pytest.mark.parametrize(
    "parts",
    [
        ("A, B", "S, 1", "A"),
        ("A + 1, 2 * B", "S, 1", "A + B"),
        ("A, A + B", "1, S", "A - B + 4"),
        ("A, B", "2 * S, S", "2 * A - 1"),
        ("8 - A, B", "S + B, 1", "B"),
    ],
    ids=" | ".join,
)
def test_machine_code_infers_and_refuses_as_the_binder_does(parts, bound, monkeypatch):
    def outcome(kernel, *arrays, **named):
        try:
            kernel(*arrays, out := np.zeros(3, "i8"), **named)
        except KernelError as error:
            return str(error)
        return out.tolist()

    result, random, repeated = lanewise.compile(SIZES.format(*parts)), np.random.default_rng(0), 0
    fast = result.load()
    monkeypatch.setattr(machine_code, "_can_compile", lambda: False)
    slow = result.load()
    for _ in range(80):
        shape, (step, pitch) = random.integers(8, size=2), random.integers(1, 9, size=2)
        strides = [(pitch + shape[1], 1), (1, pitch), (2 * step, step)][random.integers(3)]
        x = np.ndarray(shape, "f4", np.zeros(200, "f4"), 0, [4 * stride for stride in strides])
        named = {"A": int(shape[0])} if random.random() < 0.1 else {}
        for y in (np.zeros(length, "f4") for length in range(10)):
            expected = outcome(slow, x, y, **named)
            bound.clear()
            assert outcome(fast, x, y, **named) == expected
            repeated += not bound
    assert repeated


GATHER = "def gather(at: i64[1], x: f64[1], z: f64[1]):\n    z[0] = 2\n    z[0] += x[at[0]]\n"


@pytest.mark.parametrize(("make", "message"), TENSORS.values(), ids=TENSORS)
def test_a_plain_tensor_vouches_for_no_other(make, message):
    torch, gather, at = pytorch(), lanewise.compile(GATHER).load(), np.array([0])
    plain = torch.zeros(1, dtype=torch.float64)
    with torch.no_grad():
        for x in (plain, torch.zeros(2).double()[::2], torch.nn.Parameter(plain)):
            gather(at, x, np.zeros(1))
    with make() as x, pytest.raises(KernelError, match=f"x: it {message}"):
        gather(at, x, np.zeros(1))


def test_a_repeated_call_tells_autograd_of_its_write():
    gather = lanewise.compile(GATHER).load()
    for _ in range(2):
        check_versions(lambda z, fails=False: gather(np.array([9 * fails]), np.zeros(1), z), KernelError)


def test_an_array_that_changed_in_place_is_checked_again():
    scale = lanewise.compile(SCALE).load()
    x, y = np.ones((2, 3), "f4"), np.zeros((2, 3), "f4")
    scale(1.0, x, y)
    y.flags.writeable = False
    with pytest.raises(KernelError, match="read-only"):
        scale(2.0, x, y)
    y.flags.writeable = True
    y.resize((3, 2), refcheck=False)
    with pytest.raises(KernelError, match="shape"):
        scale(2.0, x, y)
    assert (y == 1).all()


def test_more_scalars_than_registers_arrive_in_order(bound):
    types = ["f32", "i8", "f64", "u8", "i16", "f32", "u32", "i64"] * 4
    kernel = echo(types)
    for shift in (0, 1):
        values = [
            at + shift + 0.5 if dtype[0] == "f" else 200 + at + shift if dtype[0] == "u" else -at - shift
            for at, dtype in enumerate(types)
        ]
        kernel(*values, out := np.zeros(len(types)))
        assert out.tolist() == values
    assert len(bound) == 1


@pytest.mark.parametrize("dtype", ["i8", "u8", "i16", "u16", "i32", "u32", "i64", "u64"])
def test_the_ends_of_an_integers_range_pass_and_their_neighbours_do_not(dtype):
    kernel, out = echo([dtype]), np.zeros(1)
    limits = np.iinfo(f"{dtype[0]}{int(dtype[1:]) // 8}")
    for value in (0, limits.min, limits.max, limits.dtype.type(1), limits.dtype.type(limits.max)):
        kernel(value, out)
        assert out[0] == float(value)
    for value in (limits.min - 1, limits.max + 1, 10**30):
        with pytest.raises(KernelError, match="does not fit"):
            kernel(value, out)


def test_a_scalar_whose_type_does_not_vouch_for_it_is_always_checked():
    kernel, out = echo(["f64"]), np.zeros(1)
    for good, bad in [(1, 10**400), (np.array(1.5, object), np.array("text", object))]:
        kernel(good, out)
        assert out[0] == good
        with pytest.raises(KernelError, match="does not fit"):
            kernel(bad, out)


def placed(dtype, offset):
    """Four elements, so many bytes after an aligned address."""
    return np.frombuffer(np.zeros(8, "i8"), dtype, 4, offset)


def test_an_array_that_was_marked_as_unaligned_vouches_for_no_other():
    scale, y = lanewise.compile(SCALE).load(), np.zeros((2, 2), "f4")
    marked = placed("f4", 0).reshape(2, 2)
    marked.flags.aligned = False
    scale(1.0, marked, y)
    with pytest.raises(KernelError, match="x is not aligned"):
        scale(1.0, placed("f4", 1).reshape(2, 2), y)


@pytest.mark.parametrize(("first", "then"), [("c8", "c8"), (np.dtype([("a", "i8")], align=True), [("a", "i8")])])
def test_a_bare_pointer_is_aligned_to_whole_elements_where_numpy_asks_for_less(first, then):
    source = "define void @kernel(ptr %any, ptr %out) {\n  store i32 1, ptr %out\n  ret void\n}\n"
    kernel, out = lanewise.compile(source, language="llvm").load(), np.zeros(1, "i4")
    kernel(placed(first, 0), out)
    with pytest.raises(KernelError, match="not aligned"):
        kernel(placed(then, 4), out)


def test_an_array_of_more_axes_than_a_key_holds_is_refused_by_the_binder():
    scale = lanewise.compile(SCALE).load()
    with pytest.raises(KernelError, match="x must have shape"):
        scale(1.0, *[np.ones((1,) * 64, "f4")] * 2)


def test_a_kernel_can_be_inspected_like_a_function():
    scale = lanewise.compile(SCALE).load()
    assert (scale.__name__, str(inspect.signature(scale))) == ("scale", "(*args, **named)")


def test_calls_keep_no_references_and_no_memory():
    scale = lanewise.compile(SCALE).load()
    k, x, y = 1.5, np.ones((2, 3), "f4"), np.zeros((2, 3), "f4")
    scale(k, x, y)
    references = [sys.getrefcount(value) for value in (k, x, y)]
    tracemalloc.start()
    try:
        for _ in range(5000):
            scale(k, x, y)
        repeated, _ = tracemalloc.get_traced_memory()
        for length in range(12 * LAYOUTS_KEPT):
            scale(k, np.ones((0, length), "f4"), np.ones((0, length), "f4"))
        varied, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert [sys.getrefcount(value) for value in (k, x, y)] == references
    assert repeated < 10_000
    assert varied < 2500 * LAYOUTS_KEPT


WITHOUT_A_JIT = """
import ctypes, sys
import numpy as np
import lanewise

PR_SET_MDWE = 65  # no memory may become executable, as under systemd's MemoryDenyWriteExecute
if ctypes.CDLL(None).prctl(PR_SET_MDWE, *map(ctypes.c_ulong, (1, 0, 0, 0))):
    sys.exit(77)
scale, (x, y) = lanewise.Result.read(sys.argv[1]).load(), np.ones((2, 2, 3), "f4")
for k in (2.0, 3.0):
    scale(k, x, y)
    assert (y == k).all()
"""


def test_a_kernel_runs_where_the_system_forbids_making_code(tmp_path):
    lanewise.compile(SCALE).save(tmp_path)
    status = subprocess.run([sys.executable, "-c", WITHOUT_A_JIT, tmp_path], timeout=60, check=False).returncode
    if status == 77:
        missing("Linux 6.3")
    assert status == 0
