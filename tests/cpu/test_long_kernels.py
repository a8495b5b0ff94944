"""Kernels with many buffers or loops."""

import numpy as np
import pytest
from support.cpp import Builder

import lanewise
from lanewise.status import Status

COUNT = 70  # more than one word of bits
MANY = (
    f"def many(x: f32[R, C], {', '.join(f'y{k}: f32[R, C]' for k in range(COUNT))}, turned: f32[R, C], z: f32[R, D]):\n"
    "    for r in range(R):\n        for c in range(C):\n            v = x[r, c] + turned[R - 1 - r, c]\n"
    + "".join(f"            y{k}[r, c] = v + {k}\n" for k in range(COUNT))
    + "        for d in range(D):\n            z[r, d] = 1\n"
)


@pytest.fixture(scope="module", params=["cpu", "mlir", "cpp"])
def many(request, tmp_path_factory):
    if request.param != "cpp":
        return lanewise.compile(MANY, target=request.param, cache=False).load()
    result = lanewise.compile(MANY, emit=["cpp"], cache=False)
    return Builder(tmp_path_factory.mktemp("many"), "g++", "-O0").load(result)


def arrays():
    """They touch, end to start."""
    return list(np.ones((COUNT + 3, 3, 5), np.float32))


def test_many_buffers_may_touch(many):
    given = arrays()
    many(*given)
    assert [each[2, 4] for each in given[1:-2]] == list(range(2, COUNT + 2))


@pytest.mark.parametrize(("same", "other"), [(0, 1), (0, COUNT), (COUNT - 1, COUNT), (0, COUNT + 1)])
def test_two_of_many_buffers_may_be_one_array(many, same, other):
    given = arrays()
    given[same] = given[other]
    many(*given)
    assert (given[COUNT] == COUNT + 1).all()


@pytest.mark.parametrize(("first", "second"), [(0, 1), (1, 2), (0, COUNT), (COUNT - 1, COUNT), (COUNT + 1, COUNT + 2)])
@pytest.mark.parametrize("shift", [-14, 1, 14])
def test_an_overlap_among_many_buffers_is_refused(many, first, second, shift):
    given, shared = arrays(), np.ones(45, np.float32)
    given[first], given[second] = (shared[start : start + 15].reshape(3, 5) for start in (15, 15 + shift))
    assert_refused(many, given)
    assert (shared == 1).all()


@pytest.mark.parametrize("output", [1, COUNT])
def test_one_array_is_refused_where_the_loop_would_carry_it(many, output):
    given = arrays()
    given[COUNT + 1] = given[output]
    assert_refused(many, given)


def test_one_address_with_two_shapes_is_refused(many):
    given = arrays()
    given[-1] = given[1].reshape(-1)[:6].reshape(3, 2)
    assert_refused(many, given)


def assert_refused(kernel, given):
    with pytest.raises(lanewise.KernelError) as raised:
        kernel(*given)
    assert raised.value.status is Status.OVERLAP


def test_the_checks_grow_with_the_buffers_and_not_with_their_pairs():
    def lines(count):
        head = f"def k({', '.join(f'y{k}: f32[N]' for k in range(count))}):\n    for i in range(N):\n"
        source = head + "".join(f"        y{k}[i] = {k}\n" for k in range(count))
        return lanewise.compile(source, emit=["llvm"], cache=False).artifact("llvm").count(b"\n")

    assert lines(100) < 11 * lines(10)


def test_hundreds_of_inputs():
    names = [f"x{k}" for k in range(300)]
    head = f"def k({', '.join(f'{name}: f32[N]' for name in names)}, out: f32[N]):\n    for i in range(N):\n"
    result = lanewise.compile(f"{head}        out[i] = {' + '.join(f'{name}[i]' for name in names)}\n", cache=False)
    *inputs, out = np.arange(301 * 9, dtype=np.float32).reshape(301, 9)
    result.load()(*inputs, out)
    assert np.array_equal(out, np.sum(inputs, axis=0))
