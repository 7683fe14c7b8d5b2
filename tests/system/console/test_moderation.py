"""Stopping prompts, jobs and clips, and banning their senders."""

from playwright.sync_api import expect

from tests.support.console import button, press


def test_a_rejected_prompts_sender_is_banned_and_the_ban_shows_the_prompt(console, channel, ask):
    channel.admin("POST", f"/api/prompts/{ask('Something vile')}/reject")
    console.open()
    console.show("Recent")
    press(button(console.row("prompts", "Something vile"), "Ban"))
    console.confirm()
    console.show("Bans")
    expect(console.row("record-rows", "Something vile")).to_be_visible()


def test_one_press_stops_a_prompt_whose_clip_is_ready(console, channel, make_clip):
    clip = make_clip("A made prompt")
    console.open()
    press(button(console.row("prompts", "A made prompt"), "Reject"))
    channel.wait_for(lambda: channel.clips()[clip]["kind"] == "withheld")


def test_a_clip_is_taken_off_air_listed_with_its_reason_and_put_back(console, channel, make_clip):
    clip = make_clip("A doubtful clip")
    console.open()
    press(button(console.row("up-next", clip), "Take off air"))
    console.show("Withheld")
    expect(console.row("record-rows", clip)).to_contain_text("taken off air by an operator")
    press(button(console.row("record-rows", clip), "Put back"))
    channel.wait_for(lambda: channel.clips()[clip]["withheld"] is None)


def test_one_press_cancels_a_job(console):
    status = console.fix_status()
    status["generators"][0]["jobs"] = [{"id": "ab12", "prompt": "A fox", "stage": "generating", "seconds": 3}]
    page = console.open()
    with page.expect_request("**/api/clips/ab12/withhold"):
        press(button(console.row("up-next", "ab12"), "Cancel: .*A fox"))


def test_a_cancelled_job_that_its_generator_cannot_stop_says_that_it_will_not_air(console):
    job = {"id": "ab12", "prompt": "A fox", "stage": "generating", "seconds": 3, "withdrawn": True}
    console.fix_status()["generators"][0]["jobs"] = [job]
    console.open()
    expect(console.row("up-next", "ab12")).to_contain_text("it will not air")
    expect(button(console.row("up-next", "ab12"), "Cancel")).to_be_disabled()
