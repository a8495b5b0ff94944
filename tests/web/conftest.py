"""A real service, and headless Chromium. Any script error, policy violation or foreign request fails a test."""

import pytest
from playwright.sync_api import expect, sync_playwright
from support.service import WITH_PROBE, Server
from support.tools import need

KEY = "a-key-for-these-tests"
QUIET = ("gpu", "quic", "background-networking", "component-update", "sync")

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("web"), env=WITH_PROBE, api_keys=KEY) as running:
        running.key = KEY
        running.http.headers["Authorization"] = f"Bearer {KEY}"
        yield running


@pytest.fixture(scope="module")
def browser():
    chromium = need("chromium")
    with sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=chromium, args=[f"--disable-{name}" for name in QUIET])
        yield launched
        launched.close()


@pytest.fixture
def context(browser, server):
    """A profile with nothing stored."""
    opened, faults = browser.new_context(permissions=["clipboard-read", "clipboard-write"]), []
    own = (server.url, "blob:", "file:")
    opened.set_default_timeout(60_000)
    opened.on("weberror", lambda raised: faults.append(raised.error))
    opened.on("request", lambda request: request.url.startswith(own) or faults.append(request.url))
    opened.on(
        "console", lambda entry: entry.type == "error" and "status of 4" not in entry.text and faults.append(entry.text)
    )
    yield opened
    opened.close()
    assert faults == []


@pytest.fixture
def stranger(context):
    """A tab that has no API key yet."""
    return context.new_page()


@pytest.fixture
def page(context):
    context.add_init_script(f"location.protocol === 'http:' && sessionStorage.setItem('key', '{KEY}')")
    return context.new_page()
