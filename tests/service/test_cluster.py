"""Two API processes and their workers, on a real broker and a real S3 store, all on loopback."""

import json
import os
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from types import SimpleNamespace

import pytest
import redis
from lanewise_service.cluster.s3 import S3Store
from lanewise_service.settings import Settings
from obstore.store import S3Store as Bucket
from support.service import (
    LANEWISE,
    WITH_PROBE,
    Process,
    Server,
    eventually,
    free_port,
    kernel,
    probe_bytes,
    problem,
    run_cli,
    variables,
)
from support.tools import need

from lanewise.store import StoreError

SECRET = "hunter2-hunter2"


class Broker(Process):
    def __init__(self, folder):
        port = free_port()
        self.url = f"redis://:{SECRET}@127.0.0.1:{port}/0"
        self.client = redis.Redis.from_url(self.url)
        flags = {"bind": "127.0.0.1", "port": port, "requirepass": SECRET, "appendonly": "yes", "appendfsync": "always"}
        words = [word for name, value in flags.items() for word in (f"--{name}", value)]
        super().__init__([need("redis-server"), *words], folder / "broker.log")

    def is_up(self):
        with suppress(redis.RedisError):
            return self.client.ping()


class ObjectStore(Process):
    def __init__(self, folder):
        servers, ports = ("master", "volume", "filer", "s3"), set()
        while len(ports) < 2 * len(servers):
            ports.add(free_port())
        flags = {f"{name}.port{suffix}": ports.pop() for name in servers for suffix in ("", ".grpc")}
        flags |= {"ip": "127.0.0.1", "ip.bind": "127.0.0.1", "dir": folder, "s3.port.iceberg": 0}
        flags |= {"master.telemetry": "false", "master.peers": "none", "master.volumeSizeLimitMB": 64}
        flags |= {f"{name}.localSocket": folder / f"{name}.sock" for name in ("filer", "s3")}
        endpoint = f"http://127.0.0.1:{flags['s3.port']}"
        self.settings = {"s3_endpoint": endpoint, "s3_access_key": "tests", "s3_secret_key": SECRET}
        keys = {"access_key_id": "tests", "secret_access_key": SECRET}
        self.bucket = Bucket(
            "lanewise", endpoint=endpoint, client_options={"allow_http": True}, retry_config={"max_retries": 0}, **keys
        )
        command = [need("weed"), "server", "-s3", *(f"-{name}={value}" for name, value in flags.items())]
        super().__init__(command, folder / "store.log", {f"AWS_{name.upper()}": key for name, key in keys.items()})

    def is_up(self):
        with suppress(Exception):
            return self.bucket.put("up", b"")

    def stop(self):
        self.kill()


class Worker(Process):
    def __init__(self, cluster, *arguments):
        self.broker = cluster.broker
        super().__init__([LANEWISE, "worker", *arguments], cluster.folder / "workers.log", cluster.env)

    def is_up(self):
        return any(
            name.endswith(b":%d" % self.process.pid) for name in self.broker.client.zrange("lanewise:v1:workers", 0, -1)
        )


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    with ExitStack() as stack:
        broker, store = stack.enter_context(Broker(folder)), stack.enter_context(ObjectStore(folder))
        settings = store.settings | {
            "broker_url": broker.url,
            "lease_seconds": 3,
            "attempts": 2,
            "confine_workers": False,
        }
        api = stack.enter_context(Server(folder, WITH_PROBE, **settings))
        other = stack.enter_context(Server(folder, WITH_PROBE, cpu_target="probe:other", **settings))
        problem(api.http.get("/readyz"), 503, "not-ready")
        env = WITH_PROBE | variables(settings)
        parts = SimpleNamespace(folder=folder, broker=broker, store=store, api=api, other=other, env=env)
        parts.worker = stack.enter_context(Worker(parts, "--backend", "probe"))
        yield parts


def compiles(log):
    return [int(pid) for pid in log.read_text().split()] if log.exists() else []


def succeeded(server, url):
    job = server.finished(url)
    return all(server.artifact(item["result"], "bytes") == probe_bytes(item["name"]) for item in job["items"])


@contextmanager
def held(cluster, tmp_path, names):
    """A job whose first item is in a worker, and stays there until the block ends."""
    url = cluster.api.submit(names, log=str(tmp_path / "log"), wait_for=str(tmp_path / "gate"))
    eventually(lambda: compiles(tmp_path / "log"))
    try:
        yield url
    finally:
        (tmp_path / "gate").touch()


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


def test_errors_come_back_whole_and_a_crash_is_not_retried(cluster, tmp_path):
    assert problem(cluster.api.compile("def (", target="probe"), 422, "compile-error")["diagnostics"][0]["line"] == 1
    problem(cluster.api.probe("fatal", crash=1, log=str(tmp_path / "log")), 500, "worker-crashed")
    assert len(compiles(tmp_path / "log")) == 1
    seen = cluster.api.artifact(
        cluster.api.compile(kernel(), target="probe", emit=["environment"]).json(), "environment"
    )
    assert b"PATH=" in seen and SECRET.encode() not in seen


def test_cpu_is_named_before_it_is_queued_and_each_back_end_has_a_queue(cluster):
    url = cluster.api.submit(["queued"], targets=["cpu", "probe"])
    eventually(lambda: cluster.api.http.get(url).json()["progress"]["succeeded"] == 1)
    client = cluster.broker.client
    (unit,) = client.keys("lanewise:v1:unit:*")
    assert client.llen("lanewise.cpu:1") == 1
    target = json.loads(client.hget(unit, "request"))["target"]
    assert target.startswith("cpu:")
    client.delete("lanewise.cpu:1")  # a message that is lost is sent again
    with Worker(cluster):
        assert cluster.api.finished(url)["items"][0]["result"]["target"] == target
        assert cluster.api.compile(kernel(), target=["fakegpu", "probe"]).json()["target"] == "probe"
    assert cluster.other.compile(kernel()).json()["target"] == "probe:other"


def test_identical_requests_through_different_api_processes_compile_once(cluster, tmp_path):
    options = {"log": str(tmp_path / "log"), "wait_for": str(tmp_path / "gate")}
    with ThreadPoolExecutor() as clients, held(cluster, tmp_path, ["popular"]) as url:
        replies = [clients.submit(api.probe, "popular", **options) for api in (cluster.api, cluster.other)]
        (waiters,) = cluster.broker.client.keys("lanewise:v1:waiters:*")
        eventually(lambda: cluster.broker.client.scard(waiters) == 3)
    assert all(reply.result().is_success for reply in replies) and succeeded(cluster.api, url)
    assert len(compiles(tmp_path / "log")) == 1


def test_cancelling_stops_the_rest(cluster, tmp_path):
    with held(cluster, tmp_path, [f"slow{k}" for k in range(5)]) as url:
        assert cluster.other.http.get(url).json()["progress"]["running"] == 1
        assert cluster.other.http.delete(url).json()["progress"]["cancelled"] == 5
    assert succeeded(cluster.api, cluster.api.submit(["afterwards"]))
    assert len(compiles(tmp_path / "log")) == 1
    assert cluster.broker.client.get("lanewise:v1:unfinished") == b"0"


def test_a_damaged_object_is_rebuilt(cluster):
    answer = cluster.api.probe("damaged").json()
    cluster.store.bucket.put(f"v1/blobs/{answer['artifacts'][0]['sha256']}", b"rot")
    assert cluster.other.artifact(answer, "bytes") == probe_bytes("damaged")
    cluster.store.bucket.put(f"v1/answers/{answer['id']}", b"rot")
    assert cluster.other.probe("damaged").json() == answer


def test_jobs_end_though_a_worker_an_api_process_and_the_broker_are_killed(cluster, tmp_path):
    with held(cluster, tmp_path, [f"survivor{k}" for k in range(4)]) as url:
        for victim in (cluster.worker, cluster.api, cluster.broker):
            victim.kill()
        problem(cluster.other.http.get(url), 503, "store-unavailable")
        problem(cluster.other.http.get("/readyz"), 503, "store-unavailable")
        for victim in (cluster.broker, cluster.worker, cluster.api):
            victim.start()
    assert succeeded(cluster.other, url)
    assert len(compiles(tmp_path / "log")) == 5


def test_a_worker_and_a_waiting_client_ride_out_a_restart_of_the_broker(cluster, tmp_path):
    with ThreadPoolExecutor() as client:
        with held(cluster, tmp_path, ["before", "after"]) as url:
            reply = client.submit(cluster.api.probe, "patient")
            eventually(lambda: cluster.broker.client.llen("lanewise.probe"))
            cluster.broker.kill()
        eventually(lambda: "waiting for the broker" in cluster.worker.log.read_text())
        cluster.broker.start()
    assert reply.result().is_success and succeeded(cluster.api, url)


def test_a_request_that_kills_whole_workers_is_given_up(cluster, tmp_path):
    url = cluster.api.submit(["poison"], kill_parent=1, log=str(tmp_path / "log"))
    for _ in range(2):
        assert cluster.worker.process.wait(90) == -signal.SIGKILL
        cluster.worker.start()
    assert cluster.api.finished(url)["items"][0]["error"]["code"] == "worker-lost"
    assert succeeded(cluster.api, cluster.api.submit(["healthy"]))
    assert len(compiles(tmp_path / "log")) == 2


def test_a_worker_that_is_told_to_stop_finishes_its_compile(cluster, tmp_path):
    with held(cluster, tmp_path, ["last"]) as url:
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
