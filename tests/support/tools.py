"""System tools that tests need."""

import os
import shutil
import subprocess

import pytest


def missing(what):
    """Skips the test for want of a tool, except in CI, which installs them all."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


def need(program):
    return shutil.which(program) or missing(program)


def run(*command, **more):
    """The output of a command that must succeed. `more` is for `subprocess.run`."""
    done = subprocess.run(command, capture_output=True, text=True, timeout=600, **more)
    assert done.returncode == 0, done.stderr[:3000] + done.stdout[-3000:]
    return done.stdout
