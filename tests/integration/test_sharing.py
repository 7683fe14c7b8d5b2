"""A clip's page and its MP4."""

import io
import re

import av
import pytest
from PIL import Image

from tests.support.channel import BEHIND_A_PROXY, STUCK, rehearsal
from tests.support.client import fetch
from tests.support.media import drop_in, ffmpeg

TITLE = '<b>"Tea" & $cake</b>'
SHARING = "[audience]\nsharing = true\n"
SETTINGS = 'url = "https://tv.example.org/lakes/"\n[[renditions]]\nheight = 64\nmax_kbps = 100\n' + SHARING


@pytest.fixture
def clip(channel):
    prompt = channel.start(SETTINGS + BEHIND_A_PROXY + rehearsal()).ask(TITLE, client="192.0.2.1")
    channel.wait_for_prompt(prompt, "aired")
    return channel.admin("GET", f"/api/prompts/{prompt}")["clip"]


def statuses(channel, clip):
    return {fetch(f"{channel.url}/clips/{clip}{suffix}")[0] for suffix in ("", ".mp4", ".jpg")}


def cached(channel):
    return sorted(path.name for path in channel.run(0).state_dir.glob("shared/*"))


def test_the_page_has_a_preview_in_which_the_title_stays_text(channel, clip):
    page = fetch(f"{channel.url}/clips/{clip}")[2].decode()
    preview = dict(re.findall(r'property="og:([\w:]+)" content="([^"]*)"', page))
    assert (preview["title"], "<b>" in page) == ("&lt;b&gt;&quot;Tea&quot; &amp; $cake&lt;/b&gt;", False)
    assert (preview["video"], "Rehearsal" in preview["description"]) == (
        f"https://tv.example.org/lakes/clips/{clip}.mp4",
        True,
    )
    assert Image.open(io.BytesIO(fetch(f"{channel.url}/clips/{clip}.jpg")[2])).size == (224, 128)


def test_the_file_is_h264_and_aac_with_its_index_first_and_says_nothing_private(channel, clip, tmp_path):
    (path := tmp_path / "shared.mp4").write_bytes(data := fetch(f"{channel.url}/clips/{clip}.mp4")[2])
    with av.open(path) as file:
        assert [stream.codec_context.name for stream in file.streams] == ["h264", "aac"]
        assert (file.streams.video[0].frames, file.streams.video[0].height, file.metadata["comment"]) == (
            107,
            128,
            "Rehearsal",
        )
        assert file.streams.audio[0].duration / 48_000 == pytest.approx(107 / 24, abs=0.03)
    assert (data.index(b"moov") < data.index(b"mdat"), ffmpeg("-xerror", "-i", path, "-f", "null", "-")) == (True, "")


def test_a_range_is_served_from_the_one_file(channel, clip):
    whole = fetch(url := f"{channel.url}/clips/{clip}.mp4")[2]
    status, headers, part = fetch(url, {"Range": "bytes=100-199"})
    assert (status, headers["Content-Type"], part) == (206, "video/mp4", whole[100:200])
    assert channel.metrics()["shared_clips_made_total"] == 1


def test_a_link_outlasts_a_kill_and_an_emptied_cache(channel, clip):
    assert statuses(channel, clip) == statuses(channel.kill().start(), clip) == {200}
    (channel.state_dir / "shared" / f"{clip}.mp4").unlink()
    assert statuses(channel, clip) == {200}


@pytest.mark.parametrize("words", ["set --withhold {}", "set --remove {}", "set rerun_megabytes=0"])
def test_a_clip_that_is_taken_down_or_evicted_is_gone_with_its_files(channel, clip, words):
    assert statuses(channel, clip) == {200}
    channel.command(*words.format(clip).split())
    channel.command("state", "trim", "--yes")
    assert (statuses(channel.run(1), clip), cached(channel)) == ({404}, [])


def test_sharing_is_off_until_asked_for(channel, clip):
    channel.command("set", "sharing=false")
    assert statuses(channel, clip) == {404}


def test_no_clip_is_shared_before_it_has_aired_to_its_end(channel, clip):
    fresh = [each["clip"] for each in channel.run(1).status()["fresh"]]
    assert (len(fresh) > 1, set().union(*(statuses(channel, each) for each in fresh))) == (True, {404})


def test_neither_a_held_clip_nor_a_rerun_that_has_never_aired_is_shared(channel):
    prompt = channel.start(SHARING + "[review]\napproval = true\n" + rehearsal()).ask("A weasel")
    clip = channel.run(3).command("prompt", "--reject", prompt, "--json")["clip"]
    channel.command("set", "--slate", "on")
    assert statuses(channel, clip) == {404}
    channel.command("review", "--release", clip)
    assert (channel.run(2).clips()[clip]["kind"], statuses(channel, clip)) == ("rerun", {404})


def test_filler_is_not_shared(channel, clips):
    drop_in(clips, "advert.mp4", range(48))
    clip = channel.start(f'{SHARING}[buffer]\nfiller_dir = "{clips}"\n{STUCK}').wait_for_kind("rerun")["on_air"]["clip"]
    assert statuses(channel.run(5), clip) == {404}


@pytest.mark.parametrize("name", ["nothing", "..%2Fstreamd.db", "%2e%2e%2fclips%2f0000000000000000", "%00"])
def test_an_unknown_clip_is_not_found(channel, name):
    assert statuses(channel.start(SHARING + STUCK), name) == {404}


def test_the_cache_keeps_to_its_bound_and_keeps_the_latest(channel, monkeypatch):
    monkeypatch.setattr("streamd.deliver.shared_clips.MEGABYTE", 80_000)
    channel.start(SHARING + "sharing_megabytes = 1\n" + rehearsal()).run(40)
    reruns = [clip for clip, entry in channel.clips().items() if entry["kind"] == "rerun"]
    assert {fetch(f"{channel.url}/clips/{clip}.mp4")[0] for clip in reruns} == {200}
    sizes = [(channel.state_dir / "shared" / name).stat().st_size for name in cached(channel)]
    assert (sum(sizes) <= 80_000, 2 < len(sizes) < 2 * len(reruns), f"{reruns[-1]}.mp4" in cached(channel)) == (
        True,
        True,
        True,
    )


def test_a_clip_from_before_sharing_was_switched_on_is_shared_with_the_notice(channel):
    channel.start(rehearsal()).wait(lambda status: status["reruns"]["clips"])
    clip = next(each for each, entry in channel.clips().items() if entry["state"] == "aired")
    channel.command("set", "sharing=true")
    files = io.BytesIO(fetch(f"{channel.url}/clips/{clip}.mp4")[2]), channel.state_dir / "clips" / f"{clip}.mp4"
    shared, master = (next(av.open(file).decode(video=0)).to_ndarray(format="gray").astype(int) for file in files)
    assert 0 < (abs(shared - master) > 40).mean() < 0.2
