"""Each limit, and what a worker that misbehaves can and cannot cost."""

import json
import os
import signal
import socket
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection

import psutil
import pytest
from support.service import WITH_PROBE, Server, eventually, kernel, problem

SECRETS = {"AWS_SECRET_ACCESS_KEY": "hunter2", "LANEWISE_S3_SECRET_KEY": "hunter2", "ANY_TOKEN": "hunter2"}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    env = WITH_PROBE | SECRETS | {"PROBE_SETTING": "7", "ASKED_FOR": "yes"}
    limits = {"compile_memory_bytes": 400 << 20, "waiting_requests": 5, "body_seconds": 2, "job_items": 20}
    with Server(tmp_path_factory.mktemp("limits"), env, worker_environment="ASKED_FOR", **limits) as running:
        yield running


def limit_passed(reply, status):
    body = problem(reply, status, "limit")
    assert body["limit"] in body["detail"]
    return body["limit"]


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_sources_are_limited_in_bytes(server):
    padding = 256 * 1024 - len(kernel()) - 1
    assert server.compile(kernel() + "#" + "x" * padding, target="probe").status_code == 200
    assert limit_passed(server.compile(kernel() + "#é" + "x" * (padding - 1), target="probe"), 413) == "source_bytes"
    assert server.compile("\x01" * (1 << 20), language="verbatim", target="probe").status_code == 200
    assert (
        limit_passed(server.compile("x" * (1 << 20) + "x", language="verbatim", target="probe"), 413)
        == "ir_source_bytes"
    )


def test_a_chunked_body_is_limited_too(server):
    small = json.dumps({"source": kernel(), "target": "probe"}).encode()
    assert server.http.post("/v1/compile", content=iter([small[:9], small[9:]])).status_code == 200
    assert (
        limit_passed(server.http.post("/v1/compile", content=(b" " * 65536 for _ in range(120))), 413) == "source_bytes"
    )
    assert limit_passed(server.http.post("/v1/jobs", content=(b" " * 65536 for _ in range(520))), 413) == "job_bytes"


def test_a_client_that_sends_all_before_it_reads_still_gets_the_refusal(server):
    connection = HTTPConnection("127.0.0.1", server.port, timeout=30)
    connection.request("POST", "/v1/compile", b" " * (40 << 20), {"Connection": "close"})
    assert json.load(connection.getresponse())["status"] == 413


@pytest.mark.parametrize(("length", "status"), [(10**12, b"413"), (100, b"408")])
def test_a_body_that_never_comes_is_refused(server, length, status):
    with socket.create_connection(("127.0.0.1", server.port), timeout=30) as connection:
        connection.sendall(b"POST /v1/compile HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n{" % length)
        assert connection.recv(100).split()[1] == status


def test_nesting_and_inlining_are_limited(server):
    deep = kernel().replace("x[i]", "abs(" * 150 + "x[i]" + ")" * 150)
    assert "100" in problem(server.compile(deep, target="probe"), 422, "compile-error")["detail"]
    helpers = "".join(f"def h{k + 1}(v: f32):\n    return h{k}(v) + h{k}(v + 1)\n" for k in range(40))
    doubling = "def h0(v: f32):\n    return v * v\n" + helpers + kernel().replace("x[i]", "h40(x[i])")
    assert "20000" in problem(server.compile(doubling, target="probe"), 422, "compile-error")["detail"].replace(",", "")


def test_artifacts_and_jobs_are_limited(server):
    assert limit_passed(server.probe("large", size=(32 << 20) + 1), 422) == "artifact_bytes"
    job = {"kernels": [{"source": kernel()}] * 11, "targets": ["probe", "probe:other"]}
    assert limit_passed(server.http.post("/v1/jobs", json=job), 422) == "job_items"


@pytest.mark.parametrize("act", [{"hog": 1}, {"hog_in_toolchain": 1}, {"allocate": 1 << 36}], ids=str)
def test_a_worker_that_outgrows_its_memory_costs_one_request(server, act):
    assert limit_passed(server.probe("greedy", **act), 422) == "compile_memory_bytes"
    assert server.probe(f"after_{next(iter(act))}").json()["cached"] is False


def test_a_crash_costs_one_request_and_is_not_retried(server, tmp_path):
    problem(server.probe("fatal", crash=1, log=str(tmp_path / "log")), 500, "worker-crashed")
    assert server.probe("after_crash", print="noise on stdout\n").json()["cached"] is False
    assert len((tmp_path / "log").read_text().split()) == 1


def test_a_bug_in_a_plugin_is_logged_and_not_shown(server):
    assert "lanewise_probe" not in str(problem(server.probe("buggy", **{"raise": 1}), 500, "internal-error"))
    assert "lanewise_probe" in server.log.read_text()


def test_a_worker_killed_while_idle_costs_nothing(server, tmp_path):
    server.probe("idle", log=str(tmp_path / "log"))
    os.kill(pid := int((tmp_path / "log").read_text()), signal.SIGKILL)
    eventually(lambda: is_gone(pid) and (not psutil.pid_exists(pid) or psutil.Process(pid).num_threads() == 1))
    assert server.probe("after_idle").status_code == 200


def test_a_hang_ends_with_its_toolchain_and_is_not_cached(tmp_path):
    with Server(tmp_path, WITH_PROBE, compile_seconds=2) as server:
        assert limit_passed(server.probe("stuck", hang_in_toolchain=str(tmp_path / "pid")), 422) == "compile_seconds"
        eventually(lambda: is_gone(int((tmp_path / "pid").read_text())), 10)
        assert limit_passed(server.probe("gated", wait_for=str(tmp_path / "gate")), 422) == "compile_seconds"
        (tmp_path / "gate").touch()
        assert server.probe("gated", wait_for=str(tmp_path / "gate")).json()["cached"] is False


def test_workers_are_recycled(tmp_path):
    with Server(tmp_path, WITH_PROBE, worker_compiles=2) as server:
        assert all(server.probe(f"k{count}", log=str(tmp_path / "log")).is_success for count in range(3))
    first, second, third = (tmp_path / "log").read_text().split()
    assert first == second != third


def test_toolchains_see_no_secret(server):
    seen = json.loads(
        server.artifact(server.compile(kernel(), target="probe", emit=["environment"]).json(), "environment")
    )
    assert {"PROBE_SETTING=7", "ASKED_FOR=yes"} <= set(seen)
    assert "hunter2" not in str(seen)


def test_submitted_code_is_never_run(server, tmp_path):
    canary = f"open({str(tmp_path / 'canary')!r}, 'w')"
    for source in (
        canary,
        f"K = {canary}\n{kernel()}",
        kernel().replace("[N]", f"[{canary}]"),
        f"@{canary}\n{kernel()}",
    ):
        problem(server.compile(source, target="probe"), 422, "compile-error")
    assert not (tmp_path / "canary").exists()


def test_identical_requests_in_flight_compile_once(server, tmp_path):
    options = {"log": str(tmp_path / "log"), "wait_for": str(tmp_path / "gate")}
    with ThreadPoolExecutor(5) as clients:
        replies = [clients.submit(server.probe, "popular", **options) for _ in range(5)]
        eventually(lambda: server.metric("lanewise_pending_requests") == 5)
        (tmp_path / "gate").touch()
    assert sorted(reply.result().json()["cached"] for reply in replies) == [False, True, True, True, True]
    assert len((tmp_path / "log").read_text().split()) == 1


def test_a_full_queue_refuses_compiles_but_still_serves_the_cache(server, tmp_path):
    server.probe("known")
    with ThreadPoolExecutor(6) as clients:
        replies = [clients.submit(server.probe, f"queued{k}", wait_for=str(tmp_path / "gate")) for k in range(6)]
        eventually(lambda: server.metric("lanewise_pending_requests") == 6)
        refused, known = server.probe("one_too_many"), server.probe("known")
        (tmp_path / "gate").touch()
    assert (limit_passed(refused, 429), refused.headers["retry-after"]) == ("waiting_requests", "1")
    assert known.json()["cached"]
    assert all(reply.result().is_success for reply in replies)
