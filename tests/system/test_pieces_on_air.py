"""A real channel whose function pauses for prompts and yields its clips in pieces."""

import contextlib
from pathlib import Path

from tests.support.channel import SMALL, Channel, generator
from tests.support.hls import Recorder
from tests.support.media import number_of, rgb
from tests.support.paths import ROOT

FRAMES, BEFORE_THE_GATE = 168, 144
# An ambient job never ends. A requested one waits before its last piece, until the test makes a file of its name.
MODEL = f"""
import sys, time
from pathlib import Path
import numpy as np
from streamd import Video
sys.path.append({str(ROOT)!r})
from tests.support.media import numbered_frame, tone

with open("loads", "a") as loads:
    print("load", file=loads)

def make(request):
    name = request.idea.split()[-1]
    while "wish" not in request.idea:
        request.checkpoint()
        time.sleep(0.01)
    if name == "large" and not Path("tried").exists():
        Path("tried").touch()
        raise MemoryError
    clip = np.stack([numbered_frame(number) for number in range({FRAMES} + 12 * (name == "longer"))])
    for start in range(0, {BEFORE_THE_GATE}, 48):
        yield Video(clip[start : start + 48], sound=None if start else tone(len(clip) / 24))
    Path(name + ".waits").touch()
    while not Path(name).exists():
        request.checkpoint()
        time.sleep(0.01)
    if name == "fails":
        raise RuntimeError("halfway")
    yield clip[{BEFORE_THE_GATE}:] * (np.nan if name == "overflows" else 1 / 255)
"""


@contextlib.contextmanager
def channel_in(folder, settings="", **keys):
    (folder / "model.py").write_text(MODEL)
    table = generator("python", function="model:make", frames=FRAMES, reentrant=True, check_output=True, **keys)
    with Channel(folder, SMALL + settings + table) as channel:
        channel.wait(lambda status: jobs(status) and (folder / "loads").exists())
        yield channel
        assert (folder / "loads").read_text() == "load\n"
        assert "bug in streamd" not in channel.log
        assert "cannot read clips" not in channel.log


def jobs(status):
    return status["generators"][0]["jobs"]


def shared_memory(channel):
    with contextlib.suppress(FileNotFoundError):
        return [
            link
            for each in Path(f"/proc/{channel.process.pid}/fd").iterdir()
            if "memfd" in (link := str(each.readlink()))
        ]


def test_a_prompt_pauses_the_ambient_job_and_airs_before_its_last_piece_is_made(tmp_path):
    with channel_in(tmp_path) as channel, Recorder(channel, tmp_path / "air.mp4") as recorder:
        (ambient,) = jobs(channel.status())
        prompt = channel.ask("a wish whole", operator=True)
        channel.wait_for_prompt(prompt, "airing")
        paused, requested = jobs(channel.status())
        assert (paused["id"], paused["paused"], requested["stage"]) == (ambient["id"], True, "generating")
        assert list((channel.state_dir / "spool").iterdir()) == []
        (tmp_path / "whole").touch()
        channel.wait_for_prompt(prompt, "aired")
        channel.wait_while_airing(2)
        (resumed,) = jobs(channel.status())
        assert (resumed["id"], resumed["paused"], resumed["paused_seconds"] > 0) == (ambient["id"], False, True)
        channel.wait_for(lambda: shared_memory(channel) == [f"/memfd:{ambient['id']} (deleted)"])
    numbers = [number_of(rgb(frame)) for frame in recorder.frames()]
    assert numbers[numbers.index(0) :][:FRAMES] == list(range(FRAMES))


def test_what_goes_wrong_in_the_last_piece_leaves_no_half_clip(tmp_path):
    with channel_in(tmp_path) as channel:
        for fault in ("fails", "overflows"):
            channel.wait_for_prompt(prompt := channel.ask(f"a wish {fault}", operator=True), "airing")
            (tmp_path / fault).touch()
            channel.wait_for_prompt(prompt, "failed")
            channel.wait_for_kind("slate")
        (dud,) = channel.admin("GET", "/api/clips?state=rejected")["clips"]
        assert not [clip for clip in channel.clips().values() if not clip["held"]]
        assert (dud["title"], dud["held"], dud["seconds"]) == ("a wish overflows", "dud", FRAMES / 24)
        channel.wait_for(lambda: {path.stem for path in (channel.state_dir / "clips").iterdir()} == {dud["id"]})

        channel.wait_for_prompt(prompt := channel.ask("a wish longer", operator=True), "airing")
        (tmp_path / "longer").touch()
        channel.wait_for_prompt(prompt, "aired")
        assert [clip["seconds"] for clip in channel.clips().values() if not clip["held"]] == [(FRAMES + 12) / 24]


def test_with_a_review_nothing_airs_early_and_a_job_that_gives_way_has_not_failed(tmp_path):
    with channel_in(tmp_path, "[review]\napproval = true\n") as channel:
        channel.ask("a wish large", operator=True)
        channel.wait_for((tmp_path / "large.waits").exists)
        status = channel.wait_while_airing(1)
        assert (status["preparing"]["clips"], status["on_air"]["kind"]) == ([], "slate")
        assert [status["generators"][0][key] for key in ("cancelled", "failures")] == [1, {}]
        (tmp_path / "large").touch()
        (clip,) = channel.wait_for(channel.clips).values()
        assert (clip["held"], clip["title"]) == ("approval", "a wish large")


def test_a_deadline_leaves_out_the_pause_and_keeps_the_model_loaded(tmp_path):
    with channel_in(tmp_path, deadline_seconds=6, retries=0) as channel:
        (ambient,) = jobs(channel.status())
        channel.wait_for_prompt(channel.ask("a wish endless", operator=True), "failed")
        # The prompt's job has had the whole of its own deadline meanwhile.
        status = channel.wait(lambda status: not jobs(status)[0]["paused"])
        assert (jobs(status)[0]["id"], status["generators"][0]["failures"]) == (ambient["id"], {"deadline": 1})
        channel.wait(lambda status: status["generators"][0]["failures"] == {"deadline": 2})
