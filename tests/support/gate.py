"""Runs `lanewise check` in this process, in the current folder."""

import json
import sys
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import pytest
from lanewise_service.cli import main

V3 = "cpu:x86-64-v3"


class Run(NamedTuple):
    status: int
    out: str
    err: str


class Gate:
    def __init__(self, capture):
        self._capture = capture

    def __call__(self, *arguments):
        with mock.patch.object(sys, "argv", ["lanewise", "check", *arguments]), pytest.raises(SystemExit) as ended:
            main()
        return Run(ended.value.code, *self._capture.readouterr())

    def record(self, *arguments):
        run = self(*arguments, "--update")
        assert run.status == 0, run

    def findings(self, *arguments, verdict="regression"):
        run = self(*arguments, "--format", "json")
        assert run.status != 2, run
        report = json.loads(run.out)
        assert run.status == (not report["passed"]) == bool(report["regressions"])
        return [finding for finding in report["findings"] if verdict in (None, finding["verdict"])]

    def edit(self, before, after, target=V3, name="k.lw", verdict="regression"):
        """The findings for `after`, against a baseline of `before`."""
        assert before != after
        write(name, before)
        self.record(name, "-t", target)
        write(name, after)
        return self.findings(name, "-t", target, verdict=verdict)


def write(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(text.encode())


def places(findings):
    return {(finding["code"], finding["line"]) for finding in findings}


def saxpy(name="saxpy", value="a * x[i]"):
    return f"def {name}(a: f32, x: f32[N], y: f32[N]):\n    for i in range(1, N):\n        y[i] += {value}\n"


def recurrence(name="saxpy"):
    return saxpy(name, "a * x[i] * y[i - 1]")
