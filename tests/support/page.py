"""Drives the web page in a Playwright tab."""

from urllib.parse import urlencode

from playwright.sync_api import expect

from support.gate import V3

_LINES = """lines => lines.map(
    line => [...line.childNodes].filter(node => !node.matches?.(".chips")).map(node => node.textContent).join("")
)"""


def link(server, source, *targets, **settings):
    return f"{server.url}/#{urlencode({'source': source, 'target': targets or V3, **settings}, doseq=True)}"


def visit(page, server, source, *targets, **settings):
    page.goto(link(server, source, *targets, **settings))
    expect(page.locator('.column[aria-busy="false"]')).to_have_count(len(targets) or 1)


def settle(page):
    expect(page.locator('[aria-busy="true"]')).to_have_count(0)


def editor(page):
    return page.get_by_label("Kernel source")


def line(page, number):
    """Of a short kernel: the editor draws only the lines that are near its view."""
    return page.locator(".cm-line").nth(number - 1)


def text(page):
    editor(page).wait_for()
    return "\n".join(page.locator(".cm-line").evaluate_all(_LINES))


def append(page, typed):
    editor(page).press("Control+End")
    page.keyboard.type(typed)


def paste(page, source):
    """Over all that the editor holds."""
    page.evaluate("source => navigator.clipboard.writeText(source)", source)
    editor(page).press("Control+a")
    page.keyboard.press("Control+v")
