"""The REST client, and the commands that use it, against a real service."""

import json
import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import numpy as np
import pytest
from lanewise_service.cli import app
from lanewise_service.client import Client, JobKernel, ServerError
from support.gate import V3, places, recurrence, saxpy, write
from support.service import Server, run_cli
from typer.testing import CliRunner

import lanewise

KEY = "a-key-for-these-tests"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("client"), api_keys=KEY, source_bytes=2000) as running:
        running.http.headers["Authorization"] = f"Bearer {KEY}"
        yield running


@pytest.fixture
def client(server):
    with Client(server.url, api_key=KEY) as opened:
        yield opened


def test_a_result_is_the_local_one_and_runs(client):
    remote, local = client.compile(saxpy()), lanewise.compile(saxpy())
    assert (remote.signature, remote.decisions, remote.artifacts) == (local.signature, local.decisions, local.artifacts)
    x, y = np.ones((2, 20), np.float32)
    client.compilation(remote.id).load()(2.0, x, y)
    assert y.tolist() == [1, *[3] * 19]


def test_errors_are_those_of_a_local_compile(client):
    with pytest.raises(lanewise.CompileError) as fault:
        client.compile(saxpy(value="q"))
    assert fault.value.diagnostics[0].code == "unknown-name"
    with pytest.raises(lanewise.RequestError, match="unknown target"):
        client.compile(saxpy(), target="z80")
    with pytest.raises(lanewise.LimitError) as limit:
        client.compile(saxpy() + "#" * 2000)
    assert limit.value.limit == "source_bytes"


def test_warnings_are_issued_at_the_caller(client):
    with pytest.warns(lanewise.CompileWarning, match="unused-parameter") as shown:
        client.compile("def fill(x: f32[1], spare: f32):\n    x[0] = 1\n")
    assert [each.filename for each in shown] == [__file__]


def test_a_job(client):
    job = client.submit([JobKernel(source=saxpy(), name="good"), JobKernel(source="def")], [V3], emit=["asm"])
    good, bad = client.wait(job.id, timeout=90).items
    assert (good.name, bad.error.code) == ("good", "compile-error")
    assert b"vmulps" in client.result(good.result).artifact("asm")
    assert client.cancel(job.id).progress.succeeded == 1


def test_a_busy_service_is_asked_again_and_a_stranger_is_named():
    statuses = [429, 503, 200, 429, 429]

    class Stranger(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(statuses.pop(0))
            self.send_header("Retry-After", "0")
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Stranger) as stranger:
        threading.Thread(target=stranger.serve_forever, args=(0.01,), daemon=True).start()
        for retries, message in ((2, "as a Lanewise service does"), (1, "429")):
            client = Client(f"http://127.0.0.1:{stranger.server_port}", retries=retries)
            with client, pytest.raises(ServerError, match=message):
                client.backends()
        stranger.shutdown()
    assert statuses == []


def test_the_gate_gives_the_same_through_a_server(gate, server, monkeypatch):
    remotely = ("k.lw", "-t", V3, "--server", server.url)
    write("k.lw", saxpy() + saxpy("other"))
    refused = gate(*remotely, "--update")
    assert (refused.status, "LANEWISE_API_KEY" in refused.err) == (2, True)
    monkeypatch.setenv("LANEWISE_API_KEY", KEY)
    gate.record(*remotely)
    gate.record("k.lw", "-t", V3, "--baseline", "local.json")
    assert Path("local.json").read_bytes() == Path("lanewise-baseline.json").read_bytes()
    write("k.lw", recurrence() + saxpy("other", "x[i + 1]"))
    assert places(gate.findings(*remotely)) == {("missed", 2), ("does-not-compile", 6)}
    assert V3 in gate("k.lw", "-t", "cpu", "--server", server.url).err


def test_an_unreachable_server_exits_with_2(gate):
    write("k.lw", saxpy())
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        run = gate("k.lw", "-t", V3, "--update", "--server", f"http://127.0.0.1:{deaf.getsockname()[1]}")
    assert (run.status, "cannot reach" in run.err) == (2, True)


@pytest.mark.parametrize("command", ["compile -o out", "verify --size N=9", "bench --size N=64 --duration 0.01"])
def test_each_command_compiles_on_the_server(server, tmp_path, command):
    name, *flags = command.split()
    (tmp_path / "k.lw").write_text(saxpy(f"for_{name}"))
    compiles = server.log.read_text().count("/v1/compile")
    run = run_cli(name, "k.lw", *flags, "--server", server.url, env={"LANEWISE_API_KEY": KEY}, cwd=tmp_path)
    assert (run.returncode, f"for_{name}" in run.stdout) == (0, True), run.stderr
    assert server.log.read_text().count("/v1/compile") == compiles + 1


def test_backends_lists_the_servers(server, monkeypatch):
    monkeypatch.setenv("LANEWISE_SERVER", server.url)
    assert isinstance(CliRunner().invoke(app, ["backends"]).exception, ServerError)
    monkeypatch.setenv("LANEWISE_API_KEY", KEY)
    assert json.loads(CliRunner().invoke(app, ["backends", "--json"]).stdout) == server.http.get("/v1/backends").json()


def test_send_hints(client):
    dims = [{"name": "i", "size": 64, "stride": 1}]
    (hint,) = client.send_hints({"element_bytes": 4, "buffer_elements": 64, "min_bytes": 128, "dims": dims}).hints
    assert (hint.kind, hint.tile) == ("block", {"i": 32})
