"""What the viewer page says and how it is worked, in Chromium, on a channel whose answers are scripted."""

import re

import pytest

from tests.support.accessibility import serious_findings
from tests.support.channel import SMALL, STUCK, Channel
from tests.support.scripted_page import ScriptedPage, job, shows

ARABIC = "قارب ورقي يبحر في شارع ممطر " * 10
FOCUSED_ROW = "document.activeElement.closest('li')?.querySelector('.text').textContent"

NEXT = "Next in the queue · no estimate until a first clip has been timed"


@pytest.fixture(scope="module")
def channel(tmp_path_factory):
    with Channel(tmp_path_factory.mktemp("channel"), SMALL + STUCK) as channel:
        yield channel


@pytest.fixture
def viewer(browser, channel):
    with browser.new_context(viewport={"width": 360, "height": 740}, has_touch=True) as context:
        viewer = ScriptedPage(context, channel)
        yield viewer
    assert viewer.errors == []


def test_an_overdue_job_is_named_in_place_of_a_figure(viewer):
    viewer.open()
    viewer.send_and_wait("A fox").update(state="generating", delay="overdue")
    viewer.coming.update(state="overdue", title="A fox", making=[job("A fox", 372.3, overdue=True)])
    viewer.shows("#coming .detail, #mine .detail", ["Taking longer than usual"] * 3)


def test_no_estimate_is_left_standing_when_the_channel_cannot_be_reached(viewer):
    viewer.add("A fox", eta_seconds=372.3)
    viewer.coming.update(state="ready", title="An owl", eta_seconds=100)
    page = viewer.open()
    details = "#next-detail, #queue .detail"
    viewer.shows(details, ["Ready · on air in about 2 min", "Next in the queue · on air in about 6 min"])
    viewer.is_reachable = False
    page.clock.fast_forward(5000)
    viewer.shows(details, ["The channel cannot be reached", "Next in the queue"])


def test_a_long_prompt_is_counted_explained_and_kept_until_it_fits(viewer):
    page = viewer.open()
    page.focus("#idea")
    page.keyboard.insert_text("🦊" * 302)
    page.keyboard.press("Enter")
    viewer.shows("#count, #refusal", ["302 / 300", "a prompt may have 300 characters; shorten this one by 2."])
    for key in ("Backspace", "Backspace", "Enter"):
        page.keyboard.press(key)
    viewer.shows("#mine .text, #refusal", ["", "🦊" * 300])
    assert viewer.sent == ["🦊" * 300]


def test_every_tab_follows_all_of_a_viewers_prompts_to_their_end(viewer):
    first = viewer.open()
    fox = viewer.send_and_wait("A fox")
    viewer.open()
    viewer.send_and_wait("An owl")
    fox.update(state="failed", reason="the generator could not make it")
    for page in (first, viewer.page):
        shows(page.locator("#mine .text"), ["An owl", "A fox"])
        shows(page.locator("#mine .detail"), [NEXT, "Not aired: the generator could not make it"])


def test_a_failed_vote_is_said_for_a_while_and_can_be_cast_again(viewer):
    viewer.add("A fox")
    page = viewer.open()
    viewer.refuse(503, "the channel is busy")
    page.click("#queue button")
    viewer.shows("#announcements", "Your vote failed: the channel is busy.")
    viewer.shows("#queue .refusal", "Your vote failed: the channel is busy.")
    page.clock.fast_forward(10_000)
    viewer.shows("#queue .refusal", "")
    page.click("#queue button")
    viewer.shows("#queue .votes", "2")


def test_a_vote_is_remembered_after_a_reload(viewer):
    viewer.add("A fox")
    viewer.add("An owl")
    page = viewer.open()
    page.click("#queue button")
    viewer.shows("#announcements", "Your vote is counted.")
    page.reload()
    viewer.shows("#queue li:has([aria-disabled=true]) .text", ["A fox"])


def test_the_last_of_fifty_prompts_can_be_reached_and_voted_for(viewer):
    for number in range(1, 51):
        viewer.add(f"Prompt {number}")
    page = viewer.open()
    viewer.shows("#queue-note", "and 30 more")
    page.click("#more")
    page.get_by_role("button", name="Vote for “Prompt 50”").click()
    viewer.shows("#queue li:has([aria-pressed=true]) .votes", "2")


def test_a_cooldown_counts_down_is_announced_once_and_clears(viewer):
    page = viewer.open()
    viewer.refuse(429, "one at a time", 600)
    viewer.send("A fox")
    viewer.shows("#refusal", re.compile(r"^one at a time. Try again in (10|9)\smin"))
    page.clock.fast_forward(310_000)
    viewer.shows("#refusal", re.compile(r"^one at a time. Try again in 4\smin"))
    page.clock.fast_forward(300_000)
    viewer.shows("#refusal", "")
    viewer.shows("#announcements p", ["one at a time. Try again in 10 min."])


def test_the_advice_to_vote_goes_when_the_full_queue_shrinks(viewer):
    fox = viewer.add("A fox")
    viewer.open()
    viewer.refuse(503, "the queue is full; vote for a prompt in it", 600)
    viewer.send("An owl")
    viewer.shows("#refusal", re.compile("vote for a prompt"))
    fox.update(state="cancelled")
    viewer.shows("#refusal, #queue-note", ["", "Nothing is waiting. Yours would be next."])


def test_the_prompt_on_air_is_not_up_next(viewer):
    viewer.add("A fox", state="airing")
    viewer.add("An owl", state="ready")
    viewer.open()
    viewer.shows("#queue .text", ["An owl"])


def test_a_slow_send_says_so_sends_once_and_keeps_newer_typing(viewer):
    page = viewer.open()
    viewer.hold()
    viewer.send("A fox")
    viewer.shows("#send", "Sending…")
    viewer.send("An owl")
    viewer.release()
    viewer.shows("#send, #mine .text", ["Send", "A fox"])
    assert (viewer.sent, page.input_value("#idea")) == (["A fox"], "An owl")


def test_shift_and_enter_starts_a_new_line(viewer):
    page = viewer.open()
    page.fill("#idea", "A fox")
    for key in ("Shift+Enter", "x", "Enter"):
        page.keyboard.press(key)
    viewer.shows("#mine .text", ["A fox x"])
    assert viewer.sent == ["A fox\nx"]


def test_the_focus_stays_on_a_vote_that_moves_up_and_goes_to_the_heading_when_it_leaves(viewer):
    viewer.add("A fox")
    owl = viewer.add("An owl")
    page = viewer.open()
    page.press("#queue li:last-child button", "Enter")
    viewer.shows("#queue .text", ["An owl", "A fox"])
    assert page.evaluate(FOCUSED_ROW) == "An owl"
    owl.update(state="airing")
    viewer.shows(":focus", "Up next")


def test_a_tap_on_the_hidden_mute_button_only_brings_it_back(viewer):
    page = viewer.open()
    page.tap("#sound")
    viewer.shows("#sound-label", "Mute")
    page.clock.fast_forward(3000)
    box = page.locator(".idle #sound").bounding_box()
    # Stopped, so that the controls cannot hide again between the taps.
    page.clock.pause_at(page.evaluate("Date.now() / 1000") + 60)
    for muted in (False, True):
        page.touchscreen.tap(box["x"] + 20, box["y"] + 20)
        page.wait_for_selector("#stage:not(.idle)")
        assert page.evaluate("document.querySelector('video').muted") is muted


def test_on_a_phone_the_name_has_most_of_the_header(viewer):
    viewer.name = "A channel with a name that is too long for any phone"
    assert viewer.open().locator("h1").bounding_box()["width"] > 200


def test_the_transport_is_chosen_in_a_menu_by_keyboard(viewer):
    page = viewer.open()
    # The menu appears a moment after the prompts, and `focus` does not wait for that.
    page.wait_for_selector("#menu summary").focus()
    assert page.is_hidden("#transports")
    with page.expect_request("**/whep"):
        for key in ("Enter", "Tab", "Enter"):
            page.keyboard.press(key)
    assert page.is_hidden("#transports")
    assert page.evaluate("document.activeElement.tagName") == "SUMMARY"


def test_a_sender_whose_player_missed_the_first_frame_gets_the_time_to_air(viewer):
    viewer.open()
    viewer.send_and_wait("A fox").update(state="aired", to_air_seconds=372.3)
    viewer.shows("#mine .detail", "Aired · time to air: 6 min 12 s")


def test_changes_of_state_are_announced_and_new_estimates_are_not(viewer):
    viewer.open()
    fox = viewer.send_and_wait("A fox")
    fox.update(eta_seconds=60)
    viewer.coming.update(state="generating", eta_seconds=30)
    viewer.settle()
    fox.update(state="generating")
    viewer.settle()
    viewer.coming.update(state="paused")
    viewer.shows(
        "#announcements p",
        [
            f"Your prompt is sent. {NEXT}",
            "Your prompt “A fox”: Being made · on air in about 1 min",
            "Next new clip: New clips are paused.",
        ],
    )


@pytest.mark.parametrize("width", [360, 1280])
def test_long_and_right_to_left_text_fits_and_axe_finds_nothing_serious(viewer, width):
    viewer.add("W" * 300, state="generating", author="W" * 40, eta_seconds=200)
    viewer.add(ARABIC, author="سارة", eta_seconds=4000)
    viewer.coming.update(state="ready", title=ARABIC, eta_seconds=20, making=[job("W" * 300)])
    page = viewer.open()
    page.set_viewport_size({"width": width, "height": 720})
    viewer.send_and_wait("M" * 300)
    viewer.send("M" * 301)
    page.click("#menu summary")
    assert serious_findings(page) == {}
    overflowing = "(boxes) => boxes.filter((box) => box.scrollWidth > box.clientWidth).map((box) => box.tagName)"
    assert page.locator("html, .side").evaluate_all(overflowing) == []
