"""Nothing old looks live."""

import re

from playwright.sync_api import expect

WELL = {"level": "ok", "summary": "Fresh footage is on air.", "cause": None, "advice": None, "remedies": []}
LOOK = """({
  title: document.title,
  level: document.querySelector("#verdict").dataset.level,
  figures: [...new Set([...document.querySelectorAll(".figure")].map((figure) => figure.textContent))],
})"""
# A headless browser's tabs are all visible.
SET_HIDDEN = """(hidden) => {
  Object.defineProperty(document, "hidden", { value: hidden, configurable: true });
  document.dispatchEvent(new Event("visibilitychange"));
}"""
DASH = "\N{EN DASH}"


def hang(page, pattern):
    page.route(pattern, lambda route: None)


def test_a_sign_out_in_another_tab_signs_this_one_out(console):
    page = console.open()
    console.open(console.context.new_page()).click("#sign-out")
    expect(page.locator("#sign-in")).to_be_visible()
    expect(page.locator("#console")).to_be_hidden()
    expect(page).to_have_title("Sign in · streamd console")


def test_a_daemon_that_hangs_leaves_no_figure_picture_or_title_standing(console):
    console.fix_status(verdict=WELL)
    console.page.clock.install()
    page = console.open(picture=True)
    expect(page.locator("#no-picture")).to_be_hidden()
    hang(page, "**/api/**")
    with page.expect_request("**/api/status"):
        page.clock.fast_forward(1000)
    page.clock.fast_forward(4000)
    expect(page.locator("#verdict")).to_contain_text("streamd does not answer")
    assert page.evaluate(LOOK) == {"title": "[no answer] streamd · console", "level": "unanswered", "figures": [DASH]}
    expect(page.locator("#no-picture")).to_be_visible()
    expect(page.locator("#on-air")).to_have_text("What is on air is not known.")


def test_a_picture_that_stops_is_covered(console):
    page = console.open(picture=True)
    expect(page.locator("#no-picture")).to_be_hidden()
    hang(page, "**/hls/**")
    page.evaluate("picture.pause()")
    expect(page.locator("#no-picture")).to_be_visible()
    expect(page.locator("#uptime")).to_contain_text("up")


def test_a_hidden_tab_dates_its_title_and_comes_back_without_its_old_figures(console):
    console.fix_status(verdict=WELL)
    page = console.open()
    page.evaluate(SET_HIDDEN, True)
    expect(page).to_have_title(re.compile(r"^\[ok at \d\d:\d\d:\d\d\]"))
    assert page.evaluate(LOOK)["figures"] == [DASH]
    page.evaluate(SET_HIDDEN, False)
    expect(page.locator("#verdict")).to_contain_text("All well")


def test_a_machine_that_wakes_from_sleep_shows_no_figure_from_before(console):
    console.fix_status(verdict=WELL)
    page = console.open()
    wake = "const now = Date.now; Date.now = () => now() + 3600e3; document.dispatchEvent(new Event('resume'))"
    look = page.evaluate(f"() => {{ {wake}; return {LOOK}; }}")
    assert look["figures"] == [DASH]
    assert look["level"] != "ok"
    assert look["title"].startswith("[")


def test_a_log_that_cannot_be_read_is_marked_and_the_rest_stays_live(console):
    console.page.route("**/api/as-run?*", lambda route: route.fulfill(status=503, json={"error": "it is locked"}))
    page = console.open()
    expect(page.locator(".records .flag")).to_have_text("Out of date: it is locked")
    expect(page.locator("#uptime")).to_contain_text("up")


def test_a_generator_that_hangs_is_overdue_with_no_green_light_and_no_figure(console):
    job = {"id": "ab12", "prompt": "A fox", "stage": "generating", "seconds": 190, "overdue": True}
    hung = console.channel.status()["generators"][0] | {"overdue": True, "supply": 0, "jobs": [job]}
    console.fix_status(generators=[hung], supply=0)
    page = console.open()
    expect(page.locator("#generators")).to_contain_text("gpu overdue")
    expect(page.locator("#generators")).not_to_contain_text("\N{MULTIPLICATION SIGN}")
    expect(page.locator("#generators .light.good")).to_have_count(0)
    expect(page.locator("#tiles .card", has_text="Supply").locator(".figure")).to_have_text("overdue")
    expect(console.row("up-next", "ab12")).to_contain_text("overdue")


def test_a_screen_reader_is_told_of_a_new_state_and_not_of_each_new_figure(console):
    late = WELL | {"level": "warning", "summary": "The buffer will be empty in about 24 s.", "cause": "It took 9 s."}
    status = console.fix_status(verdict=late)
    page = console.open()
    status["verdict"] = late | {"summary": "The buffer will be empty in about 23 s.", "cause": "It took 2 min."}
    expect(page.locator("#verdict")).to_contain_text("23 s")
    assert "24 s" in page.text_content("#announcements")
    status["verdict"] = WELL
    expect(page.locator("#announcements")).to_contain_text("All well")
