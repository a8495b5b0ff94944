"""Dependences, reductions and contractions."""

import pytest
from support.agree import parsed

from lanewise.analysis.contraction import find_contraction
from lanewise.ir import For, walk
from lanewise.options import Options
from lanewise.passes.shared import analyse

HEAD = "def kernel(k: i64, at: i32[N], x: f32[N], y: f32[2 * N + 9], a: f32[N, N], b: f32[N, N], c: f32[N, N]):\n"


def program_of(body, **options):
    return analyse(parsed(HEAD + "".join(f"    {line}\n" for line in body.split("; "))), Options(**options))


def loops_of(program):
    return [stmt for stmt in walk.statements(program.kernel.body) if isinstance(stmt, For)]


def outer_facts(body, **options):
    program = program_of(body, **options)
    return program.facts[loops_of(program)[0].var]


@pytest.mark.parametrize(
    "body",
    [
        "for i in range(N): y[2 * i] = y[2 * i + 1]",
        "for i in range(N): y[i] = y[i + N]",
        "for i in range(4): y[i + 4] = y[i]",
        "for i in range(N):;   for j in range(i): a[i, j] = a[j, i]",
        "for i in range(N):;   for j in range(N): y[i * N + j] = 1",
        "for i in range(N):;   for j in range(N): y[j * N + i] = 1",
        "for i in range(N):;   row = a[i, :];   for j in range(1, N): row[j] = row[j - 1]",
        "for i in range(N):;   t = zeros(f32, 2);   t[i % 2] = x[i];   y[i] = t[0]",
    ],
)
def test_independent_loops(body):
    assert outer_facts(body).independent


@pytest.mark.parametrize(
    ("body", "distance"),
    [
        ("for i in range(N): y[i + 1] = y[i]", 1),
        ("for i in range(N): y[i + 5] = y[i]", 5),
        ("for i in range(0, N, 2): y[i + 6] = y[i]", 3),
        ("for i in range(N, 0, -1): y[i] = y[i + 2]", 2),
        ("assert k >= 8; for i in range(N): y[i + k] = y[i]", 8),
        ("for i in range(N): y[at[i]] += 1", 1),
        ("v = y[3:]; for i in range(N): v[i] = y[i]", 3),
        ("for i in range(N): y[i] = y[i + 1]", None),
        ("for i in range(N): y[at[i]] = x[i]", None),
    ],
)
def test_how_many_iterations_can_run_in_lockstep(body, distance):
    facts = outer_facts(body)
    assert not facts.parallel
    assert min((each.distance for each in facts.dependences if not each.forward), default=None) == distance


@pytest.mark.parametrize(
    ("update", "kinds"),
    [
        ("t += x[i]", ["sum"]),
        ("t = x[i] + t - 1", ["sum"]),
        ("t = fma(x[i], x[i], t)", ["sum"]),
        ("t = t + x[i] if x[i] > 0 else t", ["sum"]),
        ("t = t + x[i] if x[i] > 0 else t - 2", ["sum"]),
        ("v = t + x[i];   t = v", ["sum"]),
        ("t *= x[i]", ["product"]),
        ("t = min(x[i], t)", ["min"]),
        ("if x[i] > t: t, u = x[i], i", ["argmax"]),
        ("if at[i] > 0 and t >= x[i]: t, u = x[i], i", ["argmin"]),
        ("if x[i] > 0: u = i", ["last"]),
        ("y[3] += x[i]", ["sum"]),
        ("t = x[i] - t", []),
        ("t = t * 2 + x[i]", []),
        ("t += x[i];   x[i] = t", []),
        ("if x[i] > t: t = x[i] + 1", []),
    ],
)
def test_reductions(update, kinds):
    facts = outer_facts(f"t = f32(0); u = 0; for i in range(N):;   {update}; y[0] = t + u")
    assert [reduction.kind for reduction in facts.reductions] == kinds
    assert facts.parallel == bool(kinds)


def test_strict_math_keeps_the_order_of_float_sums_only():
    assert outer_facts("for i in range(N): y[0] += x[i]", math="strict").blocker.code == "strict-math"
    assert outer_facts("for i in range(N): y[0] = max(y[0], x[i])", math="strict").parallel


@pytest.mark.parametrize("order", ["ijp", "ipj", "jip", "jpi", "pij", "pji"])
@pytest.mark.parametrize("cleared", [False, True])
def test_a_matrix_product_is_found_in_any_loop_order(order, cleared):
    nest = "; ".join(f"{'  ' * depth}for {var} in range(N):" for depth, var in enumerate(order))
    first, second = order.replace("p", "")
    clear = f"for {first} in range(N):;   for {second} in range(N): c[i, j] = 0; " if cleared else ""
    program = program_of(f"{clear}{nest} c[i, j] += a[i, p] * b[j, p]")
    found = find_contraction(loops_of(program)[0], program.facts)
    assert [each.var.name[0] for each in (found.rows, found.columns, found.depth)] == ["i", "j", "p"]


@pytest.mark.parametrize(
    ("body", "allowed"),
    [
        ("for i in range(N):;   for j in range(N): a[i, j] = b[i, j] + 1", True),
        ("for i in range(N):;   for j in range(N): a[i, j] = b[j, i]", False),
        ("for i in range(N):;   for j in range(1, N): a[i, j] = b[i, j - 1]", False),
    ],
)
def test_which_arrays_may_be_passed_twice(body, allowed):
    assert ({"a", "b"} in [{buffer.name for buffer in pair} for pair in program_of(body).in_place]) == allowed


@pytest.mark.parametrize(
    ("second", "fused"), [("x[i] = y[i]", True), ("x[i] = y[i + 1]", False), ("x[i] = y[i] / t", False)]
)
def test_fusion(second, fused):
    program = program_of(
        f"t = 0.0; for i in range(N):;   y[i] = 1;   t += x[i]; for i in range(N): {second}; a[0, 0] = t"
    )
    assert bool(program.fused) == fused
