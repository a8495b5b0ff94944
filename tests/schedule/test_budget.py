"""Schedules whose steps are each legal, but which together would take too much."""

import re

import pytest
from support.agree import parsed
from support.service import kernel

import lanewise
from lanewise import schedule
from lanewise.ir import I64, Var, build
from lanewise.options import Options
from lanewise.passes.shared import analyse
from lanewise.schedule import budget
from lanewise.schedule.replay import scheduled

SCALE = kernel()


def taken(steps, source=SCALE, **options):
    return scheduled(analyse(parsed(source), Options(schedule=steps, **options)), None, schedule.STEPS)


def first_refused(steps, words, source=SCALE):
    """The number of the step that the error names, once those before it are seen to pass."""
    with pytest.raises(lanewise.ScheduleError, match=rf"{words}.*\[too-large\]") as error:
        taken(steps, source)
    number = int(re.match(r"step (\d+) ", str(error.value))[1])
    assert len(taken(steps[: number - 1], source).steps) == number - 1
    return number


def splits(count):
    return [{"step": "split", "loop": "i", "factor": 3, "name": f"b{at}"} for at in range(count)]


def test_copies_are_charged_before_they_are_made():
    with pytest.raises(lanewise.ScheduleError, match="would copy more than 100000 operations"):
        taken([{"step": "unroll", "loop": "i"}], bind={"N": 1 << 40})


def test_copies_add_up_over_the_steps(monkeypatch):
    source = "def many(y: i32[3, N]):\n" + "".join(f" for i in range({k}, N):\n  y[{k}, i] = i\n" for k in range(3))
    steps = [{"step": "unroll", "loop": id_, "factor": 8} for id_ in ("i", "i#2", "i#3")]
    monkeypatch.setattr(budget, "MOST_COPIED", taken(steps[:2], source).copied)
    assert first_refused(steps, "would copy", source) == 3


def test_a_helper_counts_as_if_inlined():
    def source(lines):
        return (
            "def helper(v: f32):\n"
            + " v = v * v + 1\n" * lines
            + " return v\n"
            + SCALE.replace("2 * x[i]", "helper(x[i])")
        )

    steps = [{"step": "unroll", "loop": "i", "factor": 64}]
    assert taken(steps, source(1)).steps
    assert first_refused(steps, "would copy", source(300)) == 1


def test_what_steps_add_without_copying_is_bounded(monkeypatch):
    monkeypatch.setattr(budget, "MOST_ADDED", 100)
    assert first_refused([{"step": "prefetch", "loop": "i", "along": "i", "distance": 1}] * 50, "adds more") > 1


def test_rewriting_one_nest_over_and_over_is_bounded(monkeypatch):
    monkeypatch.setattr(budget, "MOST_REWRITTEN", 1000)
    source = "def nest(y: f32[N, N]):\n for i in range(N):\n  for j in range(N):\n   y[i, j] = 0\n"
    there_and_back = [{"step": "reorder", "loops": order} for order in (["i/j", "i"], ["i", "i/j"])]
    assert first_refused(there_and_back * 200, "add up to more", source) > 2


def test_depth_is_bounded():
    steps = [
        {"step": "specialize", "loop": "i", "when": [{"loop": "i", "at_most": n}], "name": f"n{n}"} for n in range(200)
    ]
    assert budget.DEEPEST - 10 < first_refused(steps, "nest more than 96 deep") <= budget.DEEPEST


def test_bounds_that_double_are_stopped():
    steps = [{"step": "unroll", "loop": "i" + "@rest" * at, "factor": 3} for at in range(60)]
    assert first_refused(steps, "the bounds of a loop") > 2


def test_a_deep_kernel_still_takes_steps():
    branches = "".join(" " * depth + f"if x[i] > {depth}:\n" for depth in range(2, 80))
    source = f"def deep(x: f32[N]):\n for i in range(N):\n{branches}{' ' * 80}x[i] = {'abs(' * 25}x[i]{')' * 25}\n"
    program = taken(splits(2), source)
    assert budget.size_of(*program.kernel.body).depth > budget.DEEPEST


def test_counting_stops_at_the_limit():
    shared = Var("v", I64)
    for _ in range(200):
        shared = build.mul(shared, shared)
    assert 1000 < budget.size_of(shared, limit=1000).operations < 4000
