"""Corners of the rewrites that free a loop for the lanes, where they once gave wrong values or failed."""

import pytest
from support.agree import agree, parsed

import lanewise
from lanewise.ir import For, While, walk
from lanewise.passes.normalize import normalized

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


@pytest.mark.parametrize("when", ["i == N - 1", "hop != 1"])
def test_a_total_that_only_a_settled_branch_reads_keeps_its_order(when):
    source = f"""
def running(x: f32[N], hop: i64, y: f32[2]):
    s = f32(0)
    for i in range(N):
        s += x[i * hop]
        if {when}:
            y[0] = s
    y[1] = s
"""
    agree(source, sizes=[{"N": 3000}], values="random", fill={"hop": 1})


@pytest.mark.parametrize(("length", "factor", "is_staged"), [("n", "y[r]", False), ("N", "x[r, i]", True)])
def test_terms_are_precomputed_only_in_proportion_to_the_buffers(length, factor, is_staged):
    source = f"""
def series(x: f64[R, N], n: i64, y: f64[R]):
    for r in range(R):
        s = 0.0
        for i in range({length}):
            s += sqrt(f64(i)) / f64(i + 1) * {factor}
        y[r] = s
"""
    assert any(each.code == "precomputed" for each in lanewise.compile(source).decisions) == is_staged


def test_a_deep_nest_of_counted_whiles_stays_linear():
    def loops(depth):
        source = "def deep(x: f32[N], hop: i64):\n"
        for at in range(1, depth + 1):
            source += f"{' ' * at}t{at} = 0\n{' ' * at}while t{at} < N:\n{' ' * at} t{at} += hop\n"
        source += f"{' ' * depth} x[0] = 1\n"
        return sum(isinstance(stmt, For | While) for stmt in walk.statements(normalized(parsed(source), {}).body))

    assert loops(12) <= 2 * loops(6)
