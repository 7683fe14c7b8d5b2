"""Prompts from the viewer page, in Chromium."""

import re

import pytest

from tests.support.browser import Viewer
from tests.support.channel import PICTURE, Channel, generator, rehearsal

pytestmark = pytest.mark.usefixtures("isolated")
GREEN_ON_REQUEST = """
import time, numpy
def make(request):
    time.sleep(0.3)
    colour = (30, 200, 60) if request.idea.endswith(" field") else (200, 40, 40)
    return numpy.full((72, 128, 224, 3), colour, numpy.uint8)
"""
TIME_TO_GREEN = """() => {
    const video = document.querySelector("video");
    document.getElementById("ask").addEventListener("submit", () => (window.sentAt = performance.now()));
    video.requestVideoFrameCallback(function again() {
        const [[red, green]] = pixelsAt([[0.5, 0.5]]);
        if (green > 150 && red < 80) window.seen = (performance.now() - sentAt) / 1000;
        else video.requestVideoFrameCallback(again);
    });
}"""


@pytest.mark.parametrize("transport", ["hls", "webrtc"])
@pytest.mark.sampled(1)
def test_a_typed_prompt_is_seen_in_the_pixels_when_the_metric_says_it_was(tmp_path, browser, transport):
    (tmp_path / "model.py").write_text(GREEN_ON_REQUEST)
    settings = PICTURE + "[buffer]\ntarget_seconds = 10\n" + generator("python", function="model:make", frames=72)
    with Channel(tmp_path, settings) as channel, Viewer(browser, f"{channel.url}/?transport={transport}") as viewer:
        viewer.wait_for_text("kind", "Fresh")
        viewer.page.evaluate(TIME_TO_GREEN)
        viewer.page.fill("#idea", "A <b>green</b> field")
        viewer.page.keyboard.press("Enter")
        viewer.wait_for_text("mine .detail", "On screen after")
        seen = viewer.wait("window.seen")
        assert viewer.text("title") == viewer.text("mine .text") == "A <b>green</b> field"
        assert float(re.search(r"[\d.]+", viewer.text("mine .detail"))[0]) == pytest.approx(seen, abs=0.3)
        metrics = channel.metrics()
    assert (
        metrics[f"input_to_screen_seconds_count:{transport}"]
        == metrics[f"player_startup_seconds_count:{transport}"]
        == 1
    )
    assert metrics[f"input_to_screen_seconds_sum:{transport}"] == pytest.approx(seen, abs=0.3)
    delivery = metrics["prompt_stage_seconds_sum:delivery"]
    assert metrics["input_to_air_seconds_sum"] + delivery == pytest.approx(
        metrics[f"input_to_screen_seconds_sum:{transport}"]
    )


def test_a_late_joiner_gives_no_sample_and_a_hidden_tab_none_either(tmp_path, browser):
    with Channel(tmp_path, PICTURE + rehearsal(frames=175)) as channel:
        first = channel.ask("First", operator=True)
        channel.wait_for_prompt(first, "airing")
        with Viewer(browser, f"{channel.url}/?transport=webrtc") as viewer:
            viewer.wait_for_text("title", "First")
            # Headless Chromium never hides a tab, so the page is told that its visibility keeps changing.
            viewer.page.evaluate("""document.querySelector("video").requestVideoFrameCallback(function again() {
                document.dispatchEvent(new Event("visibilitychange"));
                document.querySelector("video").requestVideoFrameCallback(again);
            })""")
            channel.ask("Second", operator=True)
            viewer.wait_for_text("title", "Second")
            viewer.watch(12)
        metrics = channel.metrics()
    assert metrics["input_to_air_seconds_count"] == 2
    assert "input_to_screen_seconds_count:webrtc" not in metrics


def test_the_page_shows_the_queue_takes_a_vote_and_explains_a_refusal(tmp_path, browser):
    settings = PICTURE + '[http]\ntrusted_proxies = ["127.0.0.1"]\n' + rehearsal(hang_rate=1)
    with Channel(tmp_path, settings) as channel, Viewer(browser, channel.url, width=360, height=900) as viewer:
        channel.wait(lambda status: status["in_flight_seconds"])
        for number, text in enumerate(["<img src=x onerror=alert(1)>", "W" * 300]):
            channel.ask(text, client=f"192.0.2.{number}")
        viewer.page.click("#queue li:nth-child(2) button")
        viewer.wait("document.querySelector('#queue .text').textContent.startsWith('WWW')")
        assert viewer.page.is_disabled("#queue li:nth-child(1) button")
        assert viewer.page.text_content("#queue li:nth-child(2) .text") == "<img src=x onerror=alert(1)>"
        assert viewer.page.evaluate("document.documentElement.scrollWidth") == 360

        viewer.page.fill("#idea", "Mine")
        viewer.page.click("#send")
        viewer.wait_for_text("mine .detail", "Number 3 in the queue")
        viewer.page.fill("#idea", "Mine again")
        viewer.page.click("#send")
        viewer.wait_for_text("refusal", "or shared address. Try again in")
        assert viewer.page.input_value("#idea") == "Mine again"
        viewer.page.reload()
        viewer.wait_for_text("mine .detail", "no estimate until a first clip has been timed")
        assert (viewer.text("mine .text"), viewer.page.input_value("#idea")) == ("Mine", "Mine again")
        viewer.page.click("#mine button")
        viewer.wait_for_text("mine .detail", "its sender took it back")
        viewer.page.click("#send")
        viewer.wait_for_text("mine .text", "Mine again")
