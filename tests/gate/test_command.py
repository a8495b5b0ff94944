"""`lanewise check` itself: its files, settings, baseline and exit codes."""

import json
import os
import pty
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest
from support.gate import V3, places, recurrence, saxpy, write
from support.service import LANEWISE

BASELINE = Path("lanewise-baseline.json")
BOTH = ("-t", V3, "-t", "cpu:aarch64")

# Written by release 0.1.0, and never to be edited: every later release must read it.
FORMAT_1 = """{"format": 1, "files": {"k.lw": {"saxpy": {"cpu:x86-64-v3": {
  "decisions": [{"id": "saxpy/i:vectorize", "kind": "vectorize", "subject": "i", "outcome": "applied",
                 "code": "contiguous", "width": 8}],
  "buffers": ["x", "y"],
  "loops": [{"path": "i", "writes": ["y"], "reads": ["a", "x"], "walks": ["x.0", "y.0"], "bounds": ["N"],
             "shape": "0a1b2c3d"}]}}}}}
"""


def recorded():
    files = json.loads(BASELINE.read_bytes())["files"]
    return [(file, kernel, target) for file in files for kernel in files[file] for target in files[file][kernel]]


def test_the_baseline_is_sorted_and_holds_every_kernel(gate):
    write("b.lw", saxpy("two") + "def helper(v: f32):\n    return v\n" + saxpy("one"))
    write("größe/a b.lw", saxpy("naïve"))
    gate.record("größe", "b.lw", *BOTH)
    kernels = [("b.lw", "one"), ("b.lw", "two"), ("größe/a b.lw", "naïve")]
    assert recorded() == [(*kernel, target) for kernel in kernels for target in ("cpu:aarch64", V3)]


def test_moving_lines_does_not_change_the_baseline(gate):
    write("k.lw", saxpy())
    gate.record("k.lw", "-t", V3)
    first = BASELINE.read_bytes()
    write("k.lw", "\n# A comment\n" + saxpy())
    gate.record("k.lw", "-t", V3)
    assert BASELINE.read_bytes() == first


@pytest.mark.parametrize("saved", [FORMAT_1, "\ufeff" + FORMAT_1.replace("\n", "\r\n").replace("  ", "\t")])
def test_a_baseline_of_the_first_format_is_read(gate, saved):
    write(BASELINE, saved)
    write("k.lw", saxpy())
    assert gate.findings("k.lw", "-t", V3) == []
    write("k.lw", recurrence())
    assert places(gate.findings("k.lw", "-t", V3)) == {("missed", 2)}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{\n<<<<<<< ours\n"format": 1}', "line 2"),
        ("[]", "no `format`"),
        ('{"format": 3}', "has format 3"),
        (FORMAT_1.replace('"applied"', '"done"'), "k.lw > saxpy > cpu:x86-64-v3 > decisions > 0 > outcome"),
    ],
)
def test_a_broken_baseline_is_named_and_never_overwritten(gate, text, message):
    write("k.lw", saxpy())
    write(BASELINE, text)
    run = gate("k.lw", "-t", V3, "--update")
    assert (run.status, BASELINE.read_text()) == (2, text)
    assert message in run.err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("k.lw -t cpu --update", V3),
        ("k.lw -t cpu:z80 --update", "unknown target"),
        ("k.lw --update", "name a target"),
        (f"-t {V3} --update", "name the files"),
        (f"k.lw -t {V3}", "no baseline"),
        (f"other.lw -t {V3} --update", "no file other.lw"),
        (f"empty -t {V3} --update", "no kernel file"),
        (f"k.lw -t {V3} --update --format xml", "junit"),
        (f"k.lw -t {V3} --update --report sarif", "FORMAT=PATH"),
        (f"k.lw -t {V3} --update --output k.lw", "overwrite"),
        (f"k.lw -t {V3} --update --math quick", "strict"),
        (f"k.lw -t {V3} --update --server localhost", "http://"),
    ],
)
def test_wrong_usage_exits_with_2(gate, arguments, message):
    write("k.lw", saxpy())
    Path("empty").mkdir()
    run = gate(*arguments.split())
    assert (run.status, run.out, BASELINE.exists()) == (2, "", False)
    assert message in run.err


def test_pyproject_gives_the_arguments_from_any_folder(gate, monkeypatch):
    write("pyproject.toml", f'\ufeff[tool.lanewise]\r\nfiles = ["ops/**/*.lw"]\r\ntargets = ["{V3}"]\r\n')
    write("ops/deep/k.lw", saxpy())
    write("ops/pyproject.toml", "[project]\n")
    gate.record()
    assert recorded() == [("ops/deep/k.lw", "saxpy", V3)]
    write("ops/deep/k.lw", recurrence())
    monkeypatch.chdir("ops")
    assert {finding["file"] for finding in gate.findings()} == {"deep/k.lw"}


def test_options_come_from_pyproject_and_flags_win(gate):
    write("k.lw", "def k(x: f32[N], y: f32[1]):\n    for i in range(N):\n        y[0] += x[i]\n")
    gate.record("k.lw", "-t", V3)
    write("pyproject.toml", '[tool.lanewise]\noptions = { math = "strict" }\n')
    assert places(gate.findings("k.lw", "-t", V3)) == {("missed", 2)}
    assert gate.findings("k.lw", "-t", V3, "--math", "default") == []


@pytest.mark.parametrize(
    ("table", "message"), [("target = []", "targets"), ('files = "k"', "tool.lanewise.files"), ("=", "line 2")]
)
def test_a_fault_in_pyproject_is_named(gate, table, message):
    write("pyproject.toml", f"[tool.lanewise]\n{table}\n")
    run = gate()
    assert run.status == 2
    assert message in run.err


@pytest.mark.parametrize(("broken", "line"), [(saxpy(value="x[i + 1]"), 3), (saxpy().replace("N):\n ", "N)\n "), 2)])
def test_a_kernel_that_stops_compiling_fails_and_is_not_recorded(gate, broken, line):
    findings = gate.edit(saxpy() + saxpy("other"), broken + saxpy("other"))
    assert [(each["code"], each["line"]) for each in findings] == [("does-not-compile", line)]
    before = BASELINE.read_bytes()
    assert gate("k.lw", "-t", V3, "--update").status == 1
    assert BASELINE.read_bytes() == before


def test_a_fault_is_laid_on_its_own_kernel_and_a_helpers_is_reported_once(gate):
    helper = "def twice(v: f32):\n    return 2 * v\n"
    before = saxpy("one") + helper + saxpy("two", "twice(x[i])") + saxpy("three")
    findings = gate.edit(before, before.replace("twice(x[i])", "twice(q)"))
    assert [(each["kernel"], each["line"]) for each in findings] == [("two", 8)]
    write("k.lw", before.replace("2 * v", "2 * q"))
    assert [each["line"] for each in gate.findings("k.lw", "-t", V3)] == [5]


def test_a_vanished_kernel_fails_until_it_is_dropped(gate):
    findings = gate.edit(saxpy("one") + saxpy("two"), saxpy("two"))
    assert [(each["code"], each["kernel"]) for each in findings] == [("vanished", "one")]
    gate.record("k.lw", "-t", V3)
    assert recorded() == [("k.lw", "two", V3)]


def test_other_files_and_targets_are_left_alone_unless_the_file_is_gone(gate):
    write("a.lw", saxpy("one"))
    write("b.lw", saxpy("two"))
    gate.record(".", *BOTH)
    everything = recorded()
    gate.record("a.lw", "-t", V3)
    assert recorded() == everything
    Path("b.lw").unlink()
    for files in (["a.lw"], ["a.lw", "b.lw"]):
        assert [(each["code"], each["file"]) for each in gate.findings(*files, "-t", V3)] == [("vanished", "b.lw")]


def test_a_kernel_is_followed_to_another_file(gate):
    write("a.lw", saxpy())
    gate.record(".", "-t", V3)
    Path("a.lw").rename("b.lw")
    assert gate.findings(".", "-t", V3) == []
    write("b.lw", recurrence())
    assert places(gate.findings(".", "-t", V3)) == {("missed", 2)}


def test_update_accepts_a_regression(gate):
    assert gate.edit(saxpy(), recurrence())
    run = gate("k.lw", "-t", V3, "--update")
    assert (run.status, "(accepted)" in run.out) == (0, True)
    assert gate.findings("k.lw", "-t", V3, verdict=None) == []


def test_several_processes_give_the_same_baseline_and_a_terminal_gets_a_bar(gate):
    write("k.lw", "".join(saxpy(f"k{at}") if at % 2 else recurrence(f"k{at}") for at in range(4)))
    screen, terminal = pty.openpty()
    command = [LANEWISE, "check", "k.lw", "-t", V3, "--update", "--jobs", "2"]
    with subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=terminal, env=os.environ | {"TERM": "xterm"}
    ) as run:
        os.close(terminal)
        shown = b""
        with suppress(OSError):  # how a terminal says that it has closed
            while more := os.read(screen, 4096):
                shown += more
    os.close(screen)
    assert (run.returncode, b"Compiling 4" in shown) == (0, True)
    gate.record("k.lw", "-t", V3, "--jobs", "1", "--baseline", "alone.json")
    assert Path("alone.json").read_bytes() == BASELINE.read_bytes()


def test_the_allowed_slowdown_comes_from_pyproject_and_the_flag_wins(gate):
    (finding,) = gate.edit(saxpy(), saxpy(value="exp(sin(a * x[i]))"))
    assert finding["code"] == "slower"
    write("pyproject.toml", "[tool.lanewise]\nmax-slowdown = 1000\n")
    assert gate("k.lw", "-t", V3).status == 0
    assert [gate("k.lw", "-t", V3, "--max-slowdown", each).status for each in ("1.5", "0.5", "nan")] == [1, 2, 2]
