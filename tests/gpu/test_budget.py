"""Long kernels: each nest keeps its wide accesses while the budget lasts."""

from collections import Counter

import pytest
from support.gpu_plans import planned

from lanewise.gpu.budget import MOST_IN_A_NEST, MOST_LOOPS, Effort


def loops(count, indent=1, row=""):
    """Their bounds differ, so that they are not fused."""
    lines = (line for at in range(count) for line in (f"for i in range(N - {8 * at}):", f"    y[{row}i] += x[i]"))
    return "".join(f"{'    ' * indent}{line}\n" for line in lines)


def widths(body, y="f32[N]"):
    """How many kernels there are of each width."""
    whole = planned(f"def k(x: f32[N], y: {y}, z: f32[N], T: i64):\n{body}")
    return Counter(int(kernel.name.rpartition("_x")[2]) for kernel in whole.kernels)


@pytest.mark.parametrize("body", [loops(41), "    for t in range(T):\n" + loops(41, 2)], ids=["alone", "in a loop"])
def test_a_41st_loop_takes_nothing_from_the_others(body):
    assert widths(body) == {4: 41, 2: 40, 1: 41}


def test_the_kernels_of_a_very_long_program_are_bounded():
    assert widths(loops(150)) == {4: MOST_LOOPS[Effort.TWO_WIDTHS], 2: MOST_LOOPS[Effort.ALL_WIDTHS], 1: 150}


def test_a_nest_that_is_too_large_costs_only_itself():
    large = "    for r in range(R):\n" + loops(MOST_IN_A_NEST, 2, "r, ")
    found = widths(large + "    for i in range(N):\n        z[i] = x[i]\n", y="f32[R, N]")
    assert (found[4], found[2]) == (1, 1)
