"""`timetile`, `recompute` and `skew` with random fields on random grids give the interpreter's values, or are blocked.

LANEWISE_TEST_EXAMPLES and LANEWISE_TEST_SEED set the number of cases and the first one, for long runs.
"""

import json
import os
from dataclasses import replace
from random import Random

import pytest
from support.agree import agree_on, parsed, trials_of
from support.cpp import Builder
from support.random_kernels import numbered_case
from support.random_schedules import grid_schedule

from lanewise.analysis import costs

EXAMPLES = int(os.environ.get("LANEWISE_TEST_EXAMPLES", 8))
FIRST = int(os.environ.get("LANEWISE_TEST_SEED", 0)) * 1_000_000

STEP_FOR = {"time_steps": "timetile", "pipeline": "recompute", "table": "skew", "filtered_rows": "skew"}
# By the number of axes: sizes with room for several parts, bands and strips, and some with none.
SIZES = {
    1: [(0,), (3,), (61,), (203,)],
    2: [(0, 5), (9, 0), (5, 3), (37, 23), (70, 9), (18, 41)],
    3: [(2, 2, 2), (41, 9, 2), (19, 14, 1)],
}


def scheduled_cases(shape, count):
    """Those in which the shape's step is legal."""
    for number in range(FIRST, FIRST + 40 * count):
        case = numbered_case(number, [shape])
        schedule = grid_schedule(case.source, case.math, Random(number), STEP_FOR[shape])
        if schedule:
            yield number, case, schedule
            if not (count := count - 1):
                return
    pytest.fail(f"`{STEP_FOR[shape]}` is too seldom legal")


def check(number, case, schedule, target="cpu", **rest):
    axes = [name for name in "MNK" if name in {size.name for size in parsed(case.source).sizes}]
    trials = trials_of(case.source, [dict(zip(axes, each, strict=True)) for each in SIZES[len(axes)]], "whole")
    trials += [replace(trials[-1], aliases=x.aliases, may_refuse=True) for x in case.trials if x.aliases]
    trials = [replace(each, iterations=200_000) for each in trials]
    try:
        agree_on(trials, case.source, target, options={"math": case.math, "schedule": schedule}, **rest)
    except Exception as error:
        error.add_note(f"in case {number}, with the schedule {json.dumps(schedule)}")
        raise


@pytest.fixture(autouse=True)
def with_threads(monkeypatch):
    monkeypatch.setattr(costs, "THREAD_WORK", 0)


@pytest.mark.parametrize("shape", STEP_FOR)
def test_the_values(shape):
    for each in scheduled_cases(shape, EXAMPLES):
        check(*each)


@pytest.mark.parametrize("shape", STEP_FOR)
def test_the_values_through_mlir(shape):
    for each in scheduled_cases(shape, max(EXAMPLES // 4, 1)):
        check(*each, "mlir")


@pytest.mark.parametrize("shape", STEP_FOR)
def test_the_values_of_the_cpp(shape, tmp_path):
    for each in scheduled_cases(shape, max(EXAMPLES // 8, 1)):
        check(*each, emit=["cpp"], load=Builder(tmp_path, "g++", "-O1", "-fopenmp").load)
