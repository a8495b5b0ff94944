"""What only many machines have: several API processes, a broker, a store, and their failures."""

import json
import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from lanewise_service.cluster.s3 import S3Store
from lanewise_service.settings import Settings
from support.cluster import SECRET, Worker, compiles, deployment, held, succeeded
from support.service import WITH_PROBE, Server, eventually, free_port, kernel, probe_bytes, problem, run_cli

from lanewise.store import StoreError

# Celery delivers a task again once it has been out for these two together, by the clock of a worker that is alive.
HASTY = {"compile_seconds": 3, "lease_seconds": 1}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with deployment(tmp_path_factory.mktemp("cluster"), attempts=2) as parts:
        problem(parts.unready, 503, "not-ready")
        # Its password is in the URL, unescaped but for the percent sign. Other programs' settings must not count.
        url = parts.settings["broker_url"].replace("//", f"//:{SECRET.replace('%', '%25')}@")
        settings = parts.settings | {"broker_url": url, "broker_password": "", "cpu_target": "probe:other"}
        env = WITH_PROBE | {"CELERY_BROKER_URL": f"redis://127.0.0.1:{free_port()}", "AWS_SESSION_TOKEN": "stale"}
        with Server(parts.folder, env, **settings) as parts.other:
            yield parts


def test_any_api_process_answers_for_any_other(cluster):
    answer = cluster.api.probe("anywhere").json()
    assert answer["cached"] is False
    assert cluster.other.probe("anywhere").json() == answer | {"cached": True}
    assert cluster.other.artifact(answer, "bytes") == probe_bytes("anywhere")
    assert cluster.other.http.get(f"/v1/compilations/{answer['id']}/artifacts.zip").content.startswith(b"PK")
    assert succeeded(cluster.other, cluster.api.submit(["one", "two", "two"]))
    assert cluster.api.http.get("/readyz").is_success
    assert run_cli("worker", "--check", env=cluster.env).returncode == 0
    assert not cluster.api.data.exists()


def test_cpu_is_named_before_it_is_queued_and_each_back_end_has_a_queue(cluster):
    url = cluster.api.submit(["queued"], targets=["cpu", "probe"])
    eventually(lambda: cluster.api.http.get(url).json()["progress"]["succeeded"] == 1)
    client = cluster.broker.client
    (unit,) = client.keys("lanewise:v1:unit:*")
    time.sleep(cluster.settings["lease_seconds"] + 1)
    assert client.llen("lanewise.cpu:1") == 1  # a message that waits is not sent twice
    target = json.loads(client.hget(unit, "request"))["target"]
    assert target.startswith("cpu:")
    client.delete("lanewise.cpu:1")  # a message that is lost is sent again
    with Worker(cluster):
        assert cluster.api.finished(url)["items"][0]["result"]["target"] == target
        assert cluster.api.compile(kernel(), target=["fakegpu", "probe"]).json()["target"] == "probe"
    assert cluster.other.compile(kernel()).json()["target"] == "probe:other"


def test_identical_requests_through_different_api_processes_compile_once(cluster, tmp_path):
    options = {"log": str(tmp_path / "log"), "wait_for": str(tmp_path / "gate")}
    with ThreadPoolExecutor() as clients, held(cluster.api, tmp_path, ["popular"]) as url:
        replies = [clients.submit(api.probe, "popular", **options) for api in (cluster.api, cluster.other)]
        (waiters,) = cluster.broker.client.keys("lanewise:v1:waiters:*")
        eventually(lambda: cluster.broker.client.scard(waiters) == 3)
    assert all(reply.result().is_success for reply in replies) and succeeded(cluster.api, url)
    assert len(compiles(tmp_path / "log")) == 1


def test_a_damaged_object_is_rebuilt(cluster):
    answer = cluster.api.probe("damaged").json()
    cluster.store.bucket.put(f"v1/blobs/{answer['artifacts'][0]['sha256']}", b"rot")
    assert cluster.other.artifact(answer, "bytes") == probe_bytes("damaged")
    cluster.store.bucket.put(f"v1/answers/{answer['id']}", b"rot")
    assert cluster.other.probe("damaged").json() == answer


def test_jobs_end_though_a_worker_an_api_process_and_the_broker_are_killed(cluster, tmp_path):
    with held(cluster.api, tmp_path, [f"survivor{k}" for k in range(4)]) as url:
        for victim in (cluster.worker, cluster.api, cluster.broker):
            victim.kill()
        problem(cluster.other.http.get(url), 503, "store-unavailable")
        problem(cluster.other.http.get("/readyz"), 503, "store-unavailable")
        for victim in (cluster.broker, cluster.api):
            victim.start()
    with Worker(cluster, "--backend", "probe", **HASTY):
        eventually(lambda: len(compiles(tmp_path / "log")) == 5, 40)  # sooner than the ledger would send it again
        assert succeeded(cluster.other, url)
    cluster.worker.start()
    assert len(compiles(tmp_path / "log")) == 5


def test_a_worker_and_a_waiting_client_ride_out_a_restart_of_the_broker(cluster, tmp_path):
    with ThreadPoolExecutor() as client:
        with held(cluster.api, tmp_path, ["before", "after"]) as url:
            reply = client.submit(cluster.api.probe, "patient")
            eventually(lambda: cluster.broker.client.llen("lanewise.probe"))
            cluster.broker.kill()
        eventually(lambda: "waiting, since the broker" in cluster.worker.log.read_text())
        cluster.broker.start()
    assert reply.result().is_success and succeeded(cluster.api, url)


def test_a_request_that_outlasts_whole_workers_is_given_up(cluster, tmp_path):
    with held(cluster.api, tmp_path, ["poison"]) as url:
        cluster.worker.kill()
        with Worker(cluster, "--backend", "probe", **HASTY) as second:
            eventually(lambda: len(compiles(tmp_path / "log")) == 2)
            second.kill()
        with Worker(cluster, "--backend", "probe", **HASTY):
            assert cluster.api.finished(url)["items"][0]["error"]["code"] == "worker-lost"
    cluster.worker.start()
    assert len(compiles(tmp_path / "log")) == 2


def test_items_wait_for_a_store_that_is_away_and_clients_do_not(cluster, tmp_path):
    options = {"log": str(tmp_path / "log"), "wait_for": str(tmp_path / "gate")}
    with ThreadPoolExecutor() as client, held(cluster.api, tmp_path, ["steadfast"]) as url:
        reply = client.submit(cluster.api.probe, "steadfast", **options)
        eventually(lambda: cluster.broker.client.scard(*cluster.broker.client.keys("lanewise:v1:waiters:*")) == 2)
        cluster.store.kill()
        (tmp_path / "gate").touch()
    try:
        problem(reply.result(), 503, "store-unavailable")
        eventually(lambda: cluster.worker.log.read_text().count("back to its queue: the S3") >= 2)  # all its attempts
    finally:
        cluster.store.start()
    assert succeeded(cluster.api, url)


def test_a_job_that_release_0_1_left_is_finished(cluster):
    """Of its items one had failed, one was never sent, one's message is gone, and one was running."""
    client, prefix = cluster.broker.client.pipeline(), "lanewise:v1:"
    job = {"created": time.time(), "total": 4, "failed": 1, "queued": 2, "running": 1}
    job |= {"label:0": '{"name":"bad"}', "state:0": "failed", "body:0": '{"code":"limit"}', "unit:0": ""}
    units = [{"attempts": 0, "sent": 0}, {"attempts": 0, "sent": 1}, {"attempts": 1, "sent": 1, "owner": "gone"}]
    for position, unit in enumerate(units, 1):
        name, state = f"old{position}", "running" if "owner" in unit else "queued"
        request = json.dumps({"source": kernel(name), "target": "probe"})
        client.hset(f"{prefix}unit:{name}", mapping=unit | {"request": request, "queue": "lanewise.probe"})
        client.sadd(f"{prefix}waiters:{name}", f"job:old/{position}").incr(f"{prefix}unfinished")
        client.zadd(f"{prefix}due", {name: time.time()})
        columns = {"label": json.dumps({"name": name}), "state": state, "body": "", "unit": name}
        job |= {f"{column}:{position}": value for column, value in columns.items()}
    client.hset(f"{prefix}job:old", mapping=job).execute()
    failed, *items = cluster.api.finished("/v1/jobs/old")["items"]
    assert failed["error"] == {"code": "limit"}
    assert [cluster.api.artifact(item["result"], "bytes") for item in items] == [
        probe_bytes(f"old{position}") for position in (1, 2, 3)
    ]
    assert cluster.broker.client.get(f"{prefix}unfinished") == b"0"


def test_a_worker_that_is_told_to_stop_finishes_its_compile(cluster, tmp_path):
    with held(cluster.api, tmp_path, ["last"]) as url:
        os.kill(cluster.worker.process.pid, signal.SIGTERM)
    assert cluster.worker.process.wait(60) == 0
    assert succeeded(cluster.api, url)
    cluster.worker.start()


def test_the_bucket_is_swept_to_its_bound_and_wrong_keys_are_an_error(cluster):
    cluster.api.probe("bulky", size=50_000)
    S3Store(Settings(cache_bytes=20_000, **cluster.store.settings)).sweep()
    assert sum(each["size"] for page in cluster.store.bucket.list("v1") for each in page) <= 20_000
    assert cluster.api.probe("bulky", size=50_000).json()["cached"] is False
    with pytest.raises(StoreError):
        S3Store(Settings(**cluster.store.settings | {"s3_secret_key": "wrong"})).check()
    assert httpx.get(f"{cluster.settings['s3_endpoint']}/lanewise/up", trust_env=False).status_code == 403


def test_a_mistyped_bucket_is_not_ready(cluster):
    with Server(cluster.folder, WITH_PROBE, **cluster.settings | {"s3_bucket": "lanewies"}) as server:
        assert "lanewies" in problem(server.http.get("/readyz"), 503, "store-unavailable")["detail"]
        S3Store(Settings(**cluster.store.settings, s3_bucket="lanewies")).open()
        assert "LANEWISE_S3_BUCKET" in problem(server.http.get("/readyz"), 503, "not-ready")["detail"]


@pytest.mark.parametrize("name", ["SESSION_TOKEN", "ENDPOINT_URL_S3", "SKIP_SIGNATURE", "CHECKSUM_ALGORITHM"])
def test_aws_variables_are_ignored(cluster, monkeypatch, name):
    value = {"ENDPOINT_URL_S3": f"{cluster.settings['s3_endpoint']}/Else", "SKIP_SIGNATURE": "true"}.get(name, "stale")
    monkeypatch.setenv(f"AWS_{name}", value)
    S3Store(Settings(**cluster.store.settings)).check()
    assert os.environ[f"AWS_{name}"] == value


def test_a_session_token_of_its_own_is_sent(cluster):
    with pytest.raises(StoreError):
        S3Store(Settings(**cluster.store.settings, s3_session_token="stale")).check()
