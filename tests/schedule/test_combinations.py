"""Steps that are easy to get wrong together, or on one kind of kernel, and that random schedules seldom reach."""

import pytest
from support.agree import agree

from lanewise.schedule import Distribute, Expand, Reorder, Split, Unroll, Vectorize

COLUMNS = """def columns(x: i32[R, 16], y: i32[16]):
    for c in range(16):
        total = i32(0)
        for r in range(R):
            total += x[r, c]
        y[c] = total
"""
ALONG_ROWS = [
    Expand("c", across="c/r"),
    Distribute(("c",), 1, "first"),
    Distribute(("c",), 1, "last"),
    Reorder(("c/r", "c")),
]


def agree_with(source, steps, target="cpu", **rest):
    return agree(
        source, target, options={"schedule": [{"step": each.kind(), **each.to_json()} for each in steps]}, **rest
    )


@pytest.mark.parametrize(
    ("id_", "steps"),
    [
        ("c", [Unroll("c", 4, spread=True)]),
        ("c@block", [Split("c", 1), Unroll("c@block", 4, spread=True), Unroll("c")]),
    ],
)
def test_a_spread_copy_s_last_vector_spares_the_next_copy_s_elements(id_, steps):
    steps = [*ALONG_ROWS, *steps, Distribute((id_,), 1, "others"), Vectorize(id_ if id_ == "c" else f"{id_}@others", 8)]
    agree_with(COLUMNS, steps, sizes=[{"R": 3}], fill={"x": list(range(1, 49))})


def test_lanes_return_from_a_helper_at_different_times():
    source = """def digits(v: i32):
    if v < 0:
        return -1
    for k in range(3):
        if v < 10 ** (k + 1):
            return k + 1
    return 4


def kernel(x: i32[N], y: i64[N]):
    for i in range(N):
        y[i] = digits(x[i])
"""
    agree_with(source, [Vectorize("i", 4)], sizes=[{"N": 11}], fill={"x": [5, -3, 12345, 77, 310]})
