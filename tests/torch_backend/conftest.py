"""PyTorch is an extra."""

import gc
from importlib.util import find_spec

import pytest

collect_ignore_glob = [] if find_spec("torch") else ["*"]


@pytest.fixture(autouse=True, scope="module")
def short_collections():
    """PyTorch's import leaves a million objects, which each full collection would visit."""
    gc.freeze()
    yield
    gc.unfreeze()
