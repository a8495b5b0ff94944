"""One contract for the engine of one machine and that of many. Each has one worker."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.cluster import SECRET, compiles, deployment, held, succeeded
from support.service import WITH_PROBE, Server, eventually, kernel, problem

ANN, BOB = ({"Authorization": f"Bearer key-of-{name}"} for name in ("ann", "bob"))
SETTINGS = {"api_keys": "key-of-ann,key-of-bob", "waiting_items": 20, "attempts": 2}


@pytest.fixture(scope="module", params=["local", "cluster"])
def server(request, tmp_path_factory):
    folder, is_local = tmp_path_factory.mktemp(request.param), request.param == "local"
    with Server(folder, WITH_PROBE, **SETTINGS) if is_local else deployment(folder, **SETTINGS) as running:
        api = running if is_local else running.api
        api.http.headers.update(ANN)
        # A cluster queues a compile a moment after it has accepted it.
        api.has_queued = lambda count: is_local or sent_messages(running.broker.client) == count
        yield api


def sent_messages(broker):
    return sum(broker.hget(unit, "sent") != b"0" for unit in broker.keys("lanewise:v1:unit:*"))


def submit(server, key, names, **options):
    body = {"kernels": [{"source": kernel(name)} for name in names], "targets": ["probe"], "options": options}
    return server.http.post("/v1/jobs", json=body, headers=key)


def kill_compile(log, count):
    os.kill(eventually(lambda: compiles(log)[count - 1 :])[0], signal.SIGKILL)


def test_it_is_ready_and_its_workers_are_confined_and_see_no_secret(server):
    assert server.http.get("/readyz").is_success
    assert server.http.get("/v1/backends").json()["confinement"] == {"confined": True, "gaps": []}
    seen = server.artifact(server.compile(kernel(), target="probe", emit=["environment"]).json(), "environment")
    assert b"PATH=" in seen and SECRET.encode() not in seen and b"key-of" not in seen


def test_a_compile_is_cached(server):
    answer = server.probe("once").json()
    assert answer["cached"] is False
    assert server.probe("once").json() == answer | {"cached": True}
    assert server.finished(server.submit(["once"]))["items"][0]["result"] == answer | {"cached": True}


def test_each_item_has_its_own_outcome(server):
    kernels = [{"source": kernel("good")}, {"source": "def ("}, {"source": "#" * 300_000}, {"source": kernel("good")}]
    job = server.finished(server.http.post("/v1/jobs", json={"kernels": kernels, "targets": ["probe"]}).json()["url"])
    assert job["progress"] == {"total": 4, "queued": 0, "running": 0, "succeeded": 2, "failed": 2, "cancelled": 0}
    assert [(item["error"] or {}).get("code") for item in job["items"]] == [None, "compile-error", "limit", None]
    assert job["items"][1]["error"] == server.compile("def (", target="probe").json()
    assert server.http.get(job["url"], params={"offset": 1, "limit": 2}).json()["items"] == job["items"][1:3]


def test_a_crash_is_not_retried(server, tmp_path):
    problem(server.probe("fatal", crash=1, log=str(tmp_path / "log")), 500, "worker-crashed")
    (item,) = server.finished(server.submit(["fatal"], crash=1, log=str(tmp_path / "log")))["items"]
    assert item["error"]["code"] == "worker-crashed"
    assert len(compiles(tmp_path / "log")) == 2


def test_a_compile_that_is_killed_from_outside_is_retried(server, tmp_path):
    with held(server, tmp_path, ["unlucky"]) as url:
        kill_compile(tmp_path / "log", 1)
    assert succeeded(server, url)
    assert len(compiles(tmp_path / "log")) == 2


def test_it_is_given_up_after_its_attempts(server, tmp_path):
    options = {"log": str(tmp_path / "log"), "wait_for": str(tmp_path / "gate")}
    with ThreadPoolExecutor() as client, held(server, tmp_path, ["doomed"]) as url:
        reply = client.submit(server.probe, "doomed", **options)
        eventually(lambda: server.metric("lanewise_pending_requests"))
        for attempt in (1, 2):
            kill_compile(tmp_path / "log", attempt)
        assert server.finished(url)["items"][0]["error"] == problem(reply.result(), 500, "worker-lost")
    assert len(compiles(tmp_path / "log")) == 2


def test_a_waiting_client_goes_ahead_of_a_job(server, tmp_path):
    with ThreadPoolExecutor() as client, held(server, tmp_path, ["current"]):
        url = server.submit([f"later{k}" for k in range(3)], wait_for=str(tmp_path / "rest"))
        reply = client.submit(server.probe, "urgent")
        eventually(lambda: server.metric("lanewise_pending_requests") and server.has_queued(5))
        (tmp_path / "gate").touch()
        try:
            assert reply.result(20).is_success
        finally:
            (tmp_path / "rest").touch()
    assert succeeded(server, url)


def test_cancelling_stops_the_rest_and_frees_the_backlog(server, tmp_path):
    with held(server, tmp_path, [f"slow{k}" for k in range(10)]) as url:
        job = server.http.get(url).json()
        assert (job["state"], job["progress"]["running"], job["progress"]["queued"]) == ("running", 1, 9)
        assert problem(submit(server, ANN, ["more"]), 429, "limit")["limit"] == "waiting_items"
        assert server.http.delete(url).json()["state"] == "cancelled"
    assert succeeded(server, server.submit([f"afterwards{k}" for k in range(10)]))
    assert server.http.get(url).json()["progress"]["cancelled"] == 10
    assert len(compiles(tmp_path / "log")) == 1


def test_another_key_can_neither_read_nor_cancel_a_job(server, tmp_path):
    with held(server, tmp_path, ["mine", "mine_too"]) as url:
        absent = problem(server.http.get("/v1/jobs/absent", headers=BOB), 404, "not-found")
        assert [server.http.request(method, url, headers=BOB).json() for method in ("GET", "DELETE")] == [absent] * 2
    assert succeeded(server, url)


def test_racing_jobs_of_one_key_leave_room_and_a_turn_for_another(server, tmp_path):
    rest = tmp_path / "rest"
    try:
        with held(server, tmp_path, ["first"]), ThreadPoolExecutor(16) as clients:
            flood = list(clients.map(lambda k: submit(server, ANN, [f"flood{k}"], wait_for=str(rest)), range(16)))
            assert sorted(reply.status_code for reply in flood) == [202] * 9 + [429] * 7
            modest = submit(server, BOB, ["modest"]).raise_for_status().json()["url"]
            eventually(lambda: server.has_queued(11))
        eventually(lambda: server.http.get(modest, headers=BOB).json()["state"] == "done", 20)
    finally:
        rest.touch()
    assert all(server.finished(reply.json()["url"])["progress"]["succeeded"] for reply in flood if reply.is_success)
