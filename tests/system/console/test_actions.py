"""What the operator is told of an action, and the actions that the verdict offers."""

import contextlib

import pytest
from playwright.sync_api import expect

from tests.support.channel import SMALL, STUCK, Channel, short_clips
from tests.support.console import Console, button, press


def test_an_action_that_is_answered_late_is_unknown_and_then_done(console):
    console.page.clock.install()
    page, waiting = console.open(), []
    page.route("**/api/slate", lambda route: waiting.append(route))
    press(button(page, "Cut to slate"))
    console.channel.wait_for(lambda: page.title() and waiting)
    page.clock.fast_forward(4000)
    expect(page.locator("#notices")).to_contain_text("Unknown: Cut to slate")
    waiting[0].continue_()
    expect(page.locator("#notices")).to_have_text("Done: Cut to slate.")


@pytest.mark.parametrize(("arrives", "truth"), [(True, "Done: Drain: gpu"), (False, "Not done: Drain: gpu")])
@pytest.mark.sampled(1)
def test_an_action_whose_answer_is_lost_is_unknown_and_then_looked_up(console, arrives, truth):
    page, waiting = console.open(), []
    page.route("**/drain", lambda route: waiting.append(route))
    press(button(page, "Drain"))
    console.channel.wait_for(lambda: page.title() and waiting)
    if arrives:
        waiting[0].fetch()
    page.evaluate("""() => {
      window.told = [notices.textContent];
      new MutationObserver(() => told.push(notices.textContent)).observe(notices, { childList: true });
    }""")
    waiting[0].fulfill(status=504)
    expect(page.locator("#notices")).to_contain_text(truth)
    assert any(words.startswith("Unknown: Drain: gpu") for words in page.evaluate("told"))


def test_a_share_of_0_7_percent_is_stored_and_shown_as_typed(console, channel):
    page = console.open()
    page.fill("#share", "0.7")
    page.press("#share", "Enter")
    expect(page.locator("#differences")).to_contain_text("expected_fresh_share = 0.007The file")
    expect(page.locator("#tiles")).to_contain_text("0.7% expected")
    assert channel.admin("GET", "/api/settings")["buffer"]["expected_fresh_share"] == 0.007


def test_the_verdict_offers_a_button_and_no_shell_command(console, channel):
    channel.admin("POST", "/api/slate", {"on": True})
    verdict = console.open().locator("#verdict")
    expect(verdict).to_have_attribute("data-level", "held")
    assert "streamd set" not in verdict.text_content()
    press(verdict.get_by_role("button").first)
    channel.wait(lambda status: not status["slate_held"])


def test_a_token_outside_ascii_signs_in_and_plays_the_picture(browser, tmp_path):
    token = "schlüssel-鍵-0123456789abcdef"
    with Channel(tmp_path, SMALL + STUCK, environment={"STREAMD_ADMIN_TOKEN": token}) as channel:
        console = Console(browser, channel)
        try:
            expect(console.open(picture=True).locator("#no-picture")).to_be_hidden()
        finally:
            console.close()


def test_a_held_slate_does_not_hide_a_hang(console, channel):
    cause = "A job on gpu has run for 190 s, where 2.0 s is usual."
    channel.admin("POST", "/api/slate", {"on": True})
    status = console.fix_status()
    status["verdict"]["cause"] = cause
    status["generators"][0]["overdue"] = True
    page = console.open()
    expect(page.locator("#verdict")).to_contain_text(cause)
    expect(page.locator("#generators")).to_contain_text("overdue")


def test_an_alert_whose_cause_has_gone_says_so_in_place_of_its_age(console):
    lasting = {"subject": "review", "severity": "ticket", "summary": "Clips wait.", "seconds": 40, "clearing": False}
    console.fix_status()["alerts"]["open"] = [lasting, lasting | {"subject": "gpu", "clearing": True}]
    rows = console.open().locator("#alerts li")
    expect(rows.nth(0)).to_contain_text("for 40 s")
    expect(rows.nth(1)).to_contain_text("its cause has gone")
    expect(rows.nth(1)).not_to_contain_text("for 40 s")


def test_the_alert_test_reaches_the_webhook_and_shows_its_answer(console, webhook):
    page, before = console.open(), len(webhook[1])
    press(button(page, "Test every route"))
    expect(page.locator("#alert-test")).to_contain_text("passed")
    assert len(webhook[1]) > before


def test_the_alert_test_shows_each_routes_own_answer(console):
    routes = [{"name": "slack", "ok": True, "answer": "sent"}, {"name": "ntfy", "ok": False, "answer": "HTTP 403"}]
    console.page.route("**/api/alerts/test", lambda route: route.fulfill(json={"routes": routes}))
    page = console.open()
    press(button(page, "Test every route"))
    expect(page.locator("#alert-test")).to_contain_text("slack passed: sentntfy failed: HTTP 403")


def test_a_library_over_its_budget_is_trimmed_only_after_a_question(browser, tmp_path):
    with (
        Channel(tmp_path, SMALL + short_clips(tmp_path, 0.1)) as channel,
        contextlib.closing(Console(browser, channel)) as console,
    ):
        page = console.open()
        channel.wait(lambda status: status["reruns"]["clips"] > 2)
        expect(page.locator("#library")).to_be_hidden()
        channel.command("set", "rerun_megabytes=0")
        press(button(page.locator("#library"), "Trim"))
        expect(page.get_by_role("alertdialog")).to_contain_text("oldest clips for good")
        assert channel.status()["reruns"]["clips"] > 2
        press(button(page.get_by_role("alertdialog"), "Trim"))
        expect(page.locator("#library")).to_be_hidden()
        assert channel.status()["reruns"]["clips"] == 0
