"""What viewers and operators see of a budget and of a server's steps, in Chromium."""

from playwright.sync_api import expect

from tests.support.accessibility import serious_findings
from tests.support.browser import Viewer
from tests.support.channel import SMALL, Channel, generator
from tests.support.console import Console, button, press
from tests.support.servers import ServerProcess, keys_for


def test_prompts_close_with_the_budget_and_open_when_the_console_raises_it(tmp_path, browser):
    with ServerProcess("comfyui", tmp_path, seconds=40) as server:
        gpu = generator(**keys_for("comfyui", server.url, tmp_path), price_per_hour=3.6)
        with (
            Channel(tmp_path, f"{SMALL}[budget]\nper_day = 0\n{gpu}") as channel,
            Viewer(browser, f"{channel.url}/?transport=hls") as viewer,
        ):
            closed = viewer.page.get_by_text("has no budget for new clips").first
            expect(closed).to_be_visible()
            console = Console(browser, channel)
            card = console.open().locator("#spending")
            expect(card).to_contain_text("prompts are closed")
            assert (server.engine("start"), serious_findings(console.page)) == ([], {})

            console.page.fill("#per-day", "25")
            press(button(card, "Set the budget"))
            expect(card).to_contain_text("of 25.00 in the last 24 hours")
            expect(closed).to_be_hidden()
            expect(viewer.page.get_by_text("Step 1 of 8").first).to_be_visible()
            expect(console.row("up-next", "of 8")).to_be_visible()
            console.close()
