"""Cuts within GOPs, as a recording and a WebRTC page get them."""

import av
import numpy as np
import pytest

from tests.support.browser import Viewer
from tests.support.channel import HEIGHT, PICTURE, SMALL, WIDTH, Channel, generator, rehearsal
from tests.support.cuts import cutting
from tests.support.hls import Recorder
from tests.support.media import tone, write_clip
from tests.support.waiting import wait_for


def test_sound_stays_with_its_frame_through_cuts(tmp_path, clips):
    is_lit = np.random.default_rng(1).random(96) < 0.5
    frames = [np.full((HEIGHT, WIDTH, 3), 250 if lit else 20, np.uint8) for lit in is_lit]
    write_clip(clips / "a.mp4", frames, tone(4, hertz=3000) * is_lit[np.arange(128_000) * 24 // 32_000])
    with Channel(tmp_path, SMALL + generator("folder", path=clips, check_output=False)) as channel:
        channel.wait_for_kind("fresh")
        with Recorder(channel, tmp_path / "air.mp4") as recorder, cutting(channel, (0.1, 0.6)) as cuts:
            wait_for(lambda: len(cuts) >= 16)
    recorder.check_unbroken()
    with av.open(str(recorder.path)) as container:
        pieces = list(container.decode(audio=0))
    sound, seen = np.hstack([piece.to_ndarray()[0] for piece in pieces]), []
    for frame in recorder.frames():
        middle = round((frame.time + 1 / 48 - pieces[0].time) * 48_000)
        if 400 <= middle <= len(sound) - 400:
            seen.append((frame.to_ndarray(format="gray").mean() > 200, sound[middle - 400 : middle + 400].std() > 0.03))
    assert sum(lit for lit, _ in seen) > 20
    assert [lit for lit, _ in seen] == [loud for _, loud in seen]


@pytest.mark.usefixtures("isolated")
def test_a_webrtc_page_that_joins_among_cuts_never_stalls_or_asks_for_a_keyframe(tmp_path, browser):
    with Channel(tmp_path, PICTURE + rehearsal(frames=124)) as channel:
        channel.wait_for_kind("fresh")
        with cutting(channel, (0.1, 0.6)) as cuts, Viewer(browser, f"{channel.url}/?transport=webrtc") as viewer:
            viewer.watch(120)
            stats, stalls = viewer.page.evaluate("inbound('video')"), viewer.witness["stalls"]
    assert (stats["pliCount"], stats["packetsLost"], stalls, len(cuts) > 5) == (0, 0, [], True)
