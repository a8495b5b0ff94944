import hashlib
import multiprocessing
import sqlite3
import time

import pytest

from lanewise.plugin import Artifact
from lanewise.result import Result
from lanewise.store import LocalStore


def result(name, *contents):
    artifacts = tuple(Artifact("bytes", f"{name}{at}", content) for at, content in enumerate(contents))
    names = dict.fromkeys(("id", "backend", "target", "kernel", "symbol"), name)
    return Result(**names, signature=(), toolchain={}, warnings=(), artifacts=artifacts, decisions=())


def blob_files(folder):
    return sorted(path.read_bytes()[:1] for path in folder.glob("*/blobs/*"))


def test_the_least_recently_used_go_first_and_a_shared_artifact_stays(tmp_path, monkeypatch):
    store, now = LocalStore(tmp_path, 35_000), [time.time()]
    monkeypatch.setattr(time, "time", lambda: now.append(now[-1] + 5) or now[-1])
    for name in "abc":
        store.put(result(name, name.encode() * 10_000, b"shared"), {})
    assert store.get("a").cached
    store.put(result("d", b"d" * 10_000), {})
    assert [name for name in "abcd" if store.get(name)] == ["a", "c", "d"]
    assert blob_files(tmp_path) == [b"a", b"c", b"d", b"s"]
    assert 30_000 < store.size() <= 35_000


def test_a_result_larger_than_the_bound_is_held_alone(tmp_path):
    store = LocalStore(tmp_path, 5000)
    store.put(result("small", b"s"), {})
    store.put(result("large", b"l" * 10_000), {})
    assert (store.get("small"), store.get("large").artifact("bytes")) == (None, b"l" * 10_000)


def test_damage_is_noticed_after_a_file_was_found_sound(tmp_path):
    store, sha256 = LocalStore(tmp_path), hashlib.sha256(b"good").hexdigest()
    store.put(result("a", b"good"), {"source": "text"})
    time.sleep(0.15)
    assert store.answer("a")
    next(tmp_path.rglob(sha256)).write_bytes(b"evil")
    assert (store.answer("a"), store.blob(sha256), store.recipe(sha256)) == (None, None, {"source": "text"})
    store.put(result("a", b"good"), {})
    assert store.blob(sha256) == b"good"


def test_a_damaged_answer_reads_as_absent(tmp_path):
    store = LocalStore(tmp_path)
    answer = store.put(result("a", b"good"), {})
    with sqlite3.connect(next(tmp_path.rglob("index.sqlite"))) as index:
        index.execute("UPDATE entries SET answer = ?", (answer.replace(b'"size":4', b'"size":5'),))
    assert store.get("a") is None


@pytest.mark.parametrize("first_use", [LocalStore.sweep, lambda store: store.put(result("b", b"other"), {})])
def test_a_corrupt_index_starts_afresh(tmp_path, first_use):
    (tmp_path / "cache-v1").mkdir()
    (tmp_path / "cache-v1/index.sqlite").write_bytes(b"not a database" * 100)
    first_use(store := LocalStore(tmp_path))
    store.put(result("a", b"good"), {})
    assert store.get("a").artifact("bytes") == b"good"


def test_a_sweep_removes_what_a_killed_writer_left(tmp_path):
    store = LocalStore(tmp_path)
    store.put(result("a", b"kept"), {})
    for name in ("partial", "0" * 64):
        (tmp_path / "cache-v1/blobs" / name).write_bytes(b"orphan")
    store.sweep()
    assert blob_files(tmp_path) == [b"k"]


def churn(folder, start):
    store = LocalStore(folder, 20_000)
    for count in range(start, start + 150):
        name = str(count % 40)
        store.put(result(name, name.encode() * 1000), {})
        if found := store.get(other := str(count * 7 % 40)):
            assert found.artifact("bytes") == other.encode() * 1000


def test_processes_share_a_store_from_its_first_moment(tmp_path):
    writers = [multiprocessing.get_context("fork").Process(target=churn, args=(tmp_path, at)) for at in (0, 13, 29)]
    for writer in writers:
        writer.start()
    assert [writer.join() or writer.exitcode for writer in writers] == [0, 0, 0]
    store = LocalStore(tmp_path, 20_000)
    assert 0 < len(blob_files(tmp_path)) == sum(bool(store.get(str(name))) for name in range(40))
    assert store.size() <= 20_000
