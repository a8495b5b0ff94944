"""Many requests, compiled by several processes."""

import sys
import time

import pytest

from lanewise import batch
from lanewise.request import prepare
from lanewise.store import shared_store

REQUESTS = [prepare(f"def k(x: i32[1]):\n    x[0] = {n}\n", target="cpu") for n in range(4)]


@pytest.fixture(autouse=True)
def small_shares(tmp_path, monkeypatch):
    monkeypatch.setenv("LANEWISE_DATA_DIR", str(tmp_path / "data"))
    monkeypatch.setattr(batch, "_LEAST_SHARE", 1)


def test_other_processes_fill_the_cache(monkeypatch):
    def awaited(request):
        deadline = time.monotonic() + 120
        while not (found := shared_store().get(request.key)) and time.monotonic() < deadline:
            time.sleep(0.05)
        return found

    monkeypatch.setattr(batch, "result_of", awaited)
    assert [each.id for each in batch.results_of(REQUESTS, 3)] == [each.key for each in REQUESTS]


def test_a_cached_result_is_read_once(monkeypatch):
    batch.results_of(REQUESTS, 1)
    read, get = [], type(shared_store()).get
    monkeypatch.setattr(type(shared_store()), "get", lambda store, key: read.append(key) or get(store, key))
    assert [each.id for each in batch.results_of(REQUESTS, 3)] == read == [each.key for each in REQUESTS]


def test_a_cache_that_cannot_be_made_is_survived(tmp_path):
    (tmp_path / "data").touch()
    with pytest.warns(RuntimeWarning, match="not cached"):
        assert [each.id for each in batch.results_of(REQUESTS, 3)] == [each.key for each in REQUESTS]


def test_a_process_that_cannot_start_is_survived(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "executable", str(tmp_path / "missing"))
    assert [each.id for each in batch.results_of(REQUESTS, 3)] == [each.key for each in REQUESTS]
