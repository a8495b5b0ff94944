"""Owners on one machine. test_engines.py has what holds on many machines too."""

import json
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from support.service import WITH_PROBE, Server, eventually, kernel, problem

ANN, BOB = ({"Authorization": f"Bearer key-of-{name}"} for name in ("ann", "bob"))
FIRST_SCHEMA = """
PRAGMA auto_vacuum = FULL; PRAGMA journal_mode = WAL; PRAGMA user_version = 1;
CREATE TABLE jobs (id TEXT PRIMARY KEY, created REAL, changed REAL);
CREATE TABLE items (
    id INTEGER PRIMARY KEY AUTOINCREMENT, job TEXT REFERENCES jobs ON DELETE CASCADE, position INTEGER,
    state TEXT, label BLOB, request BLOB, body BLOB);
CREATE UNIQUE INDEX items_in_order ON items (job, position);
CREATE INDEX items_by_state ON items (state, position);
CREATE INDEX items_by_job_state ON items (job, state)
"""


def add_ownerless_job(data, name):
    """Writes a job as release 0.1 does: one item has failed, and one is queued."""
    request = json.dumps({"source": kernel(name), "target": "probe"}).encode()
    rows = [
        (name, 0, b'{"index":0}', "failed", b'{"code":"limit"}', None),
        (name, 1, b'{"index":1}', "queued", None, request),
    ]
    with closing(sqlite3.connect(data / "jobs-v1/jobs.sqlite")) as journal, journal:
        journal.execute("INSERT INTO jobs VALUES (?, ?, ?)", (name, time.time(), time.time()))
        journal.executemany("INSERT INTO items (job, position, label, state, body, request) VALUES (?,?,?,?,?,?)", rows)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    server = Server(tmp_path_factory.mktemp("owners"), WITH_PROBE, api_keys="key-of-ann,key-of-bob", waiting_requests=4)
    (server.data / "jobs-v1").mkdir(parents=True)
    with closing(sqlite3.connect(server.data / "jobs-v1/jobs.sqlite")) as journal:
        journal.executescript(FIRST_SCHEMA)
    add_ownerless_job(server.data, "before")
    server.http.headers.update(ANN)
    with server:
        yield server


def test_jobs_stored_without_an_owner_are_finished_and_open_to_every_key(server):
    add_ownerless_job(server.data, "beside")
    for url in ("/v1/jobs/before", "/v1/jobs/beside"):
        job = server.finished(url)
        assert (job["items"][0]["error"], job["items"][1]["state"]) == ({"code": "limit"}, "succeeded")
        assert server.http.get(url, headers=BOB).json() == job


def test_a_stored_job_does_not_hold_its_key(server):
    server.finished(server.submit(["mine"]))
    assert not any(b"key-of-ann" in path.read_bytes() for path in (server.data / "jobs-v1").iterdir())


def test_one_key_leaves_room_for_the_compiles_of_another(server, tmp_path):
    def compile_as(key, name):
        body = {"source": kernel(name), "target": "probe", "options": {"wait_for": str(tmp_path / "gate")}}
        return server.http.post("/v1/compile", json=body, headers=key)

    with ThreadPoolExecutor(4) as clients:
        replies = [clients.submit(compile_as, ANN, f"held{k}") for k in range(3)]  # one runs, and two of four wait
        try:
            eventually(lambda: server.metric("lanewise_pending_requests") == 3)
            assert problem(compile_as(ANN, "refused"), 429, "limit")["limit"] == "waiting_requests"
            replies.append(clients.submit(compile_as, BOB, "admitted"))
            eventually(lambda: server.metric("lanewise_pending_requests") == 4)
        finally:
            (tmp_path / "gate").touch()
    assert all(reply.result().is_success for reply in replies)
