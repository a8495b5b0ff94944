"""Keeps every test, and every process that it starts, away from the user's own cache and service settings."""

import os
import shutil
import tempfile

_USER_SETTINGS = ("API_KEY", "API_KEYS", "API_KEYS_FILE", "BROKER_URL", "CPU_TARGET", "HOST", "SERVER")


def pytest_configure(config):
    folder = tempfile.mkdtemp(prefix="lanewise-tests-")
    config.add_cleanup(lambda: shutil.rmtree(folder, ignore_errors=True))
    os.environ["LANEWISE_DATA_DIR"] = folder
    os.environ.setdefault("OMP_WAIT_POLICY", "passive")  # threads that spin starve the tests beside them
    for name in _USER_SETTINGS:
        os.environ.pop(f"LANEWISE_{name}", None)
