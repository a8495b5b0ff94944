"""The comparison must accept all that the language allows, and catch each kind of fault."""

import ctypes
import time

import pytest
from support.agree import parsed, trials_of

from lanewise.errors import KernelError
from lanewise.interpreter import interpret
from lanewise.status import Status
from lanewise.verify import Promise, Trial, Verdict, edge_trials, verify, verify_isolated

SIZES = [{"N": 0}, {"N": 9}, {"N": 17}, {"N": 33}, {"N": 100}]


def kernel_of(statement, before="pass", after="pass"):
    return f"def k(x: f32[N], y: f32[N + 1]):\n    {before}\n    for i in range(N):\n        {statement}\n    {after}\n"


def findings(source, loaded, math="default", values=("whole", "random", "edges"), **fields):
    return list(verify(parsed(source), loaded, trials_of(source, SIZES, values, **fields), Promise(math)))


def faults(*args, **named):
    return [finding.detail for finding in findings(*args, **named) if finding.verdict is Verdict.MISMATCH]


def running(source):
    """Stands in for an artifact that computes what another source says."""
    kernel = parsed(source)

    def loaded(*args, **sizes):
        if status := interpret(kernel, dict(zip([param.name for param in kernel.params], args, strict=True)) | sizes):
            raise KernelError(status.description, status)

    return loaded


def in_a_variable(statement, start="t = 0.0"):
    return kernel_of(statement, start, "y[0] = t")


def backwards(source):
    return source.replace("range(N)", "range(N - 1, -1, -1)")


DOT = in_a_variable("t += x[i] * y[i]")
AXPY = kernel_of("y[i] += x[i] * 1.1")
COPY = kernel_of("y[i] = x[i]")
ROOT = kernel_of("y[0] += x[i] * x[i]", "y[0] = 0", "y[1 if N else 0] = 1 / sqrt(y[0] + 1) - max(y[0], 2)")
PRODUCT = in_a_variable("t *= 1 + x[i] / 8", "t = 1.0")


@pytest.mark.parametrize(
    ("source", "other"),
    [
        (DOT, backwards(DOT)),
        (DOT, in_a_variable("t = fma(x[i], y[i], t)", "t = f32(0)")),
        (DOT, in_a_variable("t += f64(x[i]) * y[i]")),
        (ROOT, backwards(ROOT)),
        (PRODUCT, backwards(PRODUCT)),
    ],
)
def test_a_reduction_may_be_reordered_fused_and_widened_unless_math_is_strict(source, other):
    assert not faults(source, running(other))
    assert faults(source, running(other), "strict")


@pytest.mark.parametrize(
    ("source", "other"),
    [(AXPY, kernel_of("y[i] = fma(x[i], 1.1, y[i])")), (kernel_of("y[i] /= 3"), kernel_of("y[i] *= 1 / f32(3)"))],
)
def test_only_fast_math_changes_other_arithmetic(source, other):
    assert not faults(source, running(other), "fast")
    assert faults(source, running(other))


def test_a_running_sum_is_no_reduction():
    source = kernel_of("t += x[i]; y[i] = t", "t = 0.0")
    assert faults(source, running(source.replace("0.0", "f64(0)")))


def test_whole_numbers_make_a_sum_exact():
    assert {finding.verdict for finding in findings(DOT, running(DOT), values="whole")} == {Verdict.EXACT}
    assert faults(DOT, running(DOT.replace("y[0] = t", "y[0] = t * 1.0000001")), values="whole")


def test_a_lost_term_is_outside_the_tolerance():
    assert faults(DOT, running(DOT.replace("range(N)", "range(N - 1)")), values="random")


@pytest.mark.parametrize(("ulps", "allowed"), [(4, True), (7, False)])
def test_functions_have_their_ulps(ulps, allowed):
    nudged = running(kernel_of(f"y[i] = 2 * bitcast(f32, bitcast(i32, exp(x[i])) + {ulps})"))
    assert (not faults(kernel_of("y[i] = 2 * exp(x[i])"), nudged, values="random")) == allowed


def test_the_sign_of_zero_counts_except_between_extremes():
    assert faults(kernel_of("y[i] = -x[i]"), running(kernel_of("y[i] = 0 - x[i]")))
    assert not faults(kernel_of("y[i] = max(x[i], -x[i])"), running(kernel_of("y[i] = max(-x[i], x[i])")))


def test_a_mismatch_names_the_element():
    wrong = running(kernel_of("y[i] = x[i] + f32(i == 8)"))
    assert faults(COPY, wrong, fill={"x": 1.5})[0] == "y[8] is 2.5, not 1.5 (1 of 10 elements are wrong)"


def test_a_write_to_an_input_is_caught():
    assert faults(COPY, running(kernel_of("y[i] = x[i]; x[i] = 9")))[0].startswith("x[0] is 9.0")


def test_a_branch_on_open_rounding_decides_nothing():
    source = kernel_of("y[i] = 1 if exp(x[i]) > 1 else 2")
    assert findings(source, running(source), fill={"x": 0})[-1].verdict is Verdict.UNDECIDED


def test_a_kernel_that_never_ends_is_not_run():
    source = kernel_of("while x[i] == x[i]: y[i] = 0")
    assert findings(source, running(COPY), iterations=99)[-1].verdict is Verdict.TOO_LONG


def test_refusals_must_agree_and_come_before_any_write():
    picky = kernel_of("y[i] = x[i]", "assert N < 50")
    assert not faults(picky, running(picky))
    assert "was accepted" in faults(picky, running(COPY))[0]
    assert "valid call was refused" in faults(COPY, running(picky))[0]
    late = "def k(x: f32[N], y: f32[50]):\n    for i in range(N):\n        y[i] = x[i]\n"
    assert "wrote to y and was then refused" in faults(late, running(late))[0]


def test_a_fault_of_the_device_is_never_a_refusal():
    def faulting(*args, **sizes):
        raise KernelError("a race", Status.DEVICE_ERROR)

    assert faults(kernel_of("y[i] = x[i]", "assert N < 0"), faulting)[0] == "a race"
    assert faults(kernel_of("y[i] = 1 if exp(x[i]) > 1 else 2"), faulting, fill={"x": 0})[-1] == "a race"


def test_an_overlap_may_be_refused_only_where_the_trial_says_so():
    def refusing(*args, **sizes):
        raise KernelError("overlap", Status.OVERLAP)

    assert faults(COPY, refusing, aliases={"y": ("x", 0)})
    assert not faults(COPY, refusing, aliases={"y": ("x", 1)}, may_refuse=True)
    assert faults(COPY, running(backwards(COPY)), aliases={"y": ("x", 1)}, may_refuse=True)


def straying(offset, access):
    def loaded(x, y, N):
        y[:N] = x
        access(x.ctypes.data + offset)

    return loaded


@pytest.mark.parametrize(
    ("loaded", "detail"),
    [
        (straying(36, lambda at: ctypes.string_at(at, 1)), "the artifact crashed: it died of SIGSEGV"),
        (straying(-1, lambda at: ctypes.string_at(at, 1)), "the artifact crashed: it died of SIGSEGV"),
        (straying(-1, lambda at: ctypes.memset(at, 0, 1)), "the call wrote outside x"),
    ],
)
def test_stray_accesses_are_caught_at_both_ends(loaded, detail):
    (finding,) = verify_isolated(parsed(COPY), lambda: loaded, [Trial({"N": 9})], Promise())
    assert finding == ("N=9, random values", Verdict.MISMATCH, detail)


def test_a_hang_is_caught():
    (finding,) = verify_isolated(parsed(COPY), lambda: time.sleep(60), [Trial({"N": 9})], Promise(), patience=0.1)
    assert "no answer" in finding.detail


def test_edge_trials_fit_strides_and_keep_fixed_sizes():
    kernel = parsed(
        "def k(x: f32[B, R, C].strides(P, LD, 1), y: f32[R, C].strides(1, LY)):\n    y[0, 0] = x[0, 0, 0]\n"
    )
    sizes = [trial.sizes for trial in edge_trials(kernel, {"B": 2})]
    assert {one["B"] for one in sizes} == {2}
    assert {0, 1, 33} <= {one["C"] for one in sizes}
    for one in sizes:
        assert one["LD"] >= one["C"] and one["LY"] >= one["R"] and one["P"] >= one["R"] * one["C"]
