"""A push target that is down, and padding to a constant rate."""

import numpy as np
import pytest

from streamd.deliver.push.output import PushOutputs
from streamd.deliver.push.padding import Padding
from streamd.deliver.ticks import Tick
from streamd.media.format import Gop
from streamd.playout.slate import make_slate
from streamd.playout.sound import SoundPacket
from streamd.settings.loading import BadSettings, validate
from streamd.settings.network import PushSettings
from tests.support.media import FORMAT, decode


def test_a_target_that_is_down_for_a_minute_calls_for_a_page():
    outputs = PushOutputs([PushSettings(name="tube", url="rtmp://127.0.0.1/live")], {"tube": None}, FORMAT)
    assert list(outputs.problems_to_alert(0)) == []
    outputs._pushes[0]._broke("connection refused")
    assert [(each.subject, each.pages, each.after_seconds) for each in outputs.problems_to_alert(0)] == [
        ("push to tube", True, 60)
    ]


@pytest.mark.parametrize(
    ("keys", "kbps"),
    [
        ({"url": "rtmp://live.twitch.tv/app"}, 4500),
        ({"url": "rtmps://a.rtmps.youtube.com/live2"}, 4500),
        ({"url": "rtmp://live.twitch.tv/app", "constant_kbps": 0}, 0),
        ({"url": "rtmp://127.0.0.1/live"}, 0),
        ({"url": "rtmp://127.0.0.1/live", "constant_kbps": 6000}, 6000),
    ],
)
def test_only_the_platforms_are_padded_by_default(keys, kbps):
    assert PushSettings(name="a", **keys).padded_kbps(4000) == kbps


def test_a_rate_that_the_picture_could_pass_is_refused(tmp_path):
    with pytest.raises(BadSettings, match="raise constant_kbps to 4128, or lower max_kbps"):
        validate({"push": [{"name": "a", "url": "rtmp://127.0.0.1/live", "constant_kbps": 3000}]}, tmp_path)


def test_padded_frames_have_the_rate_each_second_and_decode_as_before():
    frames, padding = make_slate(FORMAT, "Test").video[0] * 3, Padding(500, 24)
    sound = (SoundPacket(0, 1024, bytes(600)),)
    padded = [padding.picture_of(Tick(0, 0, 0, False, (frame,), sound)) for frame in frames]
    rates = [(sum(map(len, padded[start : start + 24])) + 24 * 600) / 125 for start in (0, 24, 48)]
    assert rates == pytest.approx([500] * 3, abs=0.1)
    before, after = ([frame.to_ndarray() for frame in decode([Gop((each,), b"")])] for each in (frames, padded))
    assert (len(after), np.array_equal(before, after)) == (72, True)


def test_padding_alone_never_passes_twitchs_limit():
    assert PushSettings(name="a", url="rtmp://live.twitch.tv/app").padded_kbps(5800) == 6000
