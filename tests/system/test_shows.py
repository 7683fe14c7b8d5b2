"""Shows with real processes: the page, the console, music, other players and a Python function."""

import json
import wave

import av
import numpy as np
import pytest

from tests.support.browser import Viewer
from tests.support.channel import PICTURE, SMALL, Channel, generator
from tests.support.console import button, press
from tests.support.shows import KITCHEN, NIGHT, PICTURED, show_table

# For each frame: the subtitle, and the colour at the centre, which tells the two clips apart.
WATCH = """() => {
  window.seen = [];
  const video = document.querySelector("video");
  video.requestVideoFrameCallback(function again() {
    video.requestVideoFrameCallback(again);
    const [[red, , blue]] = pixelsAt([[0.5, 0.5]]);
    seen.push([red > blue ? "red" : "blue", document.getElementById("subtitle").innerText]);
  });
}"""
MODEL = """
import json
import numpy as np

def make(request):
    voices = [voice[:4].decode() for voice in request.reference_audio]
    with open("requests", "a") as log:
        print(json.dumps([[image.shape for image in request.reference_images], voices]), file=log)
    return np.full((60, 128, 224, 3), (200, 0, 0) if "Biscuit" in request.idea else (0, 0, 200), np.uint8)
"""
LINES = {"red": "Biscuit: One lump or two?", "blue": "Pip: Fish & chips, please."}


@pytest.fixture(scope="module")
def channel(tmp_path_factory):
    directory = tmp_path_factory.mktemp("shows")
    (directory / "model.py").write_text(MODEL)
    shows = show_table(directory, "kitchen", PICTURED, "00:00-24:00") + show_table(directory, "night", NIGHT)
    model = generator("python", function="model:make", frames=60, references=True)
    with Channel(directory, f"{PICTURE}[buffer]\ntarget_seconds = 5\n{shows}{model}") as channel:
        channel.wait_for_kind("fresh")
        yield channel


@pytest.mark.parametrize("transport", ["hls", "webrtc"])
@pytest.mark.sampled(1)
def test_a_two_line_scene_plays_with_each_line_over_its_own_clip(channel, browser, transport):
    with Viewer(browser, f"{channel.url}/?transport={transport}") as viewer:
        viewer.wait_for_text("line", "Fish")
        viewer.wait_for_text("line", "One lump")
        viewer.page.evaluate(WATCH)
        viewer.wait("new Set(seen.map(([colour]) => colour)).size === 2 && seen.length > 120")
        seen = viewer.page.evaluate("seen")
        assert (viewer.text("title"), viewer.text("show-now")) == ("Tea", "On now: The Kitchen")
    # The picture is read a moment after its frame's callback, so it may have moved on at a seam.
    assert sum(LINES[colour] == line for colour, line in seen) > 0.9 * len(seen)
    assert {line for _, line in seen} == set(LINES.values())


def test_subtitles_stay_off_once_a_viewer_has_hidden_them(channel, browser):
    with Viewer(browser, f"{channel.url}/?transport=hls") as viewer:
        viewer.page.click("#captions")
        viewer.page.reload()
        viewer.wait_for_text("line", "lump")
        assert not viewer.page.is_visible("#subtitle")
        viewer.page.keyboard.press("c")
        assert viewer.page.is_visible("#subtitle")


def test_ffmpeg_reads_the_webvtt_track_in_step_with_the_picture(channel):
    colours, cues = {}, []
    with av.open(f"{channel.url}/hls/live.m3u8", timeout=20) as stream:
        stream.streams.subtitles[0].discard = av.stream.Discard.default
        for packet in stream.demux(video=0, subtitles=0):
            if packet.stream.type == "subtitle":
                cues.append((float((packet.pts + packet.duration / 2) * packet.time_base), bytes(packet).decode()))
                continue
            for frame in packet.decode():
                red, _, blue = frame.to_ndarray(format="rgb24")[64, 112]
                colours[round(24 * frame.time)] = "red" if red > blue else "blue"
            if len(colours) > 170:
                break
    pairs = {(colours[round(24 * time)], text) for time, text in cues if round(24 * time) in colours}
    assert pairs == {("red", "<v Biscuit>One lump or two?"), ("blue", "<v Pip>Fish &amp; chips, please.")}


def test_a_python_function_gets_the_references_of_those_in_the_clip(channel):
    first, second, *_ = map(json.loads, (channel.config.parent / "requests").read_text().splitlines())
    assert (first, second) == ([[[256, 256, 3]], ["RIFF"]], [[], []])


def test_the_console_switches_the_show_and_hands_back(channel, browser):
    with Viewer(browser, channel.admin_url, 1280, 900) as console:
        console.page.fill("#token", channel.token)
        console.page.press("#token", "Enter")
        press(button(console.page, "Switch now: night"))
        channel.wait(lambda status: status["shows"]["on_air"] == "night")
        press(button(console.page, "Back to the timetable"))
        channel.wait(lambda status: status["shows"]["on_air"] == "kitchen")


def test_each_show_has_its_own_music(tmp_path):
    for name, hertz in (("kitchen", 437), ("night", 1201)):
        (tmp_path / name).mkdir()
        with wave.open(str(tmp_path / name / "track.wav"), "wb") as track:
            track.setparams((1, 2, 48_000, 0, "NONE", ""))
            track.writeframes((8000 * np.sin(2 * np.pi * hertz * np.arange(480_000) / 48_000)).astype("<i2").tobytes())
    (tmp_path / "model.py").write_text(MODEL)
    shows = show_table(tmp_path, "kitchen", f'music_dir = "kitchen"\n{KITCHEN}', "00:00-24:00")
    shows += show_table(tmp_path, "night", f'music_dir = "night"\n{NIGHT}')
    settings = f"{SMALL}[buffer]\ntarget_seconds = 5\n{shows}{generator('python', function='model:make', frames=60)}"

    def pitch_of(show):
        channel.command("set", "--show", show)
        channel.wait(lambda status: status["shows"]["on_air"] == show and status.get("music", {}).get("ahead_seconds"))
        channel.wait_while_airing(3)
        with av.open(f"{channel.url}/hls/live.m3u8", options={"live_start_index": "-1"}, timeout=20) as stream:
            sound = np.hstack(
                [frame.to_ndarray()[0] for _, frame in zip(range(60), stream.decode(audio=0), strict=False)]
            )
        return np.abs(np.fft.rfft(sound[-48_000:])).argmax()

    with Channel(tmp_path, settings) as channel:
        assert [pitch_of("kitchen"), pitch_of("night")] == pytest.approx([437, 1201], abs=2)
