import itertools
import os
import random
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx
import psutil
import pytest
from support.service import WITH_PROBE, Server, eventually, kernel, probe_bytes, problem

KILL_ROUNDS = int(os.environ.get("KILL_ROUNDS", "2"))


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("jobs"), WITH_PROBE) as running:
        yield running


def test_each_kernel_and_target_gets_its_own_result(server):
    kernels = [{"source": kernel("good"), "name": "good.lw"}, {"source": "def ("}, {"source": "#" * 300_000}]
    reply = server.http.post(
        "/v1/jobs", json={"kernels": kernels, "targets": ["probe", "absent", ["absent", "fakegpu"]]}
    )
    job = server.finished(reply.json()["url"])
    assert job["progress"] == {"total": 9, "queued": 0, "running": 0, "succeeded": 2, "failed": 7, "cancelled": 0}
    assert [(item["result"] or {}).get("target") or item["error"]["code"] for item in job["items"]] == [
        *("probe", "unavailable", "fakegpu"),
        *("compile-error", "unavailable", "compile-error"),
        *("limit", "limit", "limit"),
    ]
    assert server.artifact(job["items"][0]["result"], "bytes") == probe_bytes("good")
    assert server.http.get(job["url"], params={"offset": 2, "limit": 3}).json()["items"] == job["items"][2:5]


def test_each_target_makes_the_kinds_that_it_has(server):
    body = {"kernels": [{"source": kernel()}], "targets": ["probe", "fakegpu"], "emit": ["environment"]}
    items = server.finished(server.http.post("/v1/jobs", json=body).json()["url"])["items"]
    assert [item["result"]["artifacts"][0]["kind"] for item in items] == ["environment", "bytes"]


@pytest.mark.parametrize(
    "mistake", [{"targets": ["tpu"]}, {"emit": ["exe"]}, {"options": {"maths": 1}}, {"kernels": []}]
)
def test_a_mistake_refuses_the_whole_job(server, mistake):
    body = {"kernels": [{"source": kernel()}], "targets": ["probe"]} | mistake
    problem(server.http.post("/v1/jobs", json=body), 422, "bad-request")


def test_an_item_that_crashes_its_worker_fails_alone(server):
    kernels = [{"source": kernel("fatal"), "options": {"crash": 1}}, {"source": kernel("bystander")}]
    job = server.finished(server.http.post("/v1/jobs", json={"kernels": kernels, "targets": ["probe"]}).json()["url"])
    assert [item["state"] for item in job["items"]] == ["failed", "succeeded"]


def test_a_finished_job_is_forgotten_in_time(tmp_path):
    with Server(tmp_path, WITH_PROBE, job_retention_seconds=1) as server:
        held = server.submit(["held"], wait_for=str(tmp_path / "gate"))
        failed = server.submit(["failed"], targets=["absent"])
        eventually(lambda: server.http.get(failed).status_code == 404)
        assert server.http.get(held).json()["state"] == "running"
        (tmp_path / "gate").touch()


def test_kill_9_under_load_loses_no_job_and_serves_no_wrong_artifact(tmp_path):
    """`KILL_ROUNDS=200` runs it for longer."""
    accepted, answered, serial, chance = [], {}, itertools.count(), random.Random(1)

    def submit_jobs():
        for _ in range(20):
            accepted.append(server.submit([f"k{next(serial)}" for _ in range(4)], size=200_000, sleep=0.005))
            time.sleep(0.05)

    def compile_and_download():
        for _ in range(1000):
            name = f"k{next(serial)}"
            answered[name] = server.probe(name, size=200_000).json()
            assert server.artifact(answered[name], "bytes") == probe_bytes(name, 200_000)

    def audit(jobs):
        server.start()
        try:
            for url in jobs:
                for item in server.finished(url)["items"]:
                    assert item["state"] == "succeeded", item
                    answered[item["name"]] = item["result"]
            while answered:
                name, answer = answered.popitem()
                assert server.artifact(answer, "bytes") == probe_bytes(name, 200_000)
        finally:
            server.kill()

    server, audited = Server(tmp_path, WITH_PROBE, workers=2, cache_bytes=400 << 20), 0
    for done in range(1, KILL_ROUNDS + 1):
        server.start()
        with ThreadPoolExecutor(2) as clients:
            try:
                load, before = [clients.submit(submit_jobs), clients.submit(compile_and_download)], len(accepted)
                workers = psutil.Process(server.process.pid).children()
                eventually(lambda: len(accepted) > before)  # noqa: B023
                time.sleep(chance.uniform(0, 0.4))
            finally:
                server.kill()
        for client in load:
            with suppress(httpx.TransportError):
                client.result()
        eventually(lambda: not any(map(is_alive, workers)), 20)  # noqa: B023
        if done % 10 == 0 or done == KILL_ROUNDS:  # before the cache has reason to evict
            audit(accepted[audited:])
            audited = len(accepted)
    with server:
        assert all(server.http.get(url).json()["progress"]["succeeded"] == 4 for url in accepted)
    assert len(accepted) >= KILL_ROUNDS
    print(f"{KILL_ROUNDS} kills, {len(accepted)} jobs, {next(serial)} kernels")


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
