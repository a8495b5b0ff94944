"""A candidate's values are checked. A miscompile is played by compiling other source in the candidate's place."""

import ctypes
from dataclasses import replace

import numpy as np
import pytest

from lanewise import pipeline
from lanewise.frontend import parse
from lanewise.request import prepare
from lanewise.tune import arena
from lanewise.tune.answers import answers
from lanewise.tune.leeway import leeway_of
from lanewise.tune.samples import Samples
from lanewise.tune.search import Bug, Skipped

SUMS = """
def sums(x: f32[N], total: f32[1], twice: f32[N]):
    s = 0.0
    for i in range(N):
        s += x[i]
        twice[i] += x[i] * 2.0
    total[0] = s
"""
HELPED = """
def half(v: f32):
    return v * 0.5
""" + SUMS.replace("= s\n", "= half(s)\n")
NARROW = [{"step": "vectorize", "loop": "i", "width": 2}]


@pytest.mark.parametrize(
    ("source", "math", "buffers", "can_jump"),
    [
        (SUMS, "default", {"total"}, False),
        (SUMS, "strict", set(), False),
        (SUMS, "fast", {"total", "twice"}, False),
        (HELPED, "default", {"total"}, False),
        (SUMS.replace("= s\n", "= 1.0 if s > 0 else 2.0\n"), "default", {"total", "twice"}, True),
    ],
)
def test_only_what_follows_from_a_freedom_may_differ(source, math, buffers, can_jump):
    leeway = leeway_of(parse(source)[0], math)
    assert (leeway.buffers, leeway.can_jump) == (buffers, can_jump)


@pytest.fixture(scope="module")
def ring():
    request, kernel = prepare(SUMS, emit=["library"]), parse(SUMS)[0]
    default = pipeline.run(request)
    return arena.Arena(request, kernel, default, Samples(kernel, {"N": 300_000}, {}, 0)), default


def miscompile(monkeypatch, old, new):
    run = pipeline.run
    monkeypatch.setattr(pipeline, "run", lambda request: run(replace(request, source=SUMS.replace(old, new))))


def test_a_sum_in_another_order_passes_and_is_timed_only_once(ring):
    judge, default = ring
    result, _ = judge.challenge([], default)
    assert result.artifact("library") != default.artifact("library")
    with pytest.raises(Skipped, match="same code"):
        judge.challenge([], default)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("2.0", "2.0000002", "of twice is"),
        ("s += x[i]", "s += x[i] * 1.001", "of total is"),
        ("s += x[i]", "s += x[i] if i < N - 2 else 0.0", "of total is"),
    ],
)
def test_wrong_values_are_a_bug(ring, monkeypatch, old, new, message):
    miscompile(monkeypatch, old, new)
    with pytest.raises(Bug, match=message):
        ring[0].challenge(NARROW, ring[1])


def test_a_kernel_that_magnifies_roundings_gets_more_room():
    (total,) = (buffer for buffer in parse(SUMS)[0].buffers if buffer.name == "total")
    wanted, got = np.float32([1]), np.float32([1.01])

    def fault(nudged):
        (answer,) = answers([total], leeway_of(parse(SUMS)[0], "default"), {"total": wanted}, {"total": nudged})
        return answer.fault(got)

    assert fault(wanted)
    assert not fault(np.float32([1.001]))


def test_a_crash_is_a_bug(ring, monkeypatch):
    monkeypatch.setattr(Samples, "results", lambda *_: ctypes.string_at(0))
    with pytest.raises(Bug, match="SIGSEGV"):
        ring[0].challenge(NARROW, ring[1])


def test_an_illegal_step_is_no_bug(ring):
    with pytest.raises(Skipped, match="illegal"):
        ring[0].challenge([{"step": "peel", "loop": "nowhere"}], ring[1])


def test_the_interpreter_has_the_last_word(ring):
    with pytest.raises(Bug, match="disagrees with the interpreter"):
        ring[0].verify(pipeline.run(prepare(SUMS.replace("2.0", "3.0"))))


def test_every_timed_call_starts_from_the_same_data(ring, monkeypatch):
    def turn(run, _, reset):
        reset()
        start = run.args[2].sum(dtype=np.float64)
        run()
        return start

    monkeypatch.setattr(arena, "median_seconds", turn)
    score = ring[0].rematch(ring[1], ring[1])
    assert (score.speedup, score.incumbent) == (1, score.challenger)
