"""A table calls what was stored for its arguments' signatures, whether machine code or Python looks them up."""

import gc
import sys
import weakref
from collections import namedtuple

import numpy as np
import pytest
from support.meanings import pytorch

import lanewise
from lanewise import KernelError, Status
from lanewise.runtime import SignatureTable, machine_code, signature_of

GATHER = "def gather(at: i64[N], x: f32[M], y: f32[N]):\n    for i in range(N):\n        y[i] = x[at[i]]\n"
Pair = namedtuple("Pair", "a b")


@pytest.fixture(params=["machine code", "python"], autouse=True)
def engine(request, monkeypatch):
    if request.param == "python":
        monkeypatch.setattr(machine_code, "_can_compile", lambda: False)
    return request.param


def numbering():
    """A table that answers with the number of the signature, in the order that it met them."""
    met = []

    def miss(*args, **named):
        number = len(met)
        met.append(number)
        return lambda *args, **named: number

    return SignatureTable(miss)


def read_only(array):
    array.flags.writeable = False
    return array


def alike():
    """Each row shares a signature, and no two rows do."""
    ones = np.ones
    return [
        [1, -5, 10**30],
        [1.0, float("nan")],
        [True, False],
        [np.float32(1), np.float32(2)],
        [None],
        [[1], ["a", "b"]],
        ["mode", "".join(["mo", "de"])],
        ["other"],
        [np.float32],
        [np.float64],
        [np.dtype("f4"), np.dtype("=f4")],
        [np.dtype("f8")],
        [np.sin],
        [np.cos],
        [read_only],
        [(1, 2.0), (3, 4.0)],
        [(2.0, 1)],
        [((1,), 2.0)],
        [((1, 2.0),)],
        [Pair(1, 2.0)],
        [(ones(7), "a"), (ones(9), "a")],
        [(ones(7), "b")],
        [tuple(range(200)), tuple(range(1, 201))],
        [ones(5), ones(6), ones(1000), ones(9)[2:]],
        *([ones(length)] for length in range(5)),
        [ones(())],
        [ones(7, "f4")],
        [ones(7, ">f4")],
        [ones(7, "M8[s]")],
        [ones(7, "M8[ms]")],
        [ones(7, [("a", "f8")])],
        [ones(7, [("b", "f8")])],
        [read_only(ones(7))],
        [ones(20)[::2], ones(30)[::3]],
        [ones(7)[::-1]],
        [ones((2, 7)), ones((3, 9))],
        [ones((1, 7))],
        [ones((7, 1))],
        [ones((7, 7)).T, ones((9, 3)).T],
        [ones((7, 9))[:, :7], ones((14, 7))[::2]],
        [ones((2,) * 9), np.zeros((3,) + (2,) * 8)],
        [memoryview(ones(7)), memoryview(ones(8))],
        [memoryview(ones(7, "f4"))],
    ]


def test_what_is_told_apart():
    table = numbering()
    for _ in range(3):
        for number, row in enumerate(alike()):
            assert [table(value) for value in row] == [number] * len(row), row


def random_view(random):
    shape = random.choice([0, 1, 2, 3, 4, 5, 6], random.integers(4), p=[0.04, 0.2, 0.2, 0.2, 0.12, 0.12, 0.12])
    array = np.zeros(shape, random.choice(["f4", "i4", "f8"]), random.choice(["C", "F"]))
    array = array[(*(slice(None, None, random.choice([1, 1, 1, 2, -1])) for _ in shape), ...)]
    array = array.transpose(random.permutation(array.ndim)) if random.random() < 0.3 else array
    return np.broadcast_to(array, (2, *array.shape)) if random.random() < 0.1 else array


def test_no_array_gets_the_callable_of_another_signature():
    random, table = np.random.default_rng(0), SignatureTable(lambda x: lambda _: signature_of(x))
    for _ in range(3000):
        array = random_view(random)
        assert table(array) == signature_of(array)


def test_tensors_have_signatures_too():
    torch, table = pytorch(), numbering()
    rows = [[torch.ones(7), torch.ones(9)], [torch.ones(7).double()], [torch.ones(7, 7)], [torch.ones(7, 7).T]]
    for _ in range(2):
        for number, row in enumerate(rows):
            assert [table(value) for value in row] == [number] * len(row)
    with pytest.raises(KernelError, match="argument 1: it"):
        table(torch.ones(7, device="meta"))


def test_arguments_and_keywords_arrive_as_they_came():
    table, x = SignatureTable(lambda *args, **named: lambda *a, **k: (list(named), a, k)), [1]
    for _ in range(2):
        assert table() == ([], (), {})
        assert table(x, 2) == ([], (x, 2), {})
        assert table(x, a=2) == (["a"], (x,), {"a": 2})
        assert table(x, self=2, outcome=3) == (["self", "outcome"], (x,), {"self": 2, "outcome": 3})
    assert table(x)[1][0] is x


def test_a_miss_that_fails_stores_nothing_and_clear_forgets():
    answers = iter([ZeroDivisionError(), 5, abs, str])

    def miss(x):
        if isinstance(answer := next(answers), Exception):
            raise answer
        return answer

    table = SignatureTable(miss)
    with pytest.raises(ZeroDivisionError):
        table(-1)
    with pytest.raises(TypeError, match="must return a callable"):
        table(-1)
    assert [table(-1), table(-2)] == [1, 2]
    table.clear()
    assert table(-1) == "-1"


def test_a_table_can_hold_tables():
    inner = SignatureTable(lambda function: lambda _: function.__name__)
    for function in (np.sin, np.cos, np.sin):
        outer = SignatureTable(lambda _: inner)
        assert [outer(function), outer(function)] == [function.__name__] * 2


def test_a_repeated_call_of_a_stored_kernel_runs_no_python(engine):
    kernel = lanewise.compile(GATHER).load()
    table, frames = SignatureTable(lambda *args: kernel), []
    for length in (5, 6, 7):
        at, x, y = np.arange(length)[::-1].copy(), np.arange(9, dtype="f4"), np.zeros(length, "f4")
        frames.clear()
        sys.setprofile(lambda frame, event, _: event == "call" and frames.append(frame))
        try:
            table(at, x, y)
        finally:
            sys.setprofile(None)
        assert np.array_equal(y, at)
    assert bool(frames) == (engine == "python")


def test_a_handler_answers_for_a_call_that_fails():
    plain = lanewise.compile(GATHER).load()
    kernel = plain.with_handler(lambda error, at, x, y: (error.status, at[0]))
    x, y = np.ones(2, "f4"), np.zeros(1, "f4")
    for call in (kernel, kernel, SignatureTable(lambda *args, **named: kernel)):
        assert call(np.array([1]), x, y) is None
        assert call(np.array([2]), x, y) == (Status.BAD_INDEX, 2)
        assert call(np.array([1]), x, y=x) == (None, 1)
    with pytest.raises(KernelError, match="BAD_INDEX"):
        plain(np.array([2]), x, y)


def test_a_table_keeps_no_array_and_is_freed():
    table, x = numbering(), np.ones(7)
    table(x), table((x, 1)), table(x)
    references = [weakref.ref(table), weakref.ref(x)]
    del x
    assert references[1]() is None
    del table
    gc.collect()
    assert references[0]() is None
