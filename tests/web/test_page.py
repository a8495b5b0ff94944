"""The pages, used as a person would use them."""

import hashlib
import json
import re
from urllib.parse import urlencode

import pytest
from lanewise_service.gate.findings import Finding, Report, Rule, Subject
from lanewise_service.gate.reports import FORMATS
from playwright.sync_api import expect
from support.gate import V3, recurrence, saxpy
from support.tools import need

TWO_LOOPS = (
    "def two(x: f32[N], y: f32[N], z: f32[M]):\n    for i in range(N):\n        y[i] = x[i] * x[i]\n"
    "    for j in range(M):\n        z[j] = sqrt(z[j])\n"
)


def visit(page, server, source, *targets):
    page.goto(f"{server.url}/#{urlencode({'source': source, 'target': targets or V3}, doseq=True)}")
    expect(page.locator('.column[aria-busy="false"]')).to_have_count(len(targets) or 1)


def highlighted(scope):
    return {" ".join(re.split(r"\s(?:#|//)", text)[0].split()) for text in scope.locator("mark").all_inner_texts()}


def test_decisions_are_on_their_lines_and_follow_typing(page, server):
    visit(page, server, saxpy())
    expect(page.locator('[data-line="2"] .chip.applied').first).to_have_text("8 lanes")
    expect(page.locator(".lanes .lane")).to_have_count(8)
    page.get_by_label("Kernel source").fill("# Moved\n" + recurrence())
    expect(page.locator('[data-line="3"] .chip.missed').first).to_have_text("no lanes")
    expect(page.locator(".reason")).to_contain_text("y[i - 1] on line 4")
    page.get_by_label("Kernel source").fill("# Moved\n" + recurrence().replace("y[i - 1]", "y[i * i % N]"))
    expect(page.locator(".fix")).to_contain_text("write to another buffer")


def test_picking_a_decision_highlights_its_instructions(page, server):
    visit(page, server, TWO_LOOPS)
    decisions = server.compile(TWO_LOOPS, target=V3).json()["decisions"]
    page.get_by_role("tab", name="header").click()
    expect(page.get_by_role("tabpanel")).to_contain_text("int32_t two(")
    for line, instruction in ((4, "vsqrtps"), (2, "vmulps")):
        page.locator(f'[data-line="{line}"] .chip').first.click()
        expect(page.locator("mark", has_text=instruction)).to_have_count(1)
        expect(page.locator("mark").first).to_be_in_viewport()
        assert highlighted(page) == set(next(each for each in decisions if each["line"] == line)["evidence"])


def test_an_error_is_underlined_in_place(page, server):
    visit(page, server, saxpy(value="𠀀 * x[i] + größe[i]").replace("a: f32", "𠀀: f32"))
    expect(page.locator('[data-line="3"] .fault.error')).to_have_text("größe[i]")
    page.locator("#diagnostics button").click()
    assert (
        page.locator("#source").evaluate("area => area.value.slice(area.selectionStart, area.selectionEnd)")
        == "größe[i]"
    )
    expect(page.get_by_role("tablist")).to_be_hidden()


def test_the_key_unlocks_compiles_and_downloads_and_stays_out_of_the_link(stranger, server):
    stranger.goto(f"{server.url}/#{urlencode({'source': saxpy(), 'target': V3})}")
    expect(stranger.get_by_role("alert")).to_contain_text("API key")
    stranger.get_by_label("API key").fill(server.key)
    stranger.keyboard.press("Enter")
    stranger.get_by_role("tab", name="object").click()
    with stranger.expect_download() as started:
        stranger.get_by_label("Download saxpy.o").click()
    (artifact,) = server.compile(saxpy(), target=V3, emit=["object"]).json()["artifacts"]
    assert started.value.suggested_filename == artifact["name"]
    assert hashlib.sha256(started.value.path().read_bytes()).hexdigest() == artifact["sha256"]
    assert server.key not in stranger.url


def test_a_link_restores_two_targets_side_by_side(page, server):
    source = "# größe & 100% + #?=\n" + saxpy()
    visit(page, server, source)
    page.get_by_label("Math").select_option("strict")
    page.get_by_role("button", name="Compare").click()
    page.get_by_label("Target B").select_option("cpu:aarch64")
    page.get_by_role("button", name="Copy link").click()
    expect(page.locator("#notice")).to_contain_text("copied")
    link = page.evaluate("navigator.clipboard.readText()")
    page.goto(f"{server.url}/docs")
    page.goto(link)
    expect(page.get_by_label("Kernel source")).to_have_value(source)
    expect(page.get_by_label("Math")).to_have_value("strict")
    left, right = page.get_by_label("Results A"), page.get_by_label("Results B")
    expect(left.locator(".lanes .lane")).to_have_count(8)
    expect(right.locator(".lanes .lane")).to_have_count(4)
    assert left.bounding_box()["y"] == right.bounding_box()["y"]


def test_kernel_text_is_never_markup(page, server):
    markup = "<img src=x onerror=alert(1)>"
    visit(page, server, f"# {markup}\n" + saxpy(value=f"'{markup}'"), V3, markup)
    expect(page.locator('[data-line="1"] .code')).to_have_text(f"# {markup}")
    expect(page.get_by_label("Results B").get_by_role("alert")).to_contain_text(markup)
    expect(page.locator("main img")).to_have_count(0)
    policy = server.http.get("/").headers["content-security-policy"]
    assert "default-src 'none'" in policy and "unsafe" not in policy
    assert server.http.get("/static/nothing.js").status_code == 404


def test_the_keyboard_reaches_everything(page, server):
    visit(page, server, TWO_LOOPS)
    editor, press = page.get_by_label("Kernel source"), page.keyboard.press

    def tab_to(selector):
        for _ in range(20):
            press("Tab")
            if page.evaluate("selector => document.activeElement.matches(selector)", selector):
                return
        raise AssertionError(f"Tab does not reach {selector}")

    tab_to(".decision > button")
    press("ArrowDown")
    expect(page.locator(".decision > button").nth(1)).to_have_attribute("aria-expanded", "true")
    expect(page.locator("mark")).to_contain_text("GOMP_parallel")
    tab_to('[role="tab"]')
    press("ArrowRight")
    expect(page.get_by_role("tabpanel")).to_contain_text("libtwo.so")
    editor.focus()
    press("Control+End")
    page.keyboard.type("    if N > M:\npass")
    press("Shift+Tab")
    press("Tab")
    expect(editor).to_have_value(TWO_LOOPS + "    if N > M:\n        pass")
    press("Escape")
    press("Tab")
    expect(editor).not_to_be_focused()


def test_dark_light_and_a_narrow_screen(page, server):
    def brightness():
        return int(re.search(r"\d+", page.evaluate("getComputedStyle(document.body).backgroundColor"))[0])

    page.set_viewport_size({"width": 360, "height": 700})
    page.emulate_media(color_scheme="dark")
    visit(page, server, saxpy(), V3, "cpu:aarch64")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert brightness() < 50
    page.get_by_label("Use the light theme").click()
    page.goto(f"{server.url}/docs")
    expect(page.locator("section").first).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert brightness() > 200


def test_the_reference_shows_every_route_and_schema(stranger, server):
    description = server.http.get("/openapi.json").json()
    stranger.goto(f"{server.url}/docs")
    routes = [f"{method.upper()} {path}" for path, methods in description["paths"].items() for method in methods]
    expect(stranger.locator("#compile_kernel")).to_contain_text("options.math")
    assert sorted(stranger.locator("h3").all_text_contents()) == sorted(
        [*routes, *description["components"]["schemas"]]
    )
    example = re.search(r"-d '(.*)'", stranger.locator("#compile_kernel pre").inner_text(), re.DOTALL)[1]
    assert server.http.post("/v1/compile", json=json.loads(example)).status_code == 200


def test_the_gates_report_is_styled_from_one_file(stranger, tmp_path):
    subject = Subject("k.lw", "k", V3)
    finding = Finding(subject=subject, rule=Rule.MISSED, what="vectorize `i`", line=2, excerpt={2: "for i in <b>"})
    path = tmp_path / "report.html"
    path.write_bytes(FORMATS["html"](Report("baseline.json", (subject,), (finding,), False, True)).encode())
    stranger.goto(path.as_uri())
    expect(stranger.locator("mark")).to_have_text("2 for i in <b>")
    expect(stranger.locator("article")).to_have_css("border-radius", "8px")


def test_a_send_hint_is_drawn_on_its_buffer(page, server):
    need("ocloc")
    visit(page, server, saxpy())
    page.get_by_label("Example").select_option("Intel: 2D sends beside block sends")
    pvc, dg2 = page.get_by_label("Results A"), page.get_by_label("Results B")
    expect(pvc.locator("mark")).to_contain_text(["load_block2d"])
    expect(dg2.locator(".tile")).to_contain_text("One block send moves 1 ")
    source = page.get_by_label("Kernel source").input_value()
    decisions = server.compile(source, target="intel:pvc", emit=["asm"]).json()["decisions"]
    tile = next(each for each in decisions if each["subject"] == "x")["details"]["tile"]
    drawn = pvc.locator(".tile .used")
    width, height = (float(drawn.get_attribute(side)) for side in ("width", "height"))
    assert width / height == pytest.approx(tile["c"] / tile["r"])


def test_a_cuda_access_is_found_in_the_ptx(page, server):
    visit(page, server, saxpy().replace("1, N", "N"), "cuda:sm_90")
    page.locator(".chip", has_text="x ").click()
    expect(page.locator("mark")).to_contain_text([re.compile(r"ld\.global.*v4")])
    expect(page.get_by_role("tab", selected=True)).to_have_text("ptx")


def test_the_other_examples_compile(page, server):
    visit(page, server, saxpy())
    for title in page.locator("#example option:not([hidden])").all_text_contents():
        if not title.startswith("Intel"):
            page.get_by_label("Example").select_option(title)
            expect(page.locator('[aria-busy="true"]')).to_have_count(0)
            assert page.locator(".empty.error, .fault.error").all_text_contents() == [], title
            assert page.locator(".decision").count() > 0, title


def test_the_ir_and_the_schedule_are_shown_as_text(page, server):
    page.goto(f"{server.url}/#{urlencode({'source': saxpy(), 'target': 'stepper'})}")
    for kind, text in (("ir", "def saxpy("), ("schedule", "null")):
        page.get_by_role("tab", name=kind, exact=True).click()
        expect(page.get_by_role("tabpanel")).to_contain_text(text)
