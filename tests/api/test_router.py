import pytest
from support.service import ROOT, kernel

import lanewise

pytestmark = pytest.mark.usefixtures("probe")

SMOOTH = (ROOT / "examples/smooth.lw").read_text()
MATMUL = """\
def matmul(a: f32[N, N], b: f32[N, N], c: f32[N, N]):
    for i in range(N):
        for j in range(N):
            for k in range(N):
                c[i, j] += a[i, k] * b[k, j]
"""
SCANS = """\
def scans(x: f32[R, C]):
    for r in range(R):
        for c in range(1, C):
            x[r, c] += x[r, c - 1]
"""
STEPS = """\
def steps(x: f32[T, C]):
    for t in range(1, T):
        for c in range(C):
            x[t, c] = x[t - 1, c] * 2
"""
SUM = "def total(x: f32[N], s: f32[1]):\n    for i in range(N):\n        s[0] += x[i]\n"


def routed(source, targets=("fakegpu", "probe"), emit=None, **options):
    result = lanewise.compile(source, target=list(targets), emit=emit, options=options)
    (decision,) = (decision for decision in result.decisions if decision.kind == "route")
    verdicts = {each["target"]: each for each in decision.details["candidates"]}
    assert [target for target, verdict in verdicts.items() if verdict["outcome"] == "won"] == [result.target]
    assert len(verdicts) == len(targets) and all(verdict["reason"] for verdict in verdicts.values())
    return result.target, decision, verdicts


@pytest.mark.parametrize(
    ("source", "options", "winner"),
    [
        (kernel(), {"sizes": {"N": 100}}, "probe"),
        (kernel(), {"sizes": {"N": 0}}, "probe"),
        (kernel(), {"sizes": {"N": 10**8}}, "fakegpu"),
        (kernel(), {"bind": {"N": 10**8}}, "fakegpu"),
        (MATMUL, {"sizes": {"N": 16}}, "probe"),
        (MATMUL, {"sizes": {"N": 2048}}, "fakegpu"),
        (MATMUL, {"sizes": {"N": 2**47}}, "fakegpu"),
        (SCANS, {"sizes": {"R": 4, "C": 10**7}}, "probe"),
        (SCANS, {"sizes": {"R": 10**6, "C": 40}}, "fakegpu"),
        (STEPS, {"sizes": {"T": 10**5, "C": 1000}}, "probe"),
        (STEPS, {"sizes": {"T": 10, "C": 10**7}}, "fakegpu"),
        (SUM, {"sizes": {"N": 10**8}}, "fakegpu"),
        (SUM, {"sizes": {"N": 10**8}, "math": "strict"}, "probe"),
    ],
)
def test_the_work_and_its_parallelism_decide(source, options, winner):
    assert routed(source, **options)[0] == routed(source, ("probe", "fakegpu"), **options)[0] == winner


def test_a_recurrence_goes_to_the_cpu_and_the_reason_names_it():
    target, decision, _ = routed(SMOOTH, sizes={"N": 10**9})
    assert (target, decision.code, decision.subject) == ("probe", "serial", "smooth")
    assert "y[i - 1]" in decision.reason


def test_an_assumed_size_is_reported():
    assert routed(SCANS, sizes={"R": 4})[1].details["assumed_sizes"] == ["C"]


def test_an_unavailable_or_broken_back_end_is_passed_over():
    target, decision, verdicts = routed(kernel(), ("absent", "broken", "probe"))
    assert (target, decision.code, verdicts["broken"]["code"]) == ("probe", "only-candidate", "unavailable")
    assert "install-absent" in verdicts["absent"]["reason"]
    with pytest.raises(lanewise.RequestError, match="install-absent"):
        routed(kernel(), ("absent", "broken"))


def test_a_back_end_that_refuses_the_kernel_or_lacks_the_artifacts_gives_way():
    doubles, large = kernel().replace("f32", "f64"), {"N": 10**8}
    assert "no f64" in routed(doubles, sizes=large)[2]["fakegpu"]["reason"]
    assert routed(kernel(), emit=["environment"], sizes=large)[0] == "probe"
    with pytest.raises(lanewise.CompileError, match="no f64"):
        routed(doubles, ["fakegpu"])


def test_of_equals_the_first_listed_wins():
    assert routed(kernel(), ("probe:other", "probe"))[0] == "probe:other"
