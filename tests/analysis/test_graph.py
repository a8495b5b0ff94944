"""The edges between a loop's statements, and the facts of the loops that steps make."""

import textwrap

import pytest
from support.random_schedules import unscheduled

from lanewise.analysis.dependences import MOST_SITES
from lanewise.analysis.graph import memory_edges, variable_edges
from lanewise.schedule import Distribute, Fuse, Reorder, Specialize, Split, Unroll
from lanewise.schedule.replay import Draft
from lanewise.schedule.specialize import Length

# No two of x, y and z have one type, so no call can pass one array for them.
HEADER = "def kernel(x: f32[N], y: f64[N], z: i32[N], a: i64[N, N], p: u8[N], q: u8[N]):\n"
ONE = "for i in range(4, N - 4):\n "
TWO = ONE + "for j in range(4, N - 4):\n  "


def after(body, *steps):
    draft = Draft(unscheduled(HEADER + textwrap.indent(body, "    ")))
    draft.take(*steps)
    return draft.program


def plain(edges):
    return {(edge.source, edge.sink, edge.through.name, edge.distances) for edge in edges}


def edges_of(program, id_="i"):
    return plain(memory_edges(program.facts.find(id_), program.facts, program.in_place))


def facts_of(program, id_):
    return program.facts[program.facts.find(id_).var]


@pytest.mark.parametrize(
    ("body", "edges"),
    [
        pytest.param(ONE + "y[i] = x[i]\n z[i] = x[i - 1]", set(), id="loads-only"),
        pytest.param(ONE + "y[i] = x[i]\n z[i] = y[i]", {(0, 1, "y", (0,))}, id="loop-independent"),
        pytest.param(ONE + "y[i] = x[i]\n z[i] = y[i - 3]", {(0, 1, "y", (3,))}, id="forward"),
        pytest.param(ONE + "z[i] = y[i - 2]\n y[i] = x[i]", {(1, 0, "y", (2,))}, id="backward"),
        pytest.param(ONE + "y[i] = x[i]\n z[i] = y[i + 1]", {(1, 0, "y", (1,))}, id="overwrites-what-was-read"),
        pytest.param(ONE + "y[i] = 1\n y[i + 2] = 2", {(1, 0, "y", (2,))}, id="two-stores"),
        pytest.param("for i in range(4, N, 2):\n y[i] = y[i - 4]", {(0, 0, "y", (2,))}, id="counts-iterations"),
        pytest.param("for i in range(4, N, 2):\n y[i] = y[i - 3]", set(), id="between-steps"),
        pytest.param("for i in range(N - 2, -1, -1):\n y[i] = 1\n z[i] = y[i + 1]", {(0, 1, "y", (1,))}, id="down"),
        pytest.param(ONE + "a[i, 0] = 1\n z[i] = a[i - 1, 1]", set(), id="other-column"),
        pytest.param(TWO + "a[i, j] = a[i - 1, j + 2]", {(0, 0, "a", (1, -2))}, id="skewed"),
        pytest.param(TWO + "a[i, j] = a[i + 1, j + 2]", {(0, 0, "a", (1, 2))}, id="skewed-read-first"),
        pytest.param(TWO + "a[i, j] = a[i - 2, j]", {(0, 0, "a", (2, 0))}, id="same-column"),
        pytest.param(ONE + "p[i] = 1\n z[i] = q[i]", {(0, 1, "p", (0,))}, id="may-be-one-array"),
    ],
)
def test_edges_through_memory(body, edges):
    assert edges_of(after(body)) == edges


def test_an_inner_loop_carries_what_is_independent_of_the_outer():
    program = after(TWO + "a[i, j] = a[i, j - 1]")
    ((*_, (outer, inner)),) = edges_of(program)
    assert (outer, abs(inner)) == (0, 1)
    assert edges_of(program, "i/j") == {(0, 0, "a", (1,))}


def test_an_index_from_data_gives_edges_both_ways():
    edges = edges_of(after(ONE + "y[z[i] & 3] = 1\n x[i] = y[i - 4]"))
    assert {(0, 1, "y", (0,)), (0, 1, "y", (None,)), (1, 0, "y", (None,))} <= edges


def test_an_iteration_s_own_buffer_carries_nothing():
    program = after(ONE + "t = zeros(f32, N)\n t[i - 1] = x[i]\n y[i] = t[i] + t[N - i]")
    assert {distances for *_, distances in edges_of(program)} == {(0,)}


def test_too_many_accesses_give_a_cycle():
    program = after(ONE + "\n ".join(["y[i] = y[i] * x[i]"] * MOST_SITES))
    assert {(0, MOST_SITES - 1, "y", (0,)), (MOST_SITES - 1, 0, "y", (None,))} <= edges_of(program)


def test_edges_through_variables():
    loop = after("s = 0.0\n" + ONE + "y[i] = s\n t = x[i] + 1\n s = t * t").facts.find("i")
    edges = variable_edges(loop)
    assert plain(edges) == {(1, 2, "t", (0,)), (2, 0, "s", (None,))}
    assert {edge.through.name for edge in edges if edge.is_carried} == {"s"}


def test_the_blocks_of_a_loop_carry_what_it_does():
    assert facts_of(after(ONE + "y[i] = x[i]", Split("i", 8)), "i@block").independent
    assert facts_of(after(ONE + "y[i] = y[i - 1]", Split("i", 8)), "i@block").dependences
    summed = after("s = 0.0\n" + ONE + "s += x[i]\ny[0] = s", Split("i", 8))
    assert [(each.var.name, each.kind) for each in facts_of(summed, "i@block").reductions] == [("s", "sum")]


def test_a_part_of_a_loop_carries_only_its_own():
    program = after(ONE + "y[i] = y[i - 2]\n z[i] = y[i]", Distribute(("i",), 1))
    assert (edges_of(program), edges_of(program, "i@rest")) == ({(0, 0, "y", (2,))}, set())
    assert (facts_of(program, "i").dependences[0].distance, facts_of(program, "i@rest").independent) == (2, True)


def test_reordering_moves_the_distances():
    program = after(TWO + "a[i, j] = a[i - 1, j - 3]", Reorder(("i/j", "i")))
    assert edges_of(program, "i/j") == {(0, 0, "a", (3, 1))}
    assert facts_of(program, "i").independent


def test_unrolling_shortens_a_distance():
    program = after(ONE + "y[i] = y[i - 4]", Unroll("i", 2))
    assert edges_of(program) == {(0, 0, "y", (2,)), (1, 1, "y", (2,))}
    assert facts_of(program, "i").dependences[0].distance == 2


def test_a_copy_has_the_original_s_edges():
    program = after(ONE + "y[i] = y[i - 3]", Specialize("i", (Length("i", at_least=100),)))
    assert edges_of(program, "i@special") == edges_of(program) == {(0, 0, "y", (3,))}


def test_a_fused_loop_has_the_edges_between_its_parts():
    program = after(ONE + "y[i] = x[i]\n z[i] = y[i]", Distribute(("i",), 1), Fuse("i@rest", into="i"))
    assert edges_of(program) == {(0, 1, "y", (0,))}
    assert program.facts.find("i@rest") is None
