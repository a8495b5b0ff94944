"""Kernels that are checked with a schedule file."""

import json

import pytest
from support.gate import V3, recurrence, saxpy, write

TABLE = """
[tool.lanewise]
files = ["k.lw"]
targets = ["cpu:x86-64-v3", "cpu:aarch64"]
[[tool.lanewise.schedules]]
schedule = "steps.json"
kernel = "two"
file = "k.lw"
target = "cpu:x86-64-v3"
"""


def lanes(width):
    return json.dumps([{"step": "vectorize", "loop": "i", "width": width}])


def test_a_flag_gives_one_kernel_a_schedule_or_all(gate):
    write("k.lw", saxpy("one") + saxpy("two"))
    write("steps.json", lanes(4))
    gate.record("k.lw", "-t", V3)
    for flag, kernels in (("two=steps.json", {"two"}), ("steps.json", {"one", "two"})):
        found = gate.findings("k.lw", "-t", V3, "--schedule", flag)
        assert {each["kernel"] for each in found if each["code"] == "narrower"} == kernels


def test_the_table_gives_a_schedule_to_a_kernel_on_a_target(gate):
    write("k.lw", saxpy("one") + saxpy("two"))
    write("pyproject.toml", TABLE)
    write("steps.json", lanes(8))
    gate.record()
    write("steps.json", lanes(2))
    assert [(each["kernel"], each["target"], each["code"]) for each in gate.findings()] == [("two", V3, "narrower")]
    assert gate.findings("-t", "cpu:aarch64") == []


def test_an_edit_that_makes_the_schedule_illegal_is_a_regression(gate):
    write("k.lw", saxpy())
    write("steps.json", lanes(8))
    flags = ("k.lw", "-t", V3, "--schedule", "steps.json")
    gate.record(*flags)
    write("k.lw", recurrence())
    (finding,) = gate.findings(*flags)
    assert (finding["code"], finding["after"]) == ("does-not-compile", "error [bad-schedule]")
    assert "step 1 (vectorize) is not legal" in finding["reason"]


@pytest.mark.parametrize(
    ("flag", "message"),
    [("saxby=steps.json", "`saxby`, which is not being checked"), ("none.json", "none.json"), ("k.lw", "as JSON")],
)
def test_a_schedule_that_cannot_be_used_is_wrong_usage(gate, flag, message):
    write("k.lw", saxpy())
    write("steps.json", lanes(8))
    run = gate("k.lw", "-t", V3, "--update", "--schedule", flag)
    assert run.status == 2
    assert message in run.err
