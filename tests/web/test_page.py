"""The pages, used as a person would use them."""

import hashlib
import json
import re

import pytest
from lanewise_service.gate.findings import Finding, Report, Rule, Subject
from lanewise_service.gate.reports import FORMATS
from playwright.sync_api import expect
from support.gate import V3, recurrence, saxpy
from support.page import append, editor, line, link, paste, settle, text, visit
from support.tools import need

TWO_LOOPS = (
    "def two(x: f32[N], y: f32[N], z: f32[M]):\n    for i in range(N):\n        y[i] = x[i] * x[i]\n"
    "    for j in range(M):\n        z[j] = sqrt(z[j])\n"
)


def highlighted(scope):
    return {" ".join(re.split(r"\s(?:#|//)", text)[0].split()) for text in scope.locator("mark").all_inner_texts()}


def test_decisions_are_on_their_lines_and_follow_typing(page, server):
    visit(page, server, saxpy())
    expect(line(page, 2).locator(".chip.applied").first).to_have_text("8 lanes")
    expect(page.locator(".lanes .lane")).to_have_count(8)
    paste(page, "# Moved\n" + recurrence())
    expect(line(page, 3).locator(".chip.missed").first).to_have_text("no lanes")
    expect(page.locator(".reason")).to_contain_text("y[i - 1] on line 4")
    paste(page, "# Moved\n" + recurrence().replace("y[i - 1]", "y[i * i % N]"))
    expect(page.locator(".fix")).to_contain_text("write to another buffer")


def test_picking_a_decision_highlights_its_instructions(page, server):
    visit(page, server, TWO_LOOPS)
    decisions = server.compile(TWO_LOOPS, target=V3).json()["decisions"]
    page.get_by_role("tab", name="header").click()
    expect(page.get_by_role("tabpanel")).to_contain_text("int32_t two(")
    for number, instruction in ((4, "vsqrtps"), (2, "vmulps")):
        line(page, number).locator(".chip").first.click()
        expect(page.locator("mark", has_text=instruction)).to_have_count(1)
        expect(page.locator("mark").first).to_be_in_viewport()
        assert highlighted(page) == set(next(each for each in decisions if each["line"] == number)["evidence"])


def test_each_of_two_like_loops_highlights_its_own_instructions(page, server):
    source = TWO_LOOPS.replace("z: f32[M]", "w: f32[M], z: f32[M]").replace("sqrt(z[j])", "w[j] * w[j]")
    visit(page, server, source, options='{"threads": false}')
    answer = server.compile(source, target=V3, options={"threads": False}, emit=["asm"]).json()
    numbers = """marks => marks.map(mark => {
        const before = new Range();
        before.setStart(mark.parentNode, 0);
        before.setEndBefore(mark);
        return before.toString().split("\\n").length;
    })"""
    found = []
    for decision in (each for each in answer["decisions"] if each["kind"] == "vectorize"):
        line(page, decision["line"]).locator(".chip", has_text="8 lanes").click()
        settle(page)
        found.append(page.locator("mark").evaluate_all(numbers))
        assert found[-1] == sorted({position["line"] for position in decision["positions"]})
    first, second = found
    assert max(first) < min(second)


def test_a_loops_cost_is_shown_with_what_is_done_lane_by_lane(page, server):
    visit(page, server, saxpy(value="y[i] // x[i]").replace("f32", "i64"))
    expect(page.locator(".cost")).to_contain_text(re.compile(r"per element: \d.* lane by lane: divide \(i?div"))


def test_an_error_is_underlined_in_place(page, server):
    visit(page, server, saxpy(value="𠀀 * x[i] + größe[i]").replace("a: f32", "𠀀: f32"))
    expect(line(page, 3).locator(".fault.error")).to_have_text("größe[i]")
    page.locator("#diagnostics button").click()
    assert page.evaluate("getSelection().toString()") == "größe[i]"
    expect(page.get_by_role("tablist")).to_be_hidden()


def test_the_key_unlocks_compiles_and_downloads_and_stays_out_of_links_and_storage(stranger, server):
    stranger.goto(link(server, saxpy()))
    expect(stranger.get_by_role("alert")).to_contain_text("API key")
    stranger.get_by_label("API key").fill(server.key)
    stranger.keyboard.press("Enter")
    stranger.get_by_role("tab", name="object").click()
    with stranger.expect_download() as started:
        stranger.get_by_label("Download saxpy.o").click()
    (artifact,) = server.compile(saxpy(), target=V3, emit=["object"]).json()["artifacts"]
    assert started.value.suggested_filename == artifact["name"]
    assert hashlib.sha256(started.value.path().read_bytes()).hexdigest() == artifact["sha256"]
    append(stranger, "# mine")
    settle(stranger)
    lasting = json.dumps([stranger.url, stranger.evaluate("history.state"), stranger.context.storage_state()])
    assert "mine" in lasting and server.key not in lasting


def test_a_link_restores_two_targets_side_by_side(page, server):
    source = "# größe & 100% + #?=\n" + saxpy()
    visit(page, server, source)
    page.get_by_label("Math").select_option("strict")
    page.get_by_role("button", name="Compare").click()
    page.get_by_label("Target B").select_option("cpu:aarch64")
    page.get_by_role("button", name="Copy link").click()
    expect(page.locator("#notice")).to_contain_text("copied")
    copied = page.evaluate("navigator.clipboard.readText()")
    page = page.context.new_page()
    page.goto(copied)
    assert text(page) == source
    expect(page.get_by_label("Math")).to_have_value("strict")
    left, right = page.get_by_label("Results A"), page.get_by_label("Results B")
    expect(left.locator(".lanes .lane")).to_have_count(8)
    expect(right.locator(".lanes .lane")).to_have_count(4)
    assert left.bounding_box()["y"] == right.bounding_box()["y"]


def test_kernel_text_is_never_markup(page, server):
    markup = "<img src=x onerror=alert(1)>"
    visit(page, server, f"# {markup}\n" + saxpy(value=f"'{markup}'"), V3, markup)
    expect(line(page, 1)).to_have_text(f"# {markup}")
    expect(page.get_by_label("Results B").get_by_role("alert")).to_contain_text(markup)
    expect(page.locator("main img")).to_have_count(0)
    policy = server.http.get("/").headers["content-security-policy"]
    assert "default-src 'none'" in policy and "unsafe" not in policy
    assert policy != server.http.get("/").headers["content-security-policy"], "each answer has its own nonce"
    assert server.http.get("/static/nothing.js").status_code == 404


def test_the_keyboard_reaches_everything(page, server):
    visit(page, server, TWO_LOOPS)
    press = page.keyboard.press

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
    press("End")
    expect(page.get_by_role("tabpanel")).to_contain_text("def two(")
    append(page, "    if N > M:\npass")
    assert text(page) == TWO_LOOPS + "    if N > M:\n        pass"
    press("Escape")
    press("Tab")
    expect(editor(page)).not_to_be_focused()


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
    example = re.search(r"-d '(.*)'", stranger.locator("#compile_kernel pre").first.inner_text(), re.DOTALL)[1]
    answer = server.http.post("/v1/compile", json=json.loads(example)).raise_for_status().json()
    sample = json.loads(stranger.locator("#compile_kernel .sample").inner_text())
    assert (sample.keys(), sample["signature"]) == (answer.keys(), answer["signature"])
    for field, words in (("source", "Python function"), ("target", "cuda:sm_90"), ("emit", "ptx")):
        name = stranger.get_by_role("rowheader").get_by_text(field, exact=True)
        expect(stranger.locator("#compile_kernel tr", has=name)).to_contain_text(words)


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
    source = text(page)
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
            settle(page)
            assert page.locator(".empty.error, .fault.error").all_text_contents() == [], title
            assert page.locator(".decision").count() > 0, title


def test_a_plugins_ir_and_schedule_are_shown_as_text(page, server):
    visit(page, server, saxpy(), "stepper")
    for kind, words in (("ir", "def saxpy("), ("schedule", "null")):
        page.get_by_role("tab", name=kind, exact=True).click()
        expect(page.get_by_role("tabpanel")).to_contain_text(words)


def test_stepping_through_the_passes_shows_what_each_changed(page, server):
    visit(page, server, saxpy().replace("1, N", "N"))
    page.get_by_role("tab", name="passes").click()
    picker, added, removed = page.get_by_label("Pass", exact=True), page.locator("ins"), page.locator("del")
    expect(picker).to_have_value("front-end")
    expect(page.get_by_label("Previous change")).to_be_disabled()
    page.get_by_label("Next change").click()
    expect(picker).to_have_value("schedule")
    expect(page.get_by_label("The schedule")).to_contain_text("vectorize loop=i width=8")
    expect(added).to_contain_text(["with parallel("])
    assert "x[i]" not in "".join(added.all_inner_texts()), "the body has only moved in"
    page.get_by_label("Next change").click()
    expect(picker).to_have_value("widen")
    expect(removed).to_contain_text(["y[i] = "])
    expect(added).to_contain_text(["store(y[i]"])
    paste(page, saxpy(value="x[i] / a"))
    expect(added).to_contain_text(["x[i]) / "])
    expect(picker).to_have_value("widen")
    picker.select_option("popcount (no change)")
    expect(page.locator(".pass")).to_contain_text("x[i] / a")
    expect(added.or_(removed)).to_have_count(0)


def test_a_compile_leaves_the_open_tab_and_the_focus(page, server):
    def compile_again():
        with page.expect_response("**/v1/compile"):
            page.keyboard.press("Control+Enter")
        settle(page)

    visit(page, server, TWO_LOOPS)
    decision, tab = page.locator(".decision > button").last, page.get_by_role("tab", name="llvm")
    decision.click()
    page.get_by_text("Details").click()
    decision.focus()
    compile_again()
    expect(decision).to_be_focused()
    expect(decision).to_have_attribute("aria-expanded", "true")
    expect(page.locator(".story dl")).to_be_visible()
    tab.click()
    settle(page)
    page.get_by_role("tabpanel").evaluate("panel => panel.scrollTop = 200")
    compile_again()
    expect(tab).to_be_focused()
    assert page.get_by_role("tabpanel").evaluate("panel => panel.scrollTop") == 200
    append(page, "?")
    expect(page.locator(".fault.error")).to_be_visible()
    page.keyboard.press("Backspace")
    expect(page.get_by_role("tab", selected=True)).to_have_text("llvm")
    expect(editor(page)).to_be_focused()


def test_download_waits_for_the_new_file(page, server):
    visit(page, server, saxpy())
    page.get_by_role("tab", name="header").click()
    settle(page)
    held, download = [], page.get_by_role("button", name="Download")
    page.route("**/v1/compile", lambda route: route.continue_() if held else held.append(route))
    with page.expect_download() as started:
        with page.expect_request("**/v1/compile"):
            paste(page, saxpy().replace("saxpy", "renamed"))
            assert download.is_disabled()
        page.get_by_role("tab", name="asm").click()
        expect(page.get_by_role("tabpanel")).to_contain_text("saxpy:")
        download.click(force=True)
        held[0].continue_()
        download.click()
    assert started.value.suggested_filename == "renamed.s"


@pytest.mark.parametrize(("example", "language"), [("MLIR input", "mlir"), ("LLVM IR input", "llvm")])
def test_pasted_ir_sets_the_language(page, server, example, language):
    visit(page, server, saxpy())
    page.get_by_label("Example").select_option(example)
    source, picker = text(page), page.get_by_label("Language")
    page.go_back()
    expect(picker).to_have_value("lanewise")
    paste(page, source)
    expect(picker).to_have_value(language)
    expect(page.locator("label", has_text="Language")).to_be_visible()
    settle(page)
    assert page.locator(".decision").count() > 0
    picker.select_option("lanewise")
    page.get_by_role("button", name=f"Set Language to {language}").click()
    expect(page.locator(".decision").first).to_be_visible()
    expect(page.locator("#suggestion")).to_be_hidden()
    assert text(page) == source


def test_options_and_the_math_picker_agree(page, server):
    visit(page, server, saxpy(), options='{"math":  "fast", "threads": false}')
    math, options = page.get_by_label("Math"), page.get_by_label("Options")
    expect(math).to_have_value("fast")
    with page.expect_request("**/v1/compile") as sent:
        math.select_option("strict")
    assert sent.value.post_data_json["options"] == {"math": "strict", "threads": False}
    expect(options).to_have_value('{"math":  "strict", "threads": false}')
    options.fill('{"math": "default"}')
    expect(math).to_have_value("default")


def test_picking_a_decision_scrolls_to_its_line(page, server):
    visit(page, server, TWO_LOOPS.replace("    for j", "\n" * 300 + "    for j"))
    for subject in "ji":
        page.get_by_role("button", name=f"vectorize {subject}").click()
        expect(page.locator(".cm-line.picked", has_text=f"for {subject}")).to_be_in_viewport()


def test_compare_cuts_nothing_short_on_a_small_screen(page, server):
    page.set_viewport_size({"width": 1024, "height": 768})
    visit(page, server, TWO_LOOPS, V3, "cpu:aarch64")
    left, right = (page.get_by_label(f"Results {letter}").bounding_box() for letter in "AB")
    assert left["y"] == right["y"] and min(left["width"], right["width"]) > 400
    cut = "all => all.filter(each => each.scrollWidth > each.clientWidth).map(each => each.className)"
    assert page.locator('html, .cm-scroller, .bar, .what, [role="tablist"]').evaluate_all(cut) == []
