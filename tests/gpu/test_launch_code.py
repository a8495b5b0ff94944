"""Launch descriptions that are written by hand, against what docs/gpu.md says of the format."""

import json

import pytest

from lanewise import KernelError
from lanewise.gpu.launcher import Launcher
from lanewise.status import Status

LEAST, GREATEST = -(2**63), 2**63 - 1


def launched(steps, a, n, passed="v"):
    """The value that each launch passes. `a` is a scalar and `n` a size."""
    description = {
        "format": 1,
        "arguments": [{"name": "a", "kind": "scalar", "dtype": "i64"}, {"name": "n", "kind": "size", "dtype": "i64"}],
        "checks": [],
        "definitions": [],
        "kernels": {"k": [{"name": passed, "type": "i64"}]},
        "uses_status": False,
        "variants": [{"width": 1, "guard": True, "definitions": [], "workspace": 0, "steps": steps}],
    }
    call = Launcher(json.dumps(description).encode()).call([a, n])
    return [int(launch.arguments[0]) for launch in call.launches(0, 0)]


def let(name, value):
    return {"let": name, "be": value}


def launch(groups=1):
    return {"launch": "k", "groups": groups, "threads": 32}


def when(condition, then, otherwise=()):
    return {"if": condition, "then": then, "else": otherwise}


def loop(name, stop, body):
    return {"for": name, "range": [0, stop, 1], "do": body}


@pytest.mark.parametrize(
    ("operation", "cases"),
    [
        ("add", {(2, 3): 5, (GREATEST, 1): LEAST}),
        ("sub", {(2, -3): 5, (LEAST, 1): GREATEST}),
        ("mul", {(-2, 3): -6, (2**32, 2**32 + 1): 2**32}),
        ("neg", {(-4,): 4, (LEAST,): LEAST}),
        ("abs", {(-4,): 4, (LEAST,): LEAST}),
        ("floordiv", {(-7, 2): -4, (7, 0): 0, (LEAST, -1): LEAST}),
        ("mod", {(-7, 2): 1, (7, -2): -1, (7, 0): 0}),
        ("quot", {(7, 2): 3, (-7, 2): -3, (7, -2): -3, (-7, -2): 3, (7, 0): 0}),
        ("rem", {(7, 2): 1, (-7, 2): -1, (7, -2): 1, (-7, -2): -1, (7, 0): 0}),
        ("shl", {(3, 2): 12, (1, 63): LEAST, (1, 64): 0, (1, -1): 0}),
        ("shr", {(-8, 1): -4, (-8, 64): -1, (8, -1): 0}),
        ("min", {(1, 2): 1, (2, -1): -1}),
        ("max", {(1, 2): 2, (2, -1): 2}),
        ("i8", {(127,): 127, (128,): -128, (-129,): 127}),
        ("u16", {(-1,): 65535, (65536,): 0}),
    ],
)
def test_operations_on_constants_scalars_and_sizes(operation, cases):
    for operands, expected in cases.items():
        first, *rest = operands
        for given in (first, "a", "n"):
            assert launched([let("v", [operation, given, *rest]), launch()], first, first) == [expected], operands


@pytest.mark.parametrize(("a", "n", "expected"), [(1, 1, [2, 2]), (1, 0, [3]), (0, 1, [4]), (0, 0, [1])])
def test_only_the_branch_that_is_taken_assigns_and_launches(a, n, expected):
    then = [when("n", [let("v", 2), launch()], [let("v", 3)])]
    otherwise = [loop("i", "n", [let("v", 4)])]
    assert launched([let("v", 1), when("a", then, otherwise), launch()], a, n) == expected


def test_a_condition_is_read_before_its_branch_changes_it():
    assert launched([let("v", "a"), when("v", [let("v", 0)], [let("v", 5)]), launch()], 1, 0) == [0]


def test_values_are_carried_through_loops():
    fibonacci = [let("next", ["add", "u", "v"]), let("u", "v"), let("v", "next"), launch()]
    steps = [let("u", 0), let("v", 1), loop("i", "n", [loop("j", "i", fibonacci)]), let("v", ["neg", "v"]), launch()]
    assert launched(steps, 0, 4) == [1, 2, 3, 5, 8, 13, -13]
    assert launched(steps, 0, 0) == [-1]


def test_steps_may_nest_deeper_than_python_s_own():
    steps = [launch()]
    for level in range(60):
        steps = [loop("v" if level == 0 else f"i{level}", "n" if level == 0 else 1, steps)]
    for _ in range(120):
        steps = [when("a", [], steps)]
    assert (launched(steps, 0, 3), launched(steps, 1, 3)) == ([0, 1, 2], [])


def test_a_name_is_never_code():
    name = "a + 1\n"
    assert launched([let(name, 7), launch()], 0, 0, passed=name) == [7]


def test_no_groups_is_no_launch_and_too_many_are_refused():
    steps = [let("v", 1), launch("n")]
    assert (launched(steps, 0, 0), launched(steps, 0, 2**31 - 1)) == ([], [1])
    with pytest.raises(KernelError) as caught:
        launched(steps, 0, 2**31)
    assert caught.value.status is Status.DEVICE_ERROR
