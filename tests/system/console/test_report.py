"""The report page, trials, and signing out."""

from playwright.sync_api import expect

from tests.support.console import button, press


def test_the_report_has_charts_and_its_target_is_set_with_one_click(console, channel):
    channel.post(f"/api/clips/{channel.wait_for_kind('fresh')['on_air']['clip']}/votes")
    page = console.open()
    console.show("Report")
    expect(page.get_by_role("img", name="Airtime by kind").locator("rect.fresh").first).to_be_attached()
    expect(page.locator("#report .ranking", has_text="1 like")).to_be_visible()
    expect(page.locator("#tiles")).to_be_hidden()
    press(apply := button(page.locator("#report-target"), "Set the target"))
    seconds = channel.wait(lambda status: status["target_seconds"] != 20)["target_seconds"]
    expect(apply).to_have_text(f"Set the target to {seconds:g} s")


def test_a_held_prompt_waits_under_review(console, channel):
    page = console.open()
    page.check("#hold")
    page.fill("#idea", "Only for me")
    press(page.locator("#ask button"))
    expect(console.row("review-rows", "Only for me")).to_contain_text("a trial")


def test_after_signing_out_nothing_is_left_for_another_token_to_see(console, channel):
    page = console.open()
    expect(page.locator("#generators")).to_contain_text("gpu")
    page.route("**/api/**", lambda route: route.abort())
    page.click("#sign-out")
    page.fill("#token", "any")
    page.press("#token", "Enter")
    expect(page.locator("#sign-in-error")).to_contain_text("does not answer")
    expect(page.locator("#console")).to_be_hidden()
    assert "gpu" not in page.content()
