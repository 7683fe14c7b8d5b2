"""No click or key lands on something that the operator has not read."""

from playwright.sync_api import expect

from tests.support.console import button, time_passes

CLICK_WHEN_IT_MOVES = """(target) => {
  const { y } = target.getBoundingClientRect();
  new MutationObserver((_, observer) => {
    if (target.getBoundingClientRect().y < y + 20) return;
    observer.disconnect();
    target.dispatchEvent(new MouseEvent("click", { bubbles: true, detail: 1 }));
  }).observe(document.querySelector("#verdict"), { childList: true, subtree: true, characterData: true });
}"""


def test_rows_hold_still_under_the_pointer_until_it_leaves(console, channel, ask):
    first, _ = ask("A read prompt"), ask("An unread prompt")
    page, sent = console.open(), console.sent()
    unread = console.row("prompts", "An unread prompt")
    place = console.point_at(button(console.row("prompts", "A read prompt"), "Approve"))
    before = unread.evaluate("(row) => row.offsetTop")
    channel.admin("POST", f"/api/prompts/{first}/reject")
    expect(console.row("prompts", "A read prompt")).to_contain_text("rejected")
    assert unread.evaluate("(row) => row.offsetTop") == before
    time_passes(page)
    page.mouse.click(*place)
    page.mouse.move(0, 0)
    expect(console.row("prompts", "A read prompt")).to_have_count(0)
    assert sent == []


def test_a_click_on_a_button_that_has_just_been_pushed_down_the_page_is_void(console):
    status = console.fix_status()
    page, sent = console.open(), console.sent()
    time_passes(page)
    button(page, "Drain").evaluate(CLICK_WHEN_IT_MOVES)
    status["verdict"] = status["verdict"] | {"cause": "A long cause. " * 60}
    expect(page.locator("#notices")).to_contain_text("Nothing was done")
    assert sent == []


def test_a_button_that_changed_under_a_resting_pointer_takes_a_second_click(console, channel):
    page, sent = console.open(), console.sent()
    console.point_at(button(page, "Cut to slate"))
    channel.admin("POST", "/api/slate", {"on": True})
    expect(page.locator("#slate")).to_have_text("Back to the programme")
    time_passes(page)
    page.mouse.down()
    page.mouse.up()
    expect(page.locator("#notices")).to_contain_text("Nothing was done")
    assert sent == []
    page.mouse.down()
    page.mouse.up()
    expect(page.locator("#slate")).to_have_text("Cut to slate")


def test_a_button_that_changed_under_the_focus_keeps_it_and_takes_a_second_key(console, channel):
    page, sent = console.open(), console.sent()
    page.locator("#generators").press("Tab")
    expect(button(page, "Drain: gpu")).to_be_focused()
    channel.admin("POST", "/api/generators/gpu/drain")
    expect(button(page, "Resume: gpu")).to_be_focused()
    time_passes(page)
    page.keyboard.press("Enter")
    expect(page.locator("#notices")).to_contain_text("Nothing was done")
    assert sent == []
    page.keyboard.press("Enter")
    expect(button(page, "Drain: gpu")).to_be_focused()


def test_the_focus_stays_with_its_prompt_and_never_passes_to_the_next_ones_button(console, channel, ask):
    first, _ = ask("The first by keyboard"), ask("The second by keyboard")
    page = console.open()
    expect(console.row("prompts", "by keyboard")).to_have_count(2)
    page.locator("#prompts").press("Tab")
    expect(button(page, "Approve: .*The first")).to_be_focused()
    channel.admin("POST", f"/api/prompts/{first}/reject")
    expect(console.row("prompts", "The first")).to_be_focused()


def test_a_clip_that_ends_under_the_pointer_is_the_one_that_is_taken_off_air(console):
    status = console.fix_status()
    status["on_air"] |= {"kind": "fresh", "clip": "aaaa", "title": "The one that was seen"}
    page = console.open()
    # A resting pointer would let the row go if the machine were slow.
    page.evaluate("setInterval(() => dispatchEvent(new Event('wheel')), 200)")
    console.point_at(button(page.locator("#on-air"), "Take off air"))
    status["on_air"] = status["on_air"] | {"clip": "bbbb", "title": "The next one"}
    expect(page.locator("#on-air")).to_contain_text("no longer on air")
    expect(button(page.locator("#on-air"), "Take off air: .*clip aaaa")).to_be_enabled()
