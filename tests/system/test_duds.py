"""Duds from a real generator, through real workers."""

from tests.support.channel import SMALL, Channel, generator
from tests.support.hls import Recorder
from tests.support.media import number_of, rgb
from tests.support.paths import ROOT

MODEL = """
import os
import numpy as np
from tests.support.media import numbered_frame

def make(request):
    with open("seeds", "a") as seeds:
        print(request.seed, file=seeds)
    if os.path.exists("overflow"):
        return np.full((48, 128, 224, 3), np.nan, np.float32)
    if request.idea == "A fox" and not os.path.exists("failed once"):
        open("failed once", "w").close()
        return [numbered_frame(9999)] * 96
    return [numbered_frame(number) for number in range(24)]
"""


def started(tmp_path, **keys):
    (tmp_path / "model.py").write_text(MODEL)
    model = generator("python", function="model:make", frames=24, check_output=True, **keys)
    return Channel(tmp_path, SMALL + "[buffer]\ntarget_seconds = 2\n" + model, environment={"PYTHONPATH": str(ROOT)})


def test_a_requested_dud_is_made_again_and_airs_only_once_it_is_released(tmp_path):
    with started(tmp_path) as channel:
        with Recorder(channel, tmp_path / "air.mp4") as recorder:
            channel.wait_for_prompt(channel.ask("A fox"), "aired")
        (dud,) = channel.command("status", "--clips", "--state", "rejected", "--json")["clips"]
        assert (dud["held"], dud["flags"]) == ("dud", ["one frozen frame"])
        assert channel.status()["generators"][0]["retries"] == {"bad_output": 1}
        assert "it may air" in channel.command("review", "--release", dud["id"])
    assert 9999 not in {number_of(rgb(frame)) for frame in recorder.frames()}
    assert len(seeds := (tmp_path / "seeds").read_text().split()) == len(set(seeds))


def test_a_run_of_duds_takes_the_generator_down_and_says_what_was_seen(tmp_path):
    (tmp_path / "overflow").touch()
    with started(tmp_path, retries=0) as channel:
        status = channel.wait(lambda status: status["generators"][0]["up"] is False)
    assert (status["aired_seconds"]["fresh"], status["reruns"]["clips"]) == (0, 0)
    assert all(words in status["problems"][0] for words in ("non-finite frames", "a wrong VAE"))
