"""Corners of the rewrites that free a loop for the lanes, where they once gave wrong values or failed."""

import pytest
from support.agree import agree

TARGETS = ["cpu", "mlir", "cpp"]
SIZES = [{"N": 3}, {"N": 333}]

SEARCH = """
def search(x: i32[N], found: i64[1]):
    last = i32(-1)
    older = i32(-1)
    total = 0
    found[0] = -1
    for i in range(N):
        if {event}:
            found[0] = i
            break
        {update}
"""


@pytest.mark.parametrize(
    ("event", "update"),
    [
        ("x[i] == last", "last = x[i]"),
        ("x[i] == older", "older = last; last = x[i]"),
        ("total > 4000", "total += x[i]"),
    ],
)
@pytest.mark.parametrize("schedule", [None, [{"step": "speculate", "loop": "i"}]])
def test_a_search_follows_what_it_updates_after_its_test(event, update, schedule):
    source, x = SEARCH.format(event=event, update=update), [*range(100), 98, 98, *range(200, 500)]
    agree(source, options={"schedule": schedule}, sizes=SIZES, values="whole", fill={"x": x})


@pytest.mark.parametrize("limit", [2, 2**31, 2**63, 2**64 - 2**31, 2**64 - 3])
def test_a_narrow_negative_value_is_compared_with_any_u64(limit):
    source = """
def below(x: i8[N], limit: u64, y: u8[N]):
    for i in range(N):
        y[i] = 1 if u64(i64(x[i])) < limit else 0
"""
    agree(source, sizes=SIZES, values="whole", fill={"limit": limit, "x": [-5, -1, 3, 1, -128]})
