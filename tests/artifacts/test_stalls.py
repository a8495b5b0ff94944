"""After a team has stalled, the caller runs the same shares itself. The OpenMP library and its clock are mocks."""

from pathlib import Path

import pytest
from support.tools import need, run

import lanewise

TOTAL = "def total(x: f32[N], y: f32[1]):\n    y[0] = 0\n    for i in range(N):\n        y[0] += x[i]\n"


@pytest.mark.parametrize(("target", "artifact"), [("cpu", "object"), ("mlir", "asm"), ("cpu", "cpp")])
def test_a_stall_pauses_the_threads_and_keeps_the_result(tmp_path, target, artifact):
    compiler, kernel = need("clang-22" if artifact == "asm" else "g++"), tmp_path / "total.o"
    made = kernel.with_suffix({"object": ".o", "asm": ".s", "cpp": ".cpp"}[artifact])
    made.write_bytes(lanewise.compile(TOTAL, target=target, emit=[artifact]).artifact(artifact))
    if made != kernel:
        run(compiler, *["-std=c++17", "-fopenmp"] * (artifact == "cpp"), "-c", made, "-o", kernel)
    run(need("g++"), Path(__file__).with_name("stalls.cpp"), kernel, "-o", tmp_path / "stalls")
    teams, results = zip(*(line.split() for line in run(tmp_path / "stalls").splitlines()), strict=True)
    # Quick calls; a stall; paused; a slow waking; a stall again; paused for longer than before; quick calls.
    assert "".join(teams) == "44" + "4" + "1" + "4" + "4" + "11" + "44"
    assert len(set(results)) == 1
