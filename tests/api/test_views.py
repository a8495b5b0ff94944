"""Reversed views, and with `copy=True` any layout, go through copies that the caller cannot tell from the arrays."""

# ruff: noqa: F821
import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided
from support.meanings import pytorch

import lanewise
from lanewise import KernelError, Status

LAYOUTS = ["", ".strides(1, R)", ".strides({0}, 1)", ".strides({0}, {1})"]
SHIFT = """
def shift(x: f64[N]{0}, y: f64[N]{1}):
    for i in range(1, N):
        y[i] = x[i - 1]
"""


def updating(x="", y="", **options):
    """It leaves the first column alone."""
    source = f"""
def update(x: f64[R, C]{x.format("A", "B")}, y: f64[R, C]{y.format("S", "T")}):
    for i in range(R):
        for j in range(1, C):
            y[i, j] = 2 * x[i, j] + y[i, j] + j
"""
    return lanewise.compile(source).load(**options)


def update(x, y):
    y[:, 1:] += 2 * x[:, 1:] + np.arange(1, y.shape[1])


def random_view(random, shape):
    """What makes one view of that shape, of any 12 x 12 array."""
    steps, turned = random.choice([1, 1, -1, 2, -2], 2), random.random() < 0.5
    rows, columns = (slice(at := random.integers(3), at + extent) for extent in shape)
    return lambda base: (base.T if turned else base)[:: steps[0], :: steps[1]][rows, columns]


def refused(status, kernel, *arrays):
    before = [array.copy() for array in arrays]
    with pytest.raises(KernelError) as caught:
        kernel(*arrays)
    return caught.value.status == status and all(map(np.array_equal, arrays, before))


@pytest.mark.parametrize("x_layout", LAYOUTS)
@pytest.mark.parametrize("y_layout", LAYOUTS)
def test_any_views_are_taken_and_nothing_beside_them_changes(x_layout, y_layout):
    kernel, random = updating(x_layout, y_layout, copy=True), np.random.default_rng(0)
    for _ in range(60):
        shape = random.integers(5, size=2)
        of_x, of_y = random_view(random, shape), random_view(random, shape)
        found = random.integers(100, size=(2, 12, 12)).astype("f8")
        expected = found.copy()
        kernel(of_x(found[0]), of_y(found[1]))
        update(of_x(expected[0]), of_y(expected[1]))
        assert np.array_equal(found, expected)


@pytest.mark.parametrize("layout", ["", LAYOUTS[-1]])
def test_views_of_one_array_run_as_in_order_or_are_refused(layout):
    kernel, random, outcomes = updating(layout, copy=True), np.random.default_rng(1), set()
    for _ in range(400):
        shape = random.integers(2, 5, size=2)
        of_x = random_view(random, shape)
        of_y = of_x if random.random() < 0.2 else random_view(random, shape)
        found = random.integers(100, size=(12, 12)).astype("f8")
        expected, x, y = found.copy(), of_x(found), of_y(found)
        is_same = (x.ctypes.data, x.strides) == (y.ctypes.data, y.strides)
        if np.shares_memory(x, y) and not is_same:
            assert refused(Status.OVERLAP, kernel, x, y)
            outcomes.add("refused")
        else:
            kernel(x, y)
            update(of_x(expected), of_y(expected))
            outcomes.add("in place" if is_same else "apart")
        assert np.array_equal(found, expected)
    assert len(outcomes) == 3


def test_without_copy_only_the_sign_of_a_stride_may_differ():
    x, y = np.arange(12.0).reshape(3, 4), np.zeros((3, 4))
    update(x[::-1, ::-1], (expected := y.copy())[::-1])
    updating(LAYOUTS[3], LAYOUTS[2])(x[::-1, ::-1], y[::-1])
    assert np.array_equal(y, expected)
    for wrong in (x[::-1], np.asfortranarray(x)):
        with pytest.raises(KernelError, match=r"x must have element strides .* copy=True"):
            updating()(wrong, y)


def test_a_stride_name_that_two_arrays_share_holds_for_the_copy():
    kernel, y = lanewise.compile(SHIFT.format(".strides(S)", ".strides(S)")).load(), np.zeros(8)
    kernel(np.arange(4.0)[::-1], y[::2])
    assert y.tolist() == [0, 0, 3, 0, 2, 0, 1, 0]


def test_a_copy_hides_no_dependence_and_no_output_that_overlaps_itself():
    kernel, x = lanewise.compile(SHIFT.format("", "")).load(copy=True), np.arange(8.0)
    assert refused(Status.OVERLAP, kernel, x[::-1], x[::-1])
    assert refused(Status.OVERLAP, kernel, x[::-1], x)
    assert refused(Status.OVERLAP, kernel, np.ones(8), as_strided(x, (8,), (0,)))


def test_one_input_can_be_copied_in_two_orders():
    source = "def f(a: f64[2, 2], b: f64[2, 2].strides(1, 2), y: f64[1]):\n    y[0] = a[0, 1] * b[1, 0]\n"
    view, y = np.arange(16.0).reshape(4, 4)[::2, ::2], np.zeros(1)
    lanewise.compile(source).load(copy=True)(view, view, y)
    assert y[0] == 2 * 8


def test_copying_mends_only_the_layout():
    kernel, y = lanewise.compile(SHIFT.format("", "")).load(copy=True), np.zeros(4)
    unaligned = np.frombuffer(b"\0" + np.arange(4.0).tobytes(), "f8", 4, 1)
    kernel(unaligned, y)
    kernel(np.broadcast_to(7.0, 2), y[:2])
    assert y.tolist() == [0, 7, 1, 2]
    for x, out, message in [
        (np.ones(4, "f4")[::-1], y, "must hold f64"),
        (np.ones(5)[::-1], y, "must have shape"),
        (y[::-1], np.broadcast_to(np.ones(8)[::2], 4), "read-only"),
        (np.ma.ones(4)[::-1], y, "x: it is masked"),
        (y[::-1], [0.0] * 4, "y: it must be"),
    ]:
        with pytest.raises(KernelError, match=message):
            kernel(x, out)


def test_autograd_is_told_of_a_write_through_a_copy():
    torch = pytorch()
    x, y = torch.arange(6.0).double().reshape(3, 2), torch.zeros(2, 3).double()
    updating(copy=True)(x, y.T)
    assert (y.tolist(), y._version, x._version) == ([[0, 0, 0], [3, 7, 11]], 1, 0)


def test_the_decorator_takes_copy():
    @lanewise.kernel(copy=True)
    def ramp(y: "f64[R, C]"):
        for i in range(R):
            for j in range(C):
                y[i, j] = 10 * i + j

    ramp(y := np.zeros((2, 2), order="F"))
    assert y.tolist() == [[0, 1], [10, 11]]
