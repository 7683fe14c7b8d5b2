"""The console, in Chromium."""

import signal

from playwright.sync_api import expect

from tests.support.browser import Viewer
from tests.support.channel import SMALL, Channel, rehearsal
from tests.support.console import button
from tests.support.console import press as read_and_press

expect.set_options(timeout=30_000)


def test_an_operator_signs_in_sees_the_channel_and_works_its_controls(tmp_path, browser):
    settings = SMALL + "[buffer]\ntarget_seconds = 12\n[prompts]\napproval = true\n" + rehearsal(frames=243)
    with Channel(tmp_path, settings) as channel, Viewer(browser, channel.admin_url, 1280, 720) as console:
        page = console.page

        def type_in(field, text):
            page.fill(field, text)
            page.press(field, "Enter")

        def press(name, within="body"):
            read_and_press(button(page.locator(within), name).first)

        type_in("#token", "wrong")
        console.wait_for_text("sign-in-error", "not this channel's token")
        type_in("#token", channel.token)
        console.wait_for_text("verdict", "Fresh footage is on air")
        console.watch(5)
        expect(page.locator("#strip .block.playing")).to_have_count(1)

        asked = channel.ask("<img src=x onerror=alert(1)> A fox")
        console.wait_for_text("prompts", "<img src=x")
        press("Approve")
        console.wait_for_text("on-air", "A fox")
        press("Remove.*A fox", "#on-air")
        press("Remove", "#confirmation")
        channel.wait_for_prompt(asked, "failed")

        type_in("#target", "20")
        console.wait_for_text("differences", "buffer.target_seconds = 20The file says 12")
        press("Cut to slate")
        press("Drain")
        channel.wait(lambda s: s["on_air"]["kind"] == "slate" and s["generators"][0]["drained"])
        with page.expect_download() as download:
            press("Export as-run CSV")
        assert "A fox" in download.value.path().read_text()
        expect(page.locator("#chart polyline.lead")).to_have_count(1)

        channel.stop(signal.SIGKILL)
        console.wait_for_text("verdict", "streamd does not answer")
        channel.start()
        console.wait_for_text("verdict", "An operator asked for it")
        press("Reset")
        press("Back to the programme")
        assert channel.wait_for_kind("fresh")["target_seconds"] == 12
        press("Actions")
        console.wait_for_text("record-rows", "slateoffconsole")
        page.set_viewport_size({"width": 360, "height": 640})
        assert page.evaluate("document.documentElement.scrollWidth") == 360
