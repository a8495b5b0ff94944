"""System tools that tests need."""

import os
import shutil

import pytest


def missing(what):
    """Skips the test for want of a tool, except in CI, which installs them all."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


def need(program):
    return shutil.which(program) or missing(program)
