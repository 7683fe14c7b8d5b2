"""Shows in the whole daemon: what reaches the generator, the page and HLS, and what a restart or a reload does."""

import json
import re
from datetime import UTC, datetime

import m3u8
import pytest
from click.testing import CliRunner

from streamd.cli import main
from tests.support import comfyui, fal
from tests.support.channel import generator, rehearsal
from tests.support.client import fetch
from tests.support.servers import SERVERS, keys_for
from tests.support.shows import KITCHEN, NIGHT, PICTURED, show_table

WHOLE = "integrated_multimodal_description: [Shot 1] A cat (S1) says: <d>[English] Hello &  bye.</d>\n\nmore"


@pytest.fixture
def kitchen(tmp_path):
    return show_table(tmp_path, "kitchen", KITCHEN)


@pytest.fixture
def two_shows(tmp_path, virtual_time, kitchen):
    """Night begins in three to four minutes, and lasts for two."""
    start = virtual_time.clock.date() + 240
    hours = "-".join(f"{datetime.fromtimestamp(start + later, UTC):%H:%M}" for later in (0, 120))
    return 'timezone = "UTC"\n' + kitchen + show_table(tmp_path, "night", NIGHT, hours)


def printed(channel, *words):
    result = CliRunner().invoke(main, ["script", "--config", str(channel.config), "--json", *words])
    return [clip["prompt"] for clip in json.loads(result.stdout)["clips"]]


def sent(omni):
    return [prompt.rstrip() for prompt in omni.prompts]


def lines_aired(channel):
    items = channel.public()["programme"]
    return [cue["text"] for item in items for cue in item.get("subtitles", [])]


def test_the_generator_gets_exactly_what_script_prints(channel, omni, kitchen):
    channel.start(kitchen + omni.table).wait_for_prompt(channel.ask("pip <d>sings</d>"), "aired")
    assert set(sent(omni)) == {*printed(channel), *printed(channel, "pip <d>sings</d>")}
    assert {clip["title"] for clip in channel.clips().values()} == {"Tea", "pip <d>sings</d>"}


@pytest.mark.parametrize("with_show", [True, False])
def test_a_verbatim_prompt_goes_as_written_even_after_a_kill(channel, omni, kitchen, with_show):
    channel.start(kitchen * with_show + omni.table).command("set", "--drain", "vllm-omni")
    prompt = channel.command("prompt", "--verbatim", WHOLE, "--json")
    channel.kill().start().command("set", "--resume", "vllm-omni")
    channel.wait_for_prompt(prompt["id"], "airing")
    assert (WHOLE in sent(omni), prompt["text"]) == (True, "A cat says: “Hello & bye.” more")
    assert "Hello & bye." in lines_aired(channel.run(1))


def test_a_viewer_cannot_send_verbatim(channel, omni, kitchen):
    _, prompt = channel.start(kitchen + omni.table).post("/api/prompts", {"text": WHOLE, "verbatim": True})
    channel.wait_for_prompt(prompt["id"], "aired")
    assert [text.count("<d>") for text in sent(omni) if "bye" in text] == [0]


@pytest.mark.parametrize("seconds", [10, 25, 47, 53])
@pytest.mark.sampled(1)
def test_a_kill_at_any_point_of_a_scene_loses_and_repeats_no_clip(channel, omni, kitchen, seconds):
    omni.seconds = 20
    channel.start(kitchen + omni.table).run(seconds).kill().start().run(150)
    speakers = [re.search(r"(\w+) \(S1\)", prompt)[1] for prompt in omni.prompts]
    assert speakers[:8] == ["Biscuit", "Pip"] * 4
    first_airings = list(dict.fromkeys(item["clip"] for item in channel.as_run() if item["clip"]))
    assert first_airings[:4] == sorted(first_airings[:4], key=list(channel.stop().start().clips()).index)
    assert "is sound" in channel.stop().command("state", "check")


def test_the_timetable_changes_the_show_and_the_page_says_what_is_next(channel, two_shows):
    shows = channel.start(two_shows + rehearsal(job_seconds=2)).run(30).public()["shows"]
    assert (shows["now"], shows["next"]["title"]) == ("The Kitchen", "night")
    assert re.search(r"Show +kitchen; next is night, in", channel.command("status"))
    channel.run(shows["next"]["date"] - channel.time.clock.date() + 10)
    item = channel.public()["programme"][-1]
    assert (item["show"], item["title"], item["kind"]) == ("night", "A lake.", "fresh")
    assert (channel.metrics()["show_on_air:night"], channel.status()["underruns"]) == (1, 0)
    assert {clip["title"] for clip in channel.status()["fresh"]} == {"A lake."}


def test_a_restart_in_another_shows_hours_opens_with_that_show(channel, two_shows, virtual_time):
    channel.start(two_shows + rehearsal(job_seconds=2)).command("set", "--show", "night")
    channel.run(60).command("set", "--timetable")
    channel.wait(lambda status: status["on_air"]["title"] == "Tea")
    night_begins = channel.public()["shows"]["next"]["date"]
    channel.stop()
    virtual_time.advance(night_begins + 5 - virtual_time.clock.date())
    assert channel.start().run(10).status()["shows"]["on_air"] == "night"
    assert "slate" not in [item["kind"] for item in channel.public()["programme"][1:]]


def test_the_operators_choice_survives_a_kill_until_it_is_handed_back(channel, two_shows):
    channel.start(two_shows + rehearsal()).command("set", "--show", "night")
    assert channel.run(20).kill().start().run(1).status()["shows"]["on_air"] == "night"
    assert "there are kitchen, night" in channel.command("set", "--show", "dusk", exit_code=1)
    channel.command("set", "--timetable")
    assert channel.run(15).status()["shows"]["on_air"] == "kitchen"


def test_a_reload_takes_a_good_file_and_a_bad_one_changes_nothing(channel, omni, kitchen, tmp_path):
    channel.start(kitchen + omni.table).run(5)
    (tmp_path / "kitchen.toml").write_text(
        KITCHEN.replace("cartoon", "clay").replace('speaker = "Pip"', 'speaker = "X"')
    )
    (problem,) = channel.reload(kitchen + omni.table).wait(lambda status: status["problems"])["problems"]
    assert '"X" is not in the cast' in problem
    assert "clay" not in str(channel.run(60) and omni.prompts)
    (tmp_path / "kitchen.toml").write_text(KITCHEN.replace("cartoon", "clay"))
    channel.reload(kitchen + omni.table).wait_for(lambda: "clay" in omni.prompts[-1])
    assert (channel.status()["problems"], channel.status()["settings"]["awaiting_restart"]) == ([], [])


def test_a_reload_takes_new_hours_but_not_a_new_show(channel, two_shows, tmp_path):
    channel.start(two_shows + rehearsal())
    swapped = show_table(tmp_path, "kitchen", KITCHEN) + show_table(tmp_path, "night", NIGHT, "00:00-24:00")
    channel.reload(swapped + rehearsal()).wait(lambda status: status["shows"]["on_air"] == "night")
    channel.reload(swapped.replace('name = "night"', 'name = "dusk"') + rehearsal())
    assert channel.wait(lambda status: status["settings"]["awaiting_restart"] == ["shows"])["shows"]["due"] == "night"


def test_the_clips_of_a_removed_show_stay(channel, kitchen):
    clips = channel.start(kitchen + rehearsal(job_seconds=3)).run(40).clips()
    assert clips.keys() <= channel.stop().start(rehearsal(hang_rate=1)).clips().keys()
    assert channel.wait_for_kind("rerun")["on_air"]["title"] == "Tea"


def test_hls_has_a_webvtt_track_whose_cues_follow_the_clips(channel, kitchen):
    channel.start(kitchen + rehearsal()).run(14)
    master = m3u8.loads(fetch(f"{channel.url}/hls/live.m3u8")[2].decode())
    (track,), (video,) = master.media, master.playlists
    assert (track.type, video.stream_info.subtitles) == ("SUBTITLES", track.group_id)
    assert track.language == "en"
    text, pictures = (m3u8.loads(fetch(f"{channel.url}/hls/{each.uri}")[2].decode()) for each in (track, video))
    assert [each.duration for each in text.segments] == [each.duration for each in pictures.segments]
    uris = [each.uri for each in text.segments if each.uri] + [part.uri for part in text.segments[-1].parts]
    files = "".join(fetch(f"{channel.url}/hls/subtitles/{uri}")[2].decode() for uri in uris)
    cues = re.findall(r"00:00:([\d.]+) --> 00:00:([\d.]+)\n(.*)", files)
    assert {cue[2] for cue in cues} == {"<v Biscuit>One lump or two?", "<v Pip>Fish &amp; chips, please."}
    for start, end, line in cues:
        item = [each for each in channel.public()["programme"] if each["frame"] <= 12 * (float(start) + float(end))][-1]
        assert item["subtitles"][0]["speaker"] in line
    assert fetch(f"{channel.url}/hls/subtitles/{uris[0].replace('.vtt', '.m4s')}")[0] in (404, 405)


def test_a_channel_without_shows_says_nothing_of_them(channel):
    channel.start(rehearsal()).run(5)
    assert "shows" not in channel.status() | channel.public()
    assert b"SUBTITLES" not in fetch(f"{channel.url}/hls/live.m3u8")[2]
    assert "has no shows" in channel.command("set", "--timetable", exit_code=1)


def first_two_requests(channel, tmp_path, kind, graph=None, **keys):
    """Biscuit has a picture and a voice, and Pip has neither."""
    server = SERVERS[kind](1)
    keys = keys_for(kind, channel.time.serve(server.app()), tmp_path) | {"max_in_flight": 1} | keys
    comfyui.write_workflow(tmp_path, graph)
    channel.start("[budget]\nper_day = 1e5\n" + show_table(tmp_path, "kitchen", PICTURED) + generator(**keys))
    assert channel.wait_for_kind("fresh")["generators"][0]["failures"] == {}
    assert [job.prompt.strip() for job in server.taken[:2]] == printed(channel)
    return [job.body for job in server.taken[:2]]


def test_references_go_to_sglang(channel, tmp_path):
    first, second = first_two_requests(channel, tmp_path, "sglang", tasks=["t2va", "ref2va"])
    assert [each["uri"][:14] for each in first["conditions"]] == ["data:image/png", "data:audio/wav"]
    assert (first["task"], second["task"]) == ("ref2va", "t2va")


def test_references_go_to_fal_under_its_own_labels(channel, tmp_path, monkeypatch):
    monkeypatch.setattr(fal, "MODEL", "minimax/h3-max")
    first, second = first_two_requests(channel, tmp_path, "fal", model="minimax/h3-max", references=True)
    assert (len(first["reference_image_urls"]), len(first["reference_audio_urls"])) == (1, 1)
    assert ("Biscuit in Image 1" in first["prompt"], "reference_image_urls" in second) == (True, False)


def test_references_go_to_comfyuis_reference_node(channel, tmp_path):
    graph = comfyui.h3_graph()
    graph["7:2"]["class_type"] = "MiniMaxH3ReferenceToVideo"
    del graph["7:2"]["inputs"]["first_frame"]
    first, second = (body["prompt"] for body in first_two_requests(channel, tmp_path, "comfyui", graph))
    linked = {name: first[link[0]]["class_type"] for name, link in first["7:2"]["inputs"].items() if "ref_" in name}
    assert linked == {"ref_images.ref_image_0": "LoadImage", "ref_audios.ref_audio_0": "LoadAudio"}
    assert "Load" not in str([node["class_type"] for node in second.values()]).replace("Loader", "")


@pytest.mark.parametrize("burnt", [False, True])
def test_the_page_is_told_which_subtitles_are_burnt_in_also_after_a_restart(channel, kitchen, burnt):
    channel.start(f"burn_subtitles = {str(burnt).lower()}\n{kitchen}{rehearsal()}").wait_for_kind("fresh")
    channel.run(10).stop().start(kitchen + rehearsal(hang_rate=1)).run(2)
    assert [cue["burnt"] for cue in channel.public()["programme"][-1]["subtitles"]] == [burnt]
