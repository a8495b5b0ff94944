"""Nothing that a person types is lost."""

from playwright.sync_api import expect
from support.gate import recurrence, saxpy
from support.page import append, editor, line, link, paste, settle, text, visit

MINE = saxpy() + "# mine"
OPTIONS = '{"threads": fal'


def start_typing(page, server):
    """Time then stands still, so what follows comes before any pause in the typing."""
    page.clock.install(time=0)
    visit(page, server, saxpy())
    page.clock.pause_at(3600)
    append(page, "# mine")
    page.get_by_label("Entry").fill("saxpy")
    page.get_by_label("Options").fill(OPTIONS)


def assert_it_is_there(page):
    expect(page.get_by_label("Options")).to_have_value(OPTIONS)
    expect(page.get_by_label("Entry")).to_have_value("saxpy")
    expect(page.get_by_label("Language")).to_have_value("lanewise")
    assert text(page) == MINE


def test_it_outlasts_a_reload_the_reference_and_the_tab(page, server):
    start_typing(page, server)
    page.reload()
    assert_it_is_there(page)
    page.get_by_role("link", name="API").click()
    page.go_back()
    assert_it_is_there(page)
    page.get_by_role("link", name="API").click()
    page.get_by_role("link", name="Editor").click()
    assert_it_is_there(page)
    page.close()
    later = page.context.new_page()
    later.goto(server.url)
    assert_it_is_there(later)


def test_an_example_is_taken_back_by_undo_by_back_and_from_the_list(page, server):
    start_typing(page, server)
    picker = page.get_by_label("Example")
    ways_back = (
        lambda: picker.press("Control+z"),
        lambda: editor(page).press("Control+z"),
        page.go_back,
        page.get_by_role("button", name="Go back").click,
        lambda: (page.reload(), picker.select_option(index=1)),
    )
    for go_back in ways_back:
        picker.select_option("MLIR input")
        expect(page.get_by_label("Options")).to_have_value("")
        assert text(page).startswith("func.func")
        go_back()
        assert_it_is_there(page)
    expect(page.locator('optgroup[label="Your kernels"] option')).to_have_count(1)


def test_a_kernel_that_is_pasted_over_stays_in_the_list(page, server):
    start_typing(page, server)
    for _ in range(2):
        paste(page, recurrence())
        editor(page).press("Control+z")
        assert_it_is_there(page)
    paste(page, recurrence())
    page.reload()
    assert text(page) == recurrence()
    own = page.locator('optgroup[label="Your kernels"] option')
    expect(own).to_have_count(2)
    page.get_by_label("Example").select_option(own.evaluate_all("all => all.find(one => !one.selected).value"))
    assert_it_is_there(page)


def test_a_link_opens_beside_it_and_a_language_leaves_it(page, server):
    start_typing(page, server)
    page.goto(link(server, recurrence()))
    expect(page.get_by_label("Options")).to_have_value("")
    append(page, "# theirs")
    page.go_back()
    assert_it_is_there(page)
    for language in ("llvm", "lanewise"):
        page.get_by_label("Language").select_option(language)
    assert_it_is_there(page)
    page.go_forward()
    expect(page.get_by_label("Options")).to_have_value("")
    assert text(page) == recurrence() + "# theirs"


def test_two_tabs_do_not_write_over_each_other(page, server):
    start_typing(page, server)
    other = page.context.new_page()
    other.goto(server.url)
    append(other, " too")
    expect(page.locator('optgroup[label="Your kernels"] option')).to_have_count(2)
    page.reload()
    other.reload()
    assert (text(page), text(other)) == (MINE, f"{MINE} too")


def test_forgetting_empties_the_storage_and_can_be_undone(page, server):
    start_typing(page, server)
    page.get_by_role("button", name="Forget").click()
    assert page.evaluate("localStorage.length") == 0
    page.get_by_role("button", name="Undo").click()
    page.reload()
    assert_it_is_there(page)


def test_a_full_storage_is_told_and_the_address_keeps_the_kernel(page, server):
    visit(page, server, saxpy())
    append(page, "#")
    page.evaluate("""() => {
        for (let size = 1 << 22, count = 0; size; )
            try { localStorage.setItem(count++, "x".repeat(size)) } catch { size >>= 1 }
    }""")
    page.keyboard.type(" more than fits")
    expect(page.get_by_role("alert")).to_contain_text("storage is full")
    settle(page)
    asked = []
    page.on("dialog", lambda dialog: (asked.append(dialog.type), dialog.accept()))
    page.reload()
    assert (asked, text(page)) == (["beforeunload"], saxpy() + "# more than fits")


def test_a_kernel_too_long_for_an_address_is_kept_too(page, server):
    visit(page, server, saxpy())
    paste(page, f"# {'%' * 98}\n" * 8000 + MINE)
    page.get_by_role("button", name="Copy link").click()
    expect(page.locator("#notice")).to_contain_text("too long for a link")
    page.reload()
    editor(page).press("Control+End")
    expect(page.locator(".cm-line").last).to_have_text("# mine")


def test_tab_and_enter_keep_the_line_and_the_caret_in_view(page, server):
    visit(page, server, saxpy())
    append(page, "        pas")
    page.keyboard.press("Shift+Tab")
    page.keyboard.type("s")
    assert text(page) == saxpy() + "    pass"
    page.keyboard.press("Home")
    page.keyboard.press("Tab")
    page.keyboard.press("Home")
    page.keyboard.press("Enter")
    assert text(page) == saxpy() + "\n        pass"
    page.keyboard.type("\n" * 40)
    expect(page.locator(".cm-line", has_text="pass")).to_be_in_viewport()
    expect(line(page, 1)).not_to_be_in_viewport()


def test_undo_stays_in_its_own_field(stranger, server):
    stranger.goto(link(server, saxpy()))
    key, entry = stranger.get_by_label("API key"), stranger.get_by_label("Entry")
    key.press_sequentially(server.key)
    append(stranger, "# mine")
    entry.press_sequentially("saxpy")
    for _ in range(8):
        entry.press("Control+z")
    assert (key.input_value(), entry.input_value(), text(stranger)) == (server.key, "", MINE)
    for _ in range(8):
        editor(stranger).press("Control+z")
    assert (key.input_value(), text(stranger)) == (server.key, saxpy())
