"""`while` loops that count, and steps that only the call knows, on GPUs."""

import pytest
from support.agree import agree
from support.gpu_plans import CUDA, INTEL, planned
from support.ptx import emulable
from support.sanitized import emulated_both_ways
from support.tools import need

ROW_SUMS = """def k(x: f32[R, C], y: f32[R]):
    r = 0
    while r < R:
        s = 0.0
        c = C - 1
        while c >= 0:
            s += x[r, c]
            c -= 2
        y[r] = s
        r += 1
"""
TIME_STEPS = """def k(x: i32[R, C], y: i32[C]):
    r = 0
    while r < R:
        for c in range(C):
            y[c] += x[r, C - 1 - c]
        for c in range(C):
            x[r, c] = y[C - 1 - c]
        r += 1
"""
HOPS = """def k(x: f32[R, C], y: f32[R], hop: i64):
    for r in range(R):
        s = 0.0
        for c in range(C // 2, C if hop > 0 else -1, hop):
            s += x[r, c]
        y[r] = s
"""
HALVING = """def k(x: f32[N]):
    n = N
    while n > 1:
        n //= 2
        x[n] += 1
"""


def decided(source):
    return {each.id: (each.subject, each.code) for each in planned(source).decisions}


def test_a_counted_while_is_reported_as_the_loop_that_it_became():
    assert decided(ROW_SUMS) == {
        "k/while:parallelize": ("while", "teams"),
        "k/while/while:parallelize": ("while", "team"),
        "k/while/while/s:reduction": ("s", "tree"),
    }


def test_the_host_runs_a_counted_while_around_grids():
    assert decided(TIME_STEPS)["k/while/c:parallelize"] == ("c", "grid")


def test_any_other_while_is_missed():
    assert decided(HALVING) == {"k/while:parallelize": ("while", "while-loop")}


@pytest.mark.parametrize(
    ("source", "target", "hop"),
    [(ROW_SUMS, INTEL, None), (TIME_STEPS, CUDA, None), (HOPS, CUDA, -3), (HOPS, INTEL, 2), (HOPS, CUDA, 0)],
    ids=["rows", "time steps", "backwards", "forwards", "no step"],
)
def test_the_values(source, target, hop):
    need("g++")
    sizes, fill = [{"R": 3, "C": 5}, {"R": 2, "C": 301}], {} if hop is None else {"hop": hop}
    with emulable():
        agree(source, target, sizes=sizes, values="whole", fill=fill, refused=hop == 0, load=emulated_both_ways)
