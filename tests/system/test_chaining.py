"""Chained clips from real generators."""

import pytest

from tests.support.channel import Channel, generator
from tests.support.hls import Recorder
from tests.support.media import number_of, rgb
from tests.support.omni import BACKENDS, OmniServer

COUNTER = """
import sys
sys.path.append(".")
from tests.support.media import number_of, numbered_frame

def make(request):
    first = request.seed % 100 * 100 if request.first_frame is None else number_of(request.first_frame)
    assert (request.first_frame is not None) == request.prompt.startswith("For the target video, at 0.00 seconds")
    return [numbered_frame(first + step) for step in range(25)]
"""


def test_on_air_a_chain_has_no_repeated_frame(tmp_path):
    (tmp_path / "counter.py").write_text(COUNTER)
    settings = "[channel]\nwidth = 224\nheight = 128\n[buffer]\ntarget_seconds = 12\n"
    settings += generator("python", function="counter:make", frames=25, chain=True)
    with Channel(tmp_path, settings) as channel, Recorder(channel, tmp_path / "air.mp4") as recorder:
        status = channel.wait(lambda status: status["aired_seconds"]["fresh"] > 10)
    assert status["retries"] == 0
    numbers = [number for frame in recorder.frames() if (number := number_of(rgb(frame))) is not None]
    steps = [number % 100 for number in numbers]
    assert max(steps) == 24 * 3
    assert any(steps[start : start + 73] == list(range(73)) for start in range(len(steps)))


@pytest.mark.timeout(600)
@pytest.mark.parametrize("real", BACKENDS)
def test_a_server_is_sent_the_last_frame_as_an_fl2va_request(tmp_path, real):
    with OmniServer(tmp_path, real=real) as server:
        settings = "[channel]\nwidth = 256\nheight = 256\n" + server.table(width=256, height=256, chain=True)
        with Channel(tmp_path, settings) as channel:
            status = channel.wait(lambda status: 4.417 in [clip["seconds_left"] for clip in status["fresh"]])
    assert status["generators"][0]["failures"] == {}, "4.417 s is 106 frames: 107 less the repeated one"
