"""Keys, settings and shutting down."""

import re
import socket
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from lanewise_service import server as launcher
from lanewise_service.settings import Settings
from support.service import ROOT, WITH_PROBE, Server, eventually, problem, run_cli

from lanewise.errors import LanewiseError
from lanewise.limits import Limits


def test_api_keys_guard_everything_but_the_health_checks(tmp_path):
    (tmp_path / "keys").write_bytes(b"\xef\xbb\xbffrom-file\r\n\r\n")
    with Server(tmp_path, WITH_PROBE, api_keys="key-one, key-two", api_keys_file=tmp_path / "keys") as server:
        assert server.http.get("/readyz").is_success
        for path, operations in server.http.get("/openapi.json").json()["paths"].items():
            for method in () if path in ("/healthz", "/readyz") else operations:
                reply = server.http.request(method, path)
                problem(reply, 401, "unauthorized")
                assert reply.headers["www-authenticate"] == "Bearer"
        for wrong in (b"Bearer key", b"Bearer key-one2", b"Basic key-one", b"key-one", b"Bearer", b"Bearer \xff"):
            problem(server.http.get("/v1/backends", headers={b"Authorization": wrong}), 401, "unauthorized")
        for key in ("key-one", "key-two", "from-file"):
            server.http.headers["Authorization"] = f"bearer {key}"
            assert (
                server.http.get(server.probe("guarded").json()["artifacts"][0]["url"])
                .headers["cache-control"]
                .startswith("private")
            )
    assert "key-one" not in server.log.read_text()


@pytest.mark.parametrize(
    ("settings", "listens"),
    [
        ({"host": "127.0.0.2"}, True),
        ({"host": "::1"}, True),
        ({"host": "0.0.0.0"}, False),
        ({"host": "::"}, False),
        ({"host": ""}, False),
        ({"host": "0.0.0.0", "api_keys": " , "}, False),
        ({"host": "0.0.0.0", "api_keys": "key"}, True),
        ({"host": "0.0.0.0", "allow_unauthenticated": True}, True),
    ],
)
def test_it_listens_beyond_loopback_only_with_keys_or_if_told_to(monkeypatch, settings, listens):
    started = []
    monkeypatch.setattr(launcher.uvicorn, "run", lambda app, host, **_: started.append(host))
    for process_wide in ("_check_surroundings", "configure_logging", "hide_own_memory", "signal.signal"):
        monkeypatch.setattr(f"lanewise_service.server.{process_wide}", lambda *_: None)
    if listens:
        launcher.run(Settings(**settings))
    else:
        with pytest.raises(LanewiseError, match="LANEWISE_API_KEYS"):
            launcher.run(Settings(**settings))
    assert started == [settings["host"]] * listens


@pytest.mark.parametrize(
    ("env", "named"),
    [
        ({"LANEWISE_WORKERS": "0"}, "LANEWISE_WORKERS"),
        ({"LANEWISE_DATA_DIR": __file__}, "cannot use"),
        ({"LANEWISE_CPU_TARGET": "cpu:nope"}, "cpu:x86-64-v3"),
        ({"LANEWISE_SOURCE_BYTES": "big"}, "LANEWISE_SOURCE_BYTES"),
        ({"LANEWISE_BROKER_URL": "redis://:hunter2@127.0.0.1:1"}, "LANEWISE_S3_ACCESS_KEY"),
    ],
)
def test_a_bad_setting_is_named(env, named):
    done = run_cli("serve", "--port", 0, env=env)
    assert (done.returncode, named in done.stderr, done.stderr.count("\n")) == (2, True, 1), done.stderr
    assert "hunter2" not in done.stderr


def test_a_port_in_use_is_named():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"cannot listen on 127.0.0.1:{port}" in run_cli("serve", "--port", port).stderr


def test_every_setting_is_documented():
    documented = set(re.findall(r"`LANEWISE_(\w+)`", (ROOT / "docs/deployment.md").read_text()))
    assert {name.upper() for name in [*Settings.model_fields, *vars(Limits())]} - documented == {"LIMITS"}


def test_a_shutdown_finishes_the_requests_in_flight(tmp_path):
    with Server(tmp_path, WITH_PROBE) as server, ThreadPoolExecutor() as client:
        reply = client.submit(server.probe, "late", log=str(tmp_path / "log"), wait_for=str(tmp_path / "gate"))
        eventually((tmp_path / "log").exists)
        server.process.terminate()
        eventually(lambda: not server.is_up())
        (tmp_path / "gate").touch()
        assert reply.result().status_code == 200
        assert server.process.wait(30) == 0
    assert not Path(f"/proc/{(tmp_path / 'log').read_text().strip()}").exists()
