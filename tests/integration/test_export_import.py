"""Clips out of the library and into it, with real pictures."""

import re

import av
import numpy as np
import pytest

from tests.support.channel import STUCK, rehearsal
from tests.support.media import drop_in, ffmpeg, number_of, rgb


@pytest.mark.parametrize("is_running", [True, False])
def test_imported_files_are_reruns_and_a_bad_or_repeated_one_is_named(channel, clips, is_running):
    files = [drop_in(clips, "A_red fox.mp4", range(24)), clips / "bad.mp4", drop_in(clips, "again.mp4", range(24))]
    files[1].write_text("<html>")
    channel.start(STUCK) if is_running else channel.start(STUCK).stop()
    said = channel.command("state", "import", *files, exit_code=1)
    assert ("bad.mp4 is left out" in said, "again.mp4 is in the library already" in said) == (True, True)
    status = (channel if is_running else channel.start()).wait_for_kind("rerun")
    assert (status["on_air"]["title"], status["library"]["clips"], "no record" in channel.log) == (
        "A red fox",
        1,
        False,
    )
    assert list((channel.state_dir / "copies").iterdir()) == []


def test_an_export_has_every_frame_aac_and_the_notice_and_leaves_out_what_is_off_air(channel, clips, tmp_path):
    channel.config.write_text("[webrtc]\nenabled = false\n[channel]\nwidth = 448\nheight = 256\n" + STUCK)
    files = drop_in(clips, "..Un café: 東京?.mp4", range(30)), drop_in(clips, "vile.mp4", range(30, 54))
    channel.start().command("state", "import", *files)
    channel.command("set", "--withhold", list(channel.clips())[1])
    channel.command("state", "export", out := tmp_path / "out")
    (path,) = out.iterdir()
    assert re.fullmatch(r"\d{4}-\d\d-\d\d-\d{6}-un-café-東京-[0-9a-f]{8}\.mp4", path.name)
    assert ffmpeg("-xerror", "-i", path, "-f", "null", "-") == ""
    with av.open(path) as container:
        assert [stream.codec_context.name for stream in container.streams] == ["h264", "aac"]
        assert container.metadata["comment"] == "AI-generated"
        pictures = [rgb(frame) for frame in container.decode(video=0)]
    assert list(map(number_of, pictures)) == list(range(30))
    assert np.count_nonzero(pictures[0][:26, :120, 1] > 128) > 20, "the upper half is red but for the notice"
    assert ": 0; there already: 1" in channel.command("state", "export", out)
    assert ": 1." in channel.command("state", "export", out, "--state", "withheld")


@pytest.mark.parametrize(
    ("words", "count"), [("--author ada", 1), ("--pinned", 1), ("--show news", 0), ("--since 2040-01-01", 0)]
)
def test_the_list_and_the_export_take_the_same_filters(channel, tmp_path, words, count):
    channel.start('caption = "notice"\n[buffer]\ntarget_seconds = 1\n' + rehearsal()).run(2)
    channel.wait_for_prompt(channel.post("/api/prompts", {"text": "A fox", "author": "Ada"})[1]["id"], "aired")
    channel.command("set", "--pin", next(iter(channel.clips())))
    assert re.search(r"2030-\S+ \S+ +aired .* plays: 1 +A fox  by Ada", channel.command("status", "--clips"))
    listed = channel.command("status", "--clips", *words.split(), "--json")["clips"]
    channel.command("state", "export", tmp_path / "out", *words.split())
    assert [path.stem[-8:] for path in tmp_path.glob("out/*")] == [clip["id"][:8] for clip in listed]
    assert len(listed) == count
