"""Random legal steps on random kernels give the interpreter's values, whichever way the threads run.

LANEWISE_TEST_EXAMPLES and LANEWISE_TEST_SEED set the number of cases and the first one, for long runs.
"""

import json
import os
import re
from math import prod
from pathlib import Path
from random import Random

import pytest
from lanewise_intel.steps import SubgroupProduct, SubgroupTiles
from support.agree import agree_on, parsed, trials_of
from support.gpu_cases import PATHS, SPREAD
from support.gpu_plans import CUDA, INTEL, source_only
from support.ptx import emulable
from support.random_gpu_schedules import random_schedule
from support.random_kernels import Case, numbered_case
from support.sanitized import emulated_both_ways
from support.tools import need

import lanewise
from lanewise.gpu.pipeline import STEPS
from lanewise.gpu.steps import Product, Transpose

EXAMPLES = int(os.environ.get("LANEWISE_TEST_EXAMPLES", 16))
FIRST = int(os.environ.get("LANEWISE_TEST_SEED", 0)) * 1_000_000
TILES = {CUDA: (Transpose, Product), INTEL: (Transpose, SubgroupTiles, SubgroupProduct)}

_MOST_POINTS = 2000  # on Intel's groups of full size, a launch for each row would take minutes


def functions(folder):
    return (Path(__file__).parents[1] / folder / "awkward.lw").read_text("utf-8").split("\n\n\n")


# Steps meet their corners in these more often than in a random kernel.
_HELPERS, _KERNELS = functions("schedule")[:2], functions("schedule")[2:]
AWKWARD = [
    *("\n\n\n".join([*_HELPERS, kernel]) for kernel in _KERNELS),
    *functions("cuda"),
    *SPREAD.values(),
    *(path.source for path in PATHS.values() if not path.settings and "strides" not in path.source),
]


def case_of(number):
    if number % 2:
        return numbered_case(number)
    rng = Random(number)
    source = rng.choice(AWKWARD)
    names = [size.name for size in parsed(source).sizes]
    lengths = [(0, 1, 2), (0, 1, 5, 9), (3, 4, 8), (2, 17, 19), (16, 20, 36)[: 5 - len(names)]]
    sizes = [{name: rng.choice(choices) for name in names} for choices in lengths]
    return Case(source, tuple(trials_of(source, sizes, "whole")), rng.choice(["default"] * 3 + ["strict"]))


def without_empty_tiles(case, target, schedule):
    """Only the lowering knows whether a load suits a tile."""
    while True:
        try:
            lanewise.compile(case.source, target=target, options={"math": case.math, "schedule": schedule})
        except lanewise.ScheduleError as error:
            assert str(error).endswith("[no-operand]"), error
            del schedule[int(re.match(r"step (\d+)", str(error))[1]) - 1]
        else:
            return schedule


def check(case, target, schedule):
    trials = [each for each in case.trials if target == CUDA or prod(each.sizes.values()) <= _MOST_POINTS]
    try:
        with source_only(small=True):
            options = {"math": case.math, "schedule": without_empty_tiles(case, target, schedule)}
        with emulable(small=True):
            agree_on(trials, case.source, target, options=options, load=emulated_both_ways, refused=None)
    except Exception as error:
        error.add_note(f"with the schedule {json.dumps(schedule)}")
        raise


@pytest.mark.parametrize("number", range(FIRST, FIRST + EXAMPLES))
def test_a_random_schedule_keeps_the_values(number):
    need("g++")
    case, target = case_of(number), CUDA if number % 3 else INTEL
    check(case, target, random_schedule(case.source, case.math, TILES[target], Random(number)))


TWO_STORES = """def k(x: f32[R, C], y: f32[R, C], z: f32[R, C]):
    for r in range(R):
        for c in range(C):
            y[r, c] += x[r, c]
            z[r, c] = 2 * y[r, c]
"""
TURNED = """def k(x: f32[R, C], y: f32[C, R]):
    for r in range(R):
        for c in range(C):
            y[c, r] = x[r, c] + c
"""
# A kernel that each step suits, with sizes at which the launcher takes it.
SUITED = {
    "split": (PATHS["long_rows"].source, {"R": 3, "C": 37}),
    "reorder": (PATHS["recurrence_down_columns"].source, {"R": 5, "C": 9}),
    "distribute": (TWO_STORES, {"R": 3, "C": 9}),
    "peel": (SPREAD["first_apart"], {"R": 3, "C": 19}),
    "forward": (SPREAD["sums_through_memory"], {"N": 99}),
    "scan": (SPREAD["running_choices"], {"N": 99}),
    "histogram": (SPREAD["every_update"], {"N": 99}),
    "collapse": (TWO_STORES, {"R": 3, "C": 9}),
    "host": (PATHS["time_steps"].source, {"N": 19, "T": 3}),
    "grid": (PATHS["mixed_widths"].source, {"R": 3, "C": 18}),
    "teams": (PATHS["row_neighbours"].source, {"R": 3, "C": 19}),
    "slices": (PATHS["whole_array"].source, {"N": 99}),
    "share": (PATHS["until_settled"].source, {"N": 19}),
    "hold": (PATHS["row_passes"].source, {"R": 3, "C": 19}),
    "transpose": (PATHS["transposed"].source, {"B": 2, "R": 17, "C": 20}),
    "product": (PATHS["product"].source, {"M": 17, "N": 20, "K": 5}),
    "subgroup-tiles": (TURNED, {"R": 20, "C": 32}),
}


@pytest.mark.parametrize(
    ("kind", "target"),
    [*((step.kind(), CUDA) for step in (*STEPS, *TILES[CUDA])), ("subgroup-tiles", INTEL), ("product", INTEL)],
)
def test_each_step_keeps_the_values_among_random_others(kind, target):
    """A short run of the test above misses the rarer steps."""
    need("g++")
    (source, sizes), rng = SUITED[kind], Random(FIRST)
    case = Case(source, tuple(trials_of(source, [sizes], "whole")), "default")
    tiles = [tile for tile in TILES[target] if tile.kind() == kind]  # another tile could take all the calls

    def has_it(schedule):
        return any(step["step"] == kind for step in schedule)

    with source_only(small=True):
        drawn = filter(has_it, (random_schedule(source, case.math, tiles, rng) for _ in range(500)))
        schedule = next(filter(has_it, (without_empty_tiles(case, target, each) for each in drawn)))
    check(case, target, schedule)
