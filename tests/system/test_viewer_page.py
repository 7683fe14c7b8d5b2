"""The viewer page in Chromium, over HLS."""

import signal
import time
from random import Random

import numpy as np
import pytest

from tests.support.browser import SLOW_MACHINE, Viewer
from tests.support.channel import SMALL, Channel, generator, rehearsal, short_clips
from tests.support.client import fetch
from tests.support.cuts import cutting
from tests.support.hls import Recorder
from tests.support.media import tone, write_clip
from tests.support.waiting import wait_for

HLS = "/?transport=hls"


@pytest.fixture(scope="module")
def slow_channel(tmp_path_factory):
    """It makes a second of footage in four, so most of what it airs is reruns."""
    directory = tmp_path_factory.mktemp("slow")
    settings = SMALL + "[buffer]\nexpected_fresh_share = 0.25\n" + short_clips(directory, 4)
    with Channel(directory, settings) as channel:
        yield channel


def test_real_clips_play_through_fresh_into_reruns_with_no_stall(tmp_path, browser, sample_clips):
    (tmp_path / "clips").mkdir()
    sources = [sample_clips / "h3-ref2va.mp4", sample_clips / "h3-fl2va.mp4"]
    for source in sources:
        (tmp_path / "clips" / source.name).symlink_to(source)
    settings = "[channel]\nwidth = 448\nheight = 256\n[prepare]\ncrf = 14\n"
    with (
        Channel(tmp_path, settings, "--clips", tmp_path / "clips") as channel,
        Recorder(channel, tmp_path / "air.mp4") as recorder,
        Viewer(browser, channel.url + HLS) as viewer,
    ):
        channel.wait(lambda status: status["aired_seconds"]["fresh"] > 13.1 and status["on_air"]["kind"] == "rerun", 90)
        viewer.wait("witness.labels.at(-1).startsWith('Rerun')")
        viewer.watch(48)
        assert viewer.text("notice") == "AI-generated", "nothing says which model made a folder's files"
        witness, programme = viewer.witness, channel.public()["programme"]
        assert witness["stalls"] == [], f"{channel.status()}\n{channel.log}"
    assert {"Fresh: h3-ref2va", "Fresh: h3-fl2va"} <= set(witness["labels"])

    recorder.check_unbroken()
    assert recorder.check_sources(programme, sample_clips) == 124 + 192


@pytest.mark.timeout(300)
@pytest.mark.parametrize("joins", [8, pytest.param(20, marks=pytest.mark.long)])
def test_joins_at_random_moments_all_start_cleanly_among_cuts(tmp_path, browser, joins):
    random, stalls = Random(7), []
    with Channel(tmp_path, SMALL + rehearsal(frames=124)) as channel, cutting(channel) as cuts:
        for _ in range(joins):
            moment = time.monotonic() + random.uniform(0, 0.4)
            wait_for(lambda: time.monotonic() >= moment)  # noqa: B023 - called at once
            with Viewer(browser, channel.url + HLS) as viewer:
                viewer.watch(30)
                stalls += viewer.witness["stalls"]
    assert (stalls, len(cuts) > joins) == ([], True)


def test_a_slow_machine_leaves_no_hole_in_the_buffer(browser, slow_channel):
    with Viewer(browser, "about:blank", bypass_csp=True) as viewer:
        viewer.page.add_init_script(SLOW_MACHINE)
        viewer.page.goto(slow_channel.url + HLS)
        viewer.watch(240)
        assert (viewer.witness["holes"], viewer.page.workers) == ([], [])


def test_the_title_follows_the_picture_as_text_and_the_colour_is_right(tmp_path, browser):
    (tmp_path / "clips").mkdir()
    colours = {"<img src=x onerror=alert(1)> red": (200, 40, 40), "blue": (30, 60, 200)}
    for title, colour in colours.items():
        write_clip(tmp_path / "clips" / f"{title}.mp4", [np.full((128, 224, 3), colour, np.uint8)] * 30, tone(1.25))
    with (
        Channel(tmp_path, SMALL + generator("folder", path=tmp_path / "clips", check_output=False)) as channel,
        Viewer(browser, channel.url + HLS) as viewer,
    ):
        viewer.wait_for_text("kind", "Rerun")
        samples = viewer.page.evaluate("""() => new Promise((resolve) => {
            const samples = [];
            document.querySelector("video").requestVideoFrameCallback(function again() {
                samples.push([document.getElementById("title").textContent, pixelsAt([[0.5, 0.5]])[0]]);
                if (samples.length < 72) document.querySelector("video").requestVideoFrameCallback(again);
                else resolve(samples);
            });
        })""")
    matches = [pixel == pytest.approx(colours[title], abs=5) for title, pixel in samples]
    assert {title for title, _ in samples} == set(colours)
    assert sum(matches) >= 72 - 6, "a title may be a frame or two off at each cut"


def test_the_page_shows_progress_works_on_a_phone_and_survives_a_restart(tmp_path, browser):
    with (
        Channel(tmp_path, SMALL + rehearsal(job_seconds=518)) as channel,
        Viewer(browser, channel.url + HLS, width=360, height=640, has_touch=True) as viewer,
    ):
        viewer.wait_for_text("title", "Making the first clip")
        viewer.wait_for_text("progress-text", "so far")
        assert viewer.page.evaluate("document.documentElement.scrollWidth") == 360

        viewer.page.tap("#sound")
        viewer.wait("!document.querySelector('video').muted")
        viewer.page.tap("#fullscreen")
        viewer.wait("document.fullscreenElement?.contains(document.getElementById('notice'))")

        channel.stop(signal.SIGKILL)
        viewer.wait_for_text("signal", "Reconnecting")
        channel.config.write_text(SMALL + rehearsal())
        channel.start()
        viewer.wait_for_text("kind", "Fresh")
        viewer.wait_for_text("signal", "Live")
        assert viewer.text("notice") == "Rehearsal"
        assert not viewer.page.evaluate("document.querySelector('video').muted")


def test_hls_that_takes_long_to_arrive_is_tried_once(browser, slow_channel):
    with Viewer(browser, "about:blank") as viewer:
        page, requests = viewer.page, []

        def delay(route):
            page.clock.fast_forward(2500)
            route.continue_()

        page.clock.install()
        page.on("request", lambda request: requests.append(request.url))
        page.route("**/*.m4s", delay, times=3)
        wait_for(lambda: fetch(f"{slow_channel.url}/readyz")[0] == 200)
        page.goto(slow_channel.url + HLS)
        viewer.watch(48)
    assert sum(url.endswith("live.m3u8") for url in requests) == 1


def test_a_link_too_long_for_parts_is_played_in_whole_segments(browser, slow_channel):
    with Viewer(browser, "about:blank") as viewer:
        link, requests = viewer.page.context.new_cdp_session(viewer.page), []
        link.send("Network.enable")
        speed = {"downloadThroughput": -1, "uploadThroughput": -1, "latency": 200, "offline": False}
        link.send("Network.emulateNetworkConditions", speed)
        viewer.page.on("request", lambda request: requests.append(request.url))
        viewer.page.goto(slow_channel.url + HLS)
        viewer.watch(12)
    assert [url for url in requests if "-part" in url] == []


def test_during_reruns_the_page_says_what_is_being_made_and_when_it_airs(browser, slow_channel):
    said = (
        "['kind', 'next-detail', 'making-text', 'making-detail'].map((id) => document.getElementById(id).textContent)"
    )
    wanted = r"Rerun\|.* on air in .*\|A fox \d\|\d+\ss of about \d+\ss"
    with Viewer(browser, slow_channel.url + HLS) as viewer:
        for number in range(9):
            slow_channel.ask(f"A fox {number}", operator=True)
        viewer.wait(f"/{wanted}/.test({said}.join('|'))")
        assert viewer.text("about") == "Live AI video, made from viewers\N{RIGHT SINGLE QUOTATION MARK} prompts"
