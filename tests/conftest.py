"""Keeps tests and their processes away from the user's cache and settings, and verifies the IR after every pass."""

import os
import shutil
import tempfile

import pytest
from support.verifying import Verifying

from lanewise.passes.manager import observing

_USER_SETTINGS = ("API_KEY", "API_KEYS", "API_KEYS_FILE", "BROKER_URL", "CPU_TARGET", "HOST", "SERVER")


def pytest_configure(config):
    folder = tempfile.mkdtemp(prefix="lanewise-tests-")
    config.add_cleanup(lambda: shutil.rmtree(folder, ignore_errors=True))
    os.environ["LANEWISE_DATA_DIR"] = folder
    os.environ.setdefault("OMP_WAIT_POLICY", "passive")  # threads that spin starve the tests beside them
    for name in _USER_SETTINGS:
        os.environ.pop(f"LANEWISE_{name}", None)


@pytest.fixture(autouse=True, scope="session")
def verified_passes():
    """For the whole run, so that it also sees what wider fixtures compile."""
    with observing(Verifying()):
        yield
