"""The harness in benchmarks/cpu, at tiny sizes. Nothing here depends on a time."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from benchmarks.cpu import report
from benchmarks.cpu.cases import KERNELS, Loops, scaled
from benchmarks.cpu.peers import with_gcc, with_lanewise
from benchmarks.cpu.problem import Problem
from benchmarks.cpu.report import Row, Table
from benchmarks.cpu.sets import CASES


def small(name):
    return Problem.make(name, scaled(CASES[name].sizes, "0.02"))


def test_every_kernel_file_is_in_a_set():
    files = {case.file if isinstance(case, Loops) else name for name, case in CASES.items()}
    assert {path.relative_to(KERNELS).with_suffix("").as_posix() for path in KERNELS.rglob("*.lw")} == files


@pytest.mark.skipif(not shutil.which("g++"), reason="needs g++")
@pytest.mark.parametrize("name", ["causal_attention", "escape_time", "runtime_dependence_check"])
def test_the_loops_as_cpp_give_the_answer(name, tmp_path, monkeypatch):
    monkeypatch.setattr(with_gcc, "CACHE", tmp_path)
    problem = small(name)
    np.testing.assert_allclose(with_gcc.prepare(problem).results(), problem.expected, rtol=1e-3, atol=1e-5)


def test_a_buffer_that_is_updated_is_restored_and_a_wrong_result_refused():
    problem = small("branch_merging")
    prepared = with_lanewise.prepare(problem, "cpu", None)
    outputs = prepared.results()
    prepared.run()
    with pytest.raises(ValueError, match="wrong result"):
        problem.check(outputs)
    prepared.reset()
    prepared.run()
    problem.check(outputs)


def test_the_score_is_against_each_kernels_fastest_peer():
    rows = [
        Row("fir", {}, None, {"Lanewise": 1, "gcc": 8, "numpy": 9}, [], {"numba": "numba"}),
        Row("smooth_rows", {}, None, {"Lanewise": 2, "gcc": 1}, [], {"numba": "numba", "numpy": "scipy"}),
    ]
    text = report.markdown([Table("wide", ["fir", "smooth_rows"], ["Lanewise", "gcc", "numba", "numpy"], rows)])
    assert "| The wide set | 2.00x | smooth_rows, 0.50x | 1 of 2 |" in text
    assert "Numba was left out: numba is not installed" in text
    assert "NumPy was left out of smooth_rows: scipy is not installed" in text


def test_one_command_races_several_sets_and_names_a_missing_peer(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    flags = ["-k", "fir,scans", "-p", "numpy,clang", "--scale", "0.02", "--rounds", "1", "--duration", "0.001"]
    command = [sys.executable, "-m", "benchmarks.cpu", *flags, "-o", tmp_path]
    run = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True, check=True)
    assert "clang was left out: clang++ is not installed" in run.stdout
    sets = json.loads((tmp_path / "race.json").read_text())["sets"]
    assert {name: set(each["rows"][0]["seconds"]) for name, each in sets.items()} == {
        "wide": {"Lanewise", "numpy"},
        "loops": {"Lanewise"},
    }
