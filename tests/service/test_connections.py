"""Clients that connect and then hold back, with no key."""

import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import pytest
from support.service import WITH_PROBE, Server, eventually
from support.tools import need

HEALTH = b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n"
STARTS = {
    "nothing": b"",
    "half a head": HEALTH[:-5],
    "a request, then half a head": HEALTH + HEALTH[:-5],
    "half the body of a GET": HEALTH[:-2] + b"Content-Length: 9\r\n\r\n{",
    "half a body": b"POST /v1/jobs HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\n{",
}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    few_files = [need("prlimit"), "--nofile=128"]
    folder = tmp_path_factory.mktemp("connections")
    with Server(folder, WITH_PROBE, few_files, api_keys="key", body_seconds=1) as running:
        running.http.headers["Authorization"] = "Bearer key"
        yield running


def connect(server, start=b""):
    connection = socket.create_connection(("127.0.0.1", server.port), timeout=20)
    with suppress(ConnectionError):
        connection.sendall(start)
    return connection


def until_closed(connection):
    received = b""
    with connection, suppress(ConnectionError):
        while chunk := connection.recv(1 << 20):
            received += chunk
    return received


def test_silent_and_half_sent_connections_are_closed(server):
    connections = {name: connect(server, start) for name, start in STARTS.items()}
    statuses = {name: until_closed(connection)[9:12] for name, connection in connections.items()}
    assert list(statuses.values()) == [b"", b"", b"200", b"200", b"401"]


def test_a_head_that_trickles_in_is_cut_off(server):
    with connect(server, HEALTH[:-2] + b"Slow: ") as connection, pytest.raises(ConnectionError):
        for _ in range(200):
            connection.sendall(b"x")
            time.sleep(0.1)


@pytest.mark.parametrize(
    "start",
    [HEALTH[:-2] + b"Long: " + b"x" * 70_000, HEALTH[:-2] + b"A: b\r\n" * 300 + b"\r\n", HEALTH * 1000],
    ids=["a long header", "many headers", "a deep pipeline"],
)
def test_heads_cannot_pile_up(server, start):
    assert until_closed(connect(server, start)).startswith(b"HTTP/1.1 400")


def test_a_download_may_be_slow_but_not_stopped(server):
    url = server.probe("large", size=24 << 20).json()["artifacts"][0]["url"]
    request = b"GET %b HTTP/1.1\r\nAuthorization: Bearer key\r\nConnection: close\r\n\r\n" % url.encode()
    stopped, received = connect(server, request), 0
    with connect(server, request) as slow, slow.makefile("rb") as reply:
        while chunk := reply.read(1 << 20):
            received += len(chunk)
            time.sleep(0.15)
    assert received > 24 << 20
    eventually(lambda: server.metric('lanewise_http_requests_total{method="GET",route="/v1/artifacts') == 2, 20)
    assert len(until_closed(stopped)) < 24 << 20


@pytest.mark.parametrize("start", ["nothing", "half a body"])
def test_more_connections_than_files_shut_nobody_out(server, tmp_path, start):
    with ExitStack() as held:
        waiting = held.enter_context(ThreadPoolExecutor(1)).submit(
            server.probe, "waiting", log=str(tmp_path / "log"), wait_for=str(tmp_path / "gate")
        )
        held.callback((tmp_path / "gate").touch)
        eventually((tmp_path / "log").exists)
        for _ in range(200):
            held.enter_context(connect(server, STARTS[start]))
        assert server.http.get("/readyz").status_code == 200
    assert waiting.result().status_code == 200
