"""Random legal steps on random kernels give the interpreter's values.

LANEWISE_TEST_EXAMPLES and LANEWISE_TEST_SEED set the number of cases and the first one, for long runs.
"""

import json
import os
from itertools import islice
from pathlib import Path
from random import Random

import pytest
from support.agree import agree_on, parsed, trials_of
from support.random_kernels import LOOPS, PRODUCTS, Case, numbered_case
from support.random_schedules import random_schedule

from lanewise.analysis import costs
from lanewise.schedule import STEPS

EXAMPLES = int(os.environ.get("LANEWISE_TEST_EXAMPLES", 80))
FIRST = int(os.environ.get("LANEWISE_TEST_SEED", 0)) * 1_000_000

# Steps meet their corners in these more often than in a random kernel.
_FUNCTIONS = Path(__file__).with_name("awkward.lw").read_text("utf-8").split("\n\n\n")
AWKWARD = ["\n\n\n".join([*_FUNCTIONS[:2], kernel]) for kernel in _FUNCTIONS[2:]]

# Each with the shape of kernel in which it most often is.
SELDOM_LEGAL = {
    "preload": "recurrence",
    "cut": "recurrence",
    "forward": "recurrence",
    "guess": "filters",
    "merge": "rows",
    "privatize": "counts",
    "extract": "triangle",
    "separate": "triangle",
    "promote": "factorization",
    "hoist": "cosine",
    "pad": "padded_convolution",
    "delinearize": "transpose",
    "timetile": "time_steps",
    "recompute": "pipeline",
    "skew": "table",
}


def case_of(number):
    if number % 4 == 3:
        return numbered_case(number, LOOPS)
    if number % 8 == 5:
        return numbered_case(number, PRODUCTS)
    if number % 2:
        return numbered_case(number)
    rng, source = Random(number), AWKWARD[number // 2 % len(AWKWARD)]
    names = [size.name for size in parsed(source).sizes]
    lengths = [(0, 1, 2), (0, 1, 5, 9), (3, 7, 8), (2, 17, 19), (9, 16, 33)[: 5 - len(names)]]
    sizes = [{name: rng.choice(choices) for name in names} for choices in lengths]
    return Case(source, tuple(trials_of(source, sizes, "whole")), rng.choice(["default", "default", "strict"]))


def checked_schedule(number):
    case = case_of(number)
    schedule = random_schedule(case.source, case.math, Random(number))
    try:
        agree_on(case.trials, case.source, options={"math": case.math, "schedule": schedule}, refused=None)
    except Exception as error:
        error.add_note(f"in case {number}, with the schedule {json.dumps(schedule)}")
        raise
    return schedule


def test_random_schedules_keep_the_values(monkeypatch):
    monkeypatch.setattr(costs, "THREAD_WORK", 0)
    taken = {step["step"] for number in range(FIRST, FIRST + EXAMPLES) for step in checked_schedule(number)}
    assert taken >= {kind.kind() for kind in STEPS} - {*SELDOM_LEGAL, "dot"}


@pytest.mark.parametrize("kind", SELDOM_LEGAL)
def test_a_step_that_is_seldom_legal_keeps_the_values(kind):
    count = max(EXAMPLES // 25, 1)
    cases = (numbered_case(number, [SELDOM_LEGAL[kind]]) for number in range(FIRST, FIRST + 70 * count))
    schedules = ((case, random_schedule(case.source, case.math, Random(at), kind)) for at, case in enumerate(cases))
    found = list(islice(((case, steps) for case, steps in schedules if kind in (x["step"] for x in steps)), count))
    assert len(found) == count
    for case, schedule in found:
        agree_on(case.trials, case.source, options={"math": case.math, "schedule": schedule}, refused=None)


NARROW = """def narrow(a: u8[M, K], b: i8[N, K], h: bf16[K, N], zero: i32, y: i32[M, N], z: f32[N]):
    for i in range(M):
        for j in range(N):
            s, t = i32(0), u32(1)
            for k in range(K - 1, -1, -1):
                low = i32(a[i, k] & 15) - zero
                s += low * i32(b[j, k])
                t -= u32(a[i, k] >> 4)
            for k in range(1, K):
                s += i32(b[j, k]) * i32(b[j, k - 1] >> 1)
            y[i, j] = s ^ i32(t)
    for j in range(N):
        total = 0.0
        for k in range(K):
            total += h[k, j] * h[k, 0]
        z[j] = total
"""


def test_steps_after_a_dot_keep_the_values():
    trials = trials_of(NARROW, [{"M": 3, "N": 5, "K": k} for k in (0, 1, 6, 39)], "whole")
    schedules = [random_schedule(NARROW, "default", Random(FIRST + at), "dot") for at in range(EXAMPLES // 5)]
    assert any(steps[0]["step"] == "dot" for steps in schedules if steps)
    for schedule in schedules:
        agree_on(trials, NARROW, options={"schedule": schedule})
