"""Thumbnails and previews of real clips."""

import io

import av
import numpy as np
from PIL import Image

from tests.support.channel import SMALL, Channel, rehearsal
from tests.support.client import fetch


def test_a_thumbnail_is_made_while_preparing_or_else_once_and_goes_with_its_clip(tmp_path):
    with Channel(tmp_path, SMALL + "[buffer]\ntarget_seconds = 1\n" + rehearsal()) as channel:
        clip = channel.wait(lambda status: status["fresh"])["fresh"][0]["clip"]
        route, token = f"{channel.admin_url}/api/clips/{clip}", {"Authorization": f"Bearer {channel.token}"}
        prepared = (path := channel.state_dir / "thumbnails" / f"{clip}.jpg").read_bytes()
        with av.open(io.BytesIO(fetch(f"{route}/video", token)[2])) as video:
            frames = [frame.to_image().resize((320, 183)) for frame in video.decode(video=0)]
        picture = np.asarray(Image.open(io.BytesIO(prepared)), float)
        assert (len(frames), min(np.abs(picture - frame).mean() for frame in frames) < 4) == (107, True)

        path.unlink()
        assert fetch(f"{route}/thumbnail", token)[2] == prepared == path.read_bytes()
        channel.command("set", "--remove", clip)
        channel.wait_for(lambda: not path.exists())
