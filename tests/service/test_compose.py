import json
import os
import subprocess

from lanewise_service.settings import Settings
from support.service import ROOT
from support.tools import need


def services(**env):
    command = [need("docker-compose"), "-f", ROOT / "docker/compose.yaml", "config", "--format", "json"]
    return json.loads(subprocess.check_output(command, env={"PATH": os.environ["PATH"]} | env))["services"]


def test_the_compose_file_is_valid_and_its_settings_are_the_service_s(monkeypatch):
    found = services()
    assert all(service["healthcheck"] and service["deploy"]["resources"]["limits"] for service in found.values())
    assert [name for name, service in found.items() if "ports" in service] == ["api"]
    for name, value in found["api"]["environment"].items():
        assert name.removeprefix("LANEWISE_").lower() in Settings.model_fields
        monkeypatch.setenv(name, value)
    assert int(found["worker"]["deploy"]["resources"]["limits"]["memory"]) > Settings().compile_memory_bytes


def test_the_api_asks_for_keys_once_it_is_published_beyond_loopback():
    private, public = services()["api"], services(LANEWISE_LISTEN="0.0.0.0")["api"]
    assert (private["ports"][0]["host_ip"], private["command"]) == ("127.0.0.1", ["serve"])
    assert (public["ports"][0]["host_ip"], public["command"]) == ("0.0.0.0", ["serve", "--no-allow-unauthenticated"])
