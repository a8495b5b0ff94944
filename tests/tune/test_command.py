"""`lanewise tune`. A fixed score stands in for each duel."""

import json
from pathlib import Path

import numpy as np
import pytest
from lanewise_service.cli import app
from typer.testing import CliRunner

import lanewise
from lanewise.errors import RequestError
from lanewise.tune.arena import Arena
from lanewise.tune.duel import Score
from lanewise.tune.search import Bug, Search

SCALE = "def scale(a: f32, x: f32[N]):\n    for i in range(N):\n        x[i] *= a\n"
PICK = "def pick(at: i32[N], x: f32[N]):\n    for i in range(N):\n        x[i] = x[at[i] - 200]\n"
STEPS = [{"step": "vectorize", "loop": "i", "width": 2}]
FIRST = ("--size", "N=100", "--schedule", "first.json")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("first.json").write_text(json.dumps(STEPS))


def tune(*flags, source=SCALE):
    Path("k.lw").write_text(source)
    return CliRunner().invoke(app, ["tune", "k.lw", *flags])


def one_candidate(monkeypatch, *, wins):
    """Then the user presses Ctrl+C."""
    judged = Search._wins

    def once(search, steps):
        judged(search, steps)
        raise KeyboardInterrupt

    monkeypatch.setattr(Search, "_wins", once)
    monkeypatch.setattr(Arena, "_duel", lambda *_: [Score(2e-3, 1e-3, 2.0, True) if wins else Score(1, 1, 1, False)])


def default_schedule():
    return lanewise.compile(SCALE, emit=["schedule"]).artifact("schedule")


def test_an_interrupt_keeps_the_winner_in_a_file_that_compile_takes(monkeypatch):
    one_candidate(monkeypatch, wins=True)
    run = tune(*FIRST, "-o", "out/steps.json")
    assert (run.exit_code, run.stderr) == (0, "")
    assert all(text in run.stdout for text in ("interrupted", "2.00x: 1 ms", f"+ {json.dumps(STEPS[0])}"))
    assert json.loads(Path("out/steps.json").read_text()) == STEPS
    assert CliRunner().invoke(app, ["compile", "k.lw", "--schedule", "out/steps.json", "-o", "out"]).exit_code == 0


def test_the_default_is_written_when_nothing_beats_it(monkeypatch):
    one_candidate(monkeypatch, wins=False)
    summary = json.loads(tune(*FIRST, "--json").stdout)
    assert (summary["speedup"], summary["differences"], summary["timed"]) == (1, [], 1)
    assert Path(summary["output"]).read_bytes() == default_schedule()


def test_a_bug_fails_the_command_and_is_not_chosen(monkeypatch):
    def verify(*_):
        raise Bug("x[3] is 0")

    one_candidate(monkeypatch, wins=True)
    monkeypatch.setattr(Arena, "verify", verify)
    run = tune(*FIRST)
    assert run.exit_code == 1
    assert all(text in run.stderr for text in ("COMPILER BUG", "x[3] is 0", json.dumps(STEPS)))
    assert Path("scale.schedule.json").read_bytes() == default_schedule()


def test_a_kernel_that_refuses_made_up_data_takes_the_users():
    flags = ("--size", "N=10", "--budget", "0")
    assert "--input" in str(tune(*flags, source=PICK).exception)
    np.save("at.npy", np.arange(200, 210))
    assert tune(*flags, "--input", "at=at.npy", source=PICK).exit_code == 0


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("", "--size N="),
        ("--size N=5,M=3", "'M'"),
        (f"--size N={2**60}", "memory"),
        ("--size N=5 -t cpu:x86-64-multi", "a schedule for each"),
        ("--size N=5 -t cpu:aarch64", "cannot run cpu:aarch64"),
        ("--size N=5 -t cuda:sm_90", "cuda:sm_90"),
        ("--size N=5 --language llvm", "takes no schedule"),
        ("--size N=5 --bind N=7", "is bound to 7"),
        ("--size N=5 -o .", "is a folder"),
        ("--size N=5 -o k.lw", "would overwrite"),
        ("--size N=5 -o k.lw/steps.json", "cannot be written"),
        ("--size N=5 --input x", "BUFFER=FILE"),
        ("--size N=5 --input x=k.lw", "as a .npy file"),
        ("--size N=5 --input y=x.npy", "unknown buffer"),
        ("--size N=5 --input x=x.npy", "the shape (5,)"),
    ],
)
def test_wrong_usage_is_named(flags, message):
    np.save("x.npy", np.ones(3))
    error = tune(*flags.split()).exception
    assert isinstance(error, RequestError)
    assert message in str(error)
