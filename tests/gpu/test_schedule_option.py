"""The option `schedule` and the artifacts `ir` and `schedule`, on GPUs."""

import json
import re

import numpy as np
import pytest
from support.gpu_cases import PATHS, roles
from support.gpu_plans import CUDA, INTEL, as_json, source_only
from support.ptx import emulable
from support.service import run_cli
from support.tools import need

import lanewise
from lanewise.gpu.steps import Grid, Host, Share, Slices, Teams
from lanewise.passes.shared import SHARED
from lanewise.schedule import Split

SOURCES = {CUDA: "cuda", INTEL: "opencl"}
ROW_SUMS = """def k(x: f32[R, C].strides(0, 0), y: f32[R]):
    for r in range(R):
        s = 0.0
        for c in range(C):
            s += x[r, c]
        y[r] = s
"""
ROWS = ("r",)


def compiled(source, target=CUDA, schedule=None, **rest):
    options = {} if schedule is None else {"schedule": schedule}
    with source_only():
        return lanewise.compile(source, target=target, options=options, **rest)


@pytest.mark.parametrize("target", SOURCES)
@pytest.mark.parametrize("name", PATHS)
def test_a_replay_gives_the_same_code_and_decisions(name, target):
    source, emit = PATHS[name].source, [SOURCES[target], "launch", "ir", "schedule"]
    first = compiled(source, target, emit=emit)
    again = compiled(source, target, json.loads(first.artifact("schedule")), emit=emit)
    assert (again.artifacts, again.decisions) == (first.artifacts, first.decisions)


@pytest.mark.parametrize("target", SOURCES)
def test_the_schedule_is_in_the_cache_key(target):
    schedules = [None, [], as_json([Grid(ROWS)]), as_json([Teams(ROWS)])]
    assert len({compiled(ROW_SUMS, target, each).id for each in schedules}) == len(schedules)


@pytest.mark.parametrize(
    ("steps", "rows", "columns"),
    [
        ([], "not-scheduled", "not-scheduled"),
        ([Grid(ROWS)], "grid", "other-loop"),
        ([Teams(ROWS), Share("r/c")], "teams", "team"),
        ([Share("r/c")], "other-loop", "one-group"),
        ([Host("r"), Slices("r/c", "threads", 64, 1)], "other-loop", "slices"),
        ([Split("r", 4), Grid(("r@block",))], "grid", "other-loop"),
    ],
)
def test_the_decisions_follow_the_steps(steps, rows, columns):
    codes = {each.id: each.code for each in compiled(ROW_SUMS, schedule=as_json(steps)).decisions}
    assert (codes["k/r:parallelize"], codes["k/r/c:parallelize"]) == (rows, columns)


@pytest.mark.parametrize(
    ("steps", "launched"),
    [
        ([Split("r/c", 3)], "serial"),
        ([Split("r/c", 64), Teams(ROWS), Share("r/c@block")], "rows"),
        ([Grid(ROWS), Slices("r/c", "threads", 1 << 14, 1)], "map rows"),
        ([Split("r/c", 500), Host("r"), Host("r/c@block")], "serial"),
    ],
)
def test_a_long_sum_stays_accurate(steps, launched):
    need("g++")
    with emulable():
        result = lanewise.compile(ROW_SUMS, target=CUDA, options={"schedule": as_json(steps)})
    kernel, y = result.load(emulate=True), np.zeros(1, "f4")
    kernel(np.broadcast_to(np.float32(0.1), (1, 10**6)), y)
    assert roles(kernel.launched) == launched
    assert y[0] == pytest.approx(1e6 * float(np.float32(0.1)), rel=5e-6)


@pytest.mark.parametrize(
    ("target", "schedule", "message"),
    [
        (CUDA, [{"step": "vectorize", "loop": "r", "width": 4}], "step 1 is a 'vectorize'; this target has split"),
        (CUDA, [{"step": "subgroup-tiles", "loops": ["r", "r/c"]}], "step 1 is a 'subgroup-tiles'"),
        (INTEL, [{"step": "vectorize", "loop": "r", "width": 4}], "step 1 is a 'vectorize'"),
        (CUDA, [{"step": "grid", "loops": []}], r"step 1 \(grid\) has a bad field loops"),
        (CUDA, as_json([Slices("r/c", "teams", 1 << 25, 1)]), r"step 1 \(slices\) has a bad field jobs"),
        (INTEL, as_json(Split("r", 2, f"n{at}") for at in range(200)), r"step \d+ \(split\) .* \[too-large\]"),
    ],
)
def test_a_foreign_malformed_or_oversized_step_is_named(target, schedule, message):
    with pytest.raises(lanewise.ScheduleError, match=message):
        compiled(ROW_SUMS, target, schedule)


def test_print_after_shows_each_pass_and_where_the_loops_run(tmp_path):
    (tmp_path / "k.lw").write_text(ROW_SUMS)
    (tmp_path / "steps.json").write_text(json.dumps(as_json([Teams(ROWS), Share("r/c")])))
    run = run_cli("compile", "k.lw", "-t", CUDA, "--schedule", "steps.json", "--print-after", "all", cwd=tmp_path)
    names = re.findall(r"^# after (\S+)$", run.stderr, re.MULTILINE)
    assert names == [*(each.name for each in SHARED), "zero-fill", "multiply-add", "schedule"]
    assert re.findall(r"# (r\S*: .+)", run.stderr) == ["r: teams", "r/c: share"]
