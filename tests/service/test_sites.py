"""Which Hosts and which senders the service answers."""

import socket

import pytest
from lanewise_service.problems import Problem
from lanewise_service.settings import Settings
from lanewise_service.sites import Sites
from pydantic import ValidationError

PUBLISHED = {"host": "0.0.0.0", "allow_unauthenticated": True}  # as in compose
KEYED = {"host": "0.0.0.0", "api_keys": "key"}
LISTED = {"allowed_hosts": "Build.Example.com:8443, *.corp.example, [fd00::1]"}


def passes(check, headers):
    try:
        check({name.encode(): value.encode() for name, value in headers.items()})
    except Problem as problem:
        assert problem.status == 403
        return False
    return True


@pytest.mark.parametrize(
    ("settings", "answered", "refused"),
    [
        (
            {},
            ["localhost", "LOCALHOST.:8000", "app.localhost", "127.0.0.1:1", "127.0.0.2", "[::1]:8000"],
            ["rebind.example:8000", "localhost.rebind.example", "127.0.0.1.rebind.example", "notlocalhost", "é"],
        ),
        (
            {},
            [socket.gethostname()],
            ["0.0.0.0", "192.0.2.1", "api", "localhost@rebind.example", "rebind.example/.localhost", "localhost:x"],
        ),
        (PUBLISHED, ["localhost:8000", "192.0.2.1:8000", "[2001:db8::1]", "api:8000"], ["rebind.example:8000"]),
        (KEYED, ["localhost", "192.0.2.1", "build.example.com"], []),
        ({"api_keys": "key"}, ["behind.a-proxy.example"], []),
        (
            LISTED,
            ["build.example.com", "a.corp.example:1", "[fd00::1]:1", "localhost"],
            ["corp.example", "example.com"],
        ),
        (KEYED | LISTED, ["build.example.com", "192.0.2.1"], ["rebind.example"]),
        ({"allowed_hosts": "*"}, ["any.example"], []),
    ],
)
def test_hosts(settings, answered, refused):
    check = Sites(Settings(**settings)).check_host
    assert [host for host in answered + refused if passes(check, {"host": host})] == answered


@pytest.mark.parametrize(
    ("settings", "site", "origin", "answered"),
    [
        ({}, None, None, True),
        ({}, None, "http://localhost:8000", True),
        ({}, "same-origin", "https://behind.a-proxy.example", True),
        ({}, "none", None, True),
        ({}, "cross-site", None, False),
        ({}, "same-site", "http://localhost:3000", False),
        ({}, None, "http://localhost:3000", False),
        ({}, None, "https://other.example", False),
        ({}, None, "null", False),
        ({"allowed_hosts": "*"}, "cross-site", "https://other.example", False),
        (LISTED, None, "http://build.example.com", True),
        (LISTED, "cross-site", "https://other.example", False),
        (KEYED, None, "http://behind.a-proxy.example", True),
        (KEYED, "cross-site", "https://other.example", False),
    ],
)
def test_senders(settings, site, origin, answered):
    headers = {"host": "localhost:8000", "sec-fetch-site": site, "origin": origin}
    check = Sites(Settings(**settings)).check_sender
    assert passes(check, {name: value for name, value in headers.items() if value}) == answered


def test_a_url_is_not_a_host():
    with pytest.raises(ValidationError, match="is not a host such as"):
        Settings(allowed_hosts="https://build.example.com")
