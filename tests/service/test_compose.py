import json
import os
import subprocess
from urllib.parse import unquote, urlsplit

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


def test_any_password_reaches_the_broker_and_its_clients_whole():
    found = services(BROKER_PASSWORD=(password := "a/b#c?d@e %41'\""))
    command, env = found["broker"]["command"], found["worker"]["environment"]
    assert command[command.index("--requirepass") + 1] == password
    settings = Settings(**{name.removeprefix("LANEWISE_").lower(): value for name, value in env.items()})
    url = urlsplit(settings.broker_url.get_secret_value())
    assert (url.hostname, url.port, unquote(url.password)) == ("broker", 6379, password)


def test_only_the_s3_port_of_the_store_is_on_a_network():
    found = services()
    assert found["store"]["network_mode"] == "none"
    listener, destination = found["s3"]["command"]
    assert destination.replace("UNIX-CONNECT:", "-s3.localSocket=") in found["store"]["command"]
    endpoint = urlsplit(found["worker"]["environment"]["LANEWISE_S3_ENDPOINT"])
    assert endpoint.hostname == "s3" and listener.startswith(f"TCP-LISTEN:{endpoint.port},")
