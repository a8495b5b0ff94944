"""Which accesses are proved safe, checked at the entry, checked as they run, or refused."""

import numpy as np
import pytest
from support.agree import parsed

import lanewise
from lanewise.errors import CompileError
from lanewise.interpreter import interpret
from lanewise.ir import Check, walk
from lanewise.options import Options
from lanewise.passes.shared import analyse
from lanewise.status import Status

HEAD = "def kernel(k: i64, at: i32[N], x: f32[M], y: f32[N]):\n"


def program_of(body):
    return analyse(parsed(HEAD + "".join(f"    {line}\n" for line in body.split("; "))), Options())


def where_checked(program):
    inside = {stmt.status for stmt in walk.statements(program.kernel.body) if isinstance(stmt, Check)}
    if inside:
        return "running" if Status.BAD_INDEX in inside else "dry run"
    return "entry" if any(check.status is Status.OUT_OF_BOUNDS for check in program.entry_checks) else "nowhere"


@pytest.mark.parametrize(
    ("body", "place"),
    [
        ("for i in range(N): y[i] = 1", "nowhere"),
        ("for i in range(N): y[N - 1 - i] = 1", "nowhere"),
        ("for i in range(N): y[(i + 1) % N] = 1", "nowhere"),
        ("for i in range(N): y[i] = x[i] if i < M else 0", "nowhere"),
        ("for i in range(N // 2): y[2 * i + 1] = 1", "nowhere"),
        ("for i in range(N): y[max(i - 1, 0)] = 1", "nowhere"),
        ("assert M >= N; for i in range(N): y[i] = x[i]", "nowhere"),
        ("for i in range(N):;   j = at[i];   if 0 <= j < M: y[i] = x[j]", "nowhere"),
        ("for i in range(N):;   if i == N - 1: break;   y[i + 1] = 1", "nowhere"),
        ("for i in range(N): y[i] = x[i]", "entry"),
        ("for i in range(N): y[i] = x[i + k]", "entry"),
        ("for i in range(N):;   for j in range(i): y[i] += x[3 * j]", "entry"),
        ("for i in range(N):;   for j in range(N): y[i] += x[i * N + j]", "entry"),
        ("for i in range(N): y[i] = x[i * i]", "dry run"),
        ("j = 0; while j < N:;   y[j] = x[j];   j += 2", "entry"),
        ("j = 1; while j < N:;   y[j] = x[j];   j *= 2", "dry run"),
        ("for i in range(N): y[i] = x[at[i]]", "running"),
        ("for i in range(N): y[i] = y[i + 1] if k else 0", "entry"),
        ("j = 1; for i in range(N):;   y[i] = x[j];   j += 2", "entry"),
        ("for i in range(N):;   if y[i] > 0: y[i] = x[i]", "running"),
        ("for i in range(N):;   j = at[i];   if 0 <= j < M:;     j += 1;     y[i] = x[j]", "running"),
        ("for i in range(N):;   if 0 <= at[i] < M:;     at[i] += 1;     y[i] = x[at[i]]", "running"),
    ],
)
def test_where_an_access_is_checked(body, place):
    assert where_checked(program_of(body)) == place


@pytest.mark.parametrize(
    "body",
    [
        "for i in range(N): y[i + 1] = 1",
        "for i in range(N): y[i - 1] = 1",
        "for i in range(N + 1): y[i] = 1",
        "y[N] = 1",
        "t = zeros(f32, N * M); for i in range(N):;   for j in range(M): t[i * M + j + 1] = 1",
        "for i in range(N):;   if y[i] > 0: break;   y[i + 1] = 1",
    ],
)
def test_an_access_that_always_fails_is_an_error(body):
    with pytest.raises(CompileError) as raised:
        program_of(body)
    (diagnostic,) = raised.value.diagnostics
    assert (diagnostic.code, diagnostic.line) == ("out-of-bounds", 1 + len(body.split("; ")))


@pytest.mark.parametrize(
    "body",
    [
        "for i in range(N): y[i] = x[2 * i + 1]",
        "for i in range(N): y[i] = x[i * i]",
        "for i in range(N): y[i] = x[i * k]",
        "for i in range(N):;   for j in range(at[i] + 1): y[i] += x[i]",
        "for i in range(N):;   y[i] = 1;   if at[i] == 0: y[i] = x[i]",
        "j = k; for i in range(N):;   for r in range(2):;     y[i] += x[j] * j;     j += 1",
        "for i in range(0, N, 3):;   if i % 2 == 0: y[i] = x[i + k]",
        "for i in range(N):;   y[i] = 1;   if i == k: break;   y[i] = x[i]",
        "for i in range(N):;   for j in range(i, k): y[i] = x[i * j]",
    ],
)
def test_a_call_is_refused_exactly_when_the_source_would_fail_and_before_it_writes(body):
    program = program_of(body)
    checked = type(program.kernel)(
        "checked", program.kernel.params, program.kernel.sizes, program.entry_checks + program.kernel.body
    )
    outcomes = set()
    for n, m, k in np.ndindex(6, 9, 4):
        arrays = [{"at": np.zeros(n, "i4"), "x": np.ones(m, "f4"), "y": np.zeros(n, "f4")} for _ in range(2)]
        scalars = {"N": n, "M": m, "k": k - 1}
        fails = interpret(program.source, arrays[0] | scalars) != Status.OK
        assert (interpret(checked, arrays[1] | scalars) != Status.OK) == fails, scalars
        assert np.array_equal(arrays[1]["y"], np.zeros(n) if fails else arrays[0]["y"])
        outcomes.add(fails)
    assert outcomes == {False, True}


def test_a_size_bound_to_zero_adds_no_compile_error():
    source = "def k(n: i32, x: f32[N]):\n    for i in range(n):\n        x[i] = 1\n"
    kernel, empty = lanewise.compile(source, options={"bind": {"N": 0}}).load(), np.zeros(0, np.float32)
    kernel(0, empty)
    with pytest.raises(lanewise.KernelError, match="OUT_OF_BOUNDS"):
        kernel(1, empty)
    with pytest.raises(CompileError, match="out of bounds"):
        lanewise.compile(source.replace("x[i]", "x[N + i]"), options={"bind": {"N": 0}})
    lanewise.compile("def k(x: f32[N]):\n    for i in range(N):\n        x[i + 1] = 1\n", options={"bind": {"N": 0}})


def test_a_size_bound_to_zero_brings_up_no_fault_in_a_loop_that_it_empties():
    source = (
        "def k(x: f32[N], y: f32[M], w: f32[Q]):\n    for i in range(Q): w[i] = x[0]\n    for i in range(N): y[5] = 1\n"
    )
    empty, y = np.zeros(0, np.float32), np.zeros(3, np.float32)
    lanewise.compile(source, options={"bind": {"N": 0, "M": 3}}).load()(empty, y, empty)
    assert not y.any()
