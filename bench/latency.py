"""Time to the first frame, and delay behind air, in Chromium beside MediaMTX: medians of 20 joins.

Each server is watched on its own page. The first frame is timed from navigation. The delay is read 2 s later, from the
number in the picture against that frame's air time. MediaMTX gets the stream by RTMP push, each frame at its air time.
"""

import random
import time
from statistics import median

from bench.common import row, verdict
from bench.peers import BAND_ROWS, channel_and_mediamtx
from tests.support.browser import Viewer, chromium
from tests.support.media import BITS
from tests.support.programs import dropping_udp

JOINS = 20
READ_FRAME = f"""() => new Promise((done) => document.querySelector("video").requestVideoFrameCallback((_, frame) => {{
    const bits = pixelsAt([...Array({BITS}).keys()].map((bit) => [(bit + 0.5) / {BITS}, 1 - {BAND_ROWS / 2 / 768}]));
    const number = bits.reduce((sum, [, green], bit) => sum + ((green > 128) << bit), 0);
    done([number - 1, (performance.timeOrigin + frame.expectedDisplayTime) / 1000]);
}}))"""


def main() -> None:
    with channel_and_mediamtx() as (channel, relay), chromium() as browser:
        pages = {
            "streamd WebRTC": f"{channel.url}/?transport=webrtc",
            "streamd HLS": f"{channel.url}/?transport=hls",
            "MediaMTX HLS": f"{relay.hls}/aac/",
        }
        first: dict[str, list[float]] = {name: [] for name in pages}
        behind: dict[str, list[float]] = {name: [] for name in pages}
        for _ in range(JOINS):
            for name, url in pages.items():
                time.sleep(random.uniform(0, 0.5))
                with Viewer(browser, url) as viewer:
                    viewer.wait("witness.frames > 48")
                    number, shown = viewer.page.evaluate(READ_FRAME)
                    first[name].append(viewer.witness["firstFrameMs"] / 1000)
                aired = (item["date"] + number / 24 for item in channel.public()["programme"] if item["title"])
                behind[name].append(min((shown - date for date in aired), key=abs))
        with dropping_udp(), Viewer(browser, channel.url) as viewer:
            viewer.wait("witness.frames > 0")
            fallback = viewer.witness["firstFrameMs"] / 1000
    for name in pages:
        delays = f"{median(behind[name]):.2f} s behind air ({min(behind[name]):.2f} to {max(behind[name]):.2f})"
        row(name, f"first frame {median(first[name]):.2f} s; {delays}")
    verdict("WebRTC behind air", median(behind["streamd WebRTC"]), " s", at_most=0.3)
    verdict(
        "HLS delay against MediaMTX's", median(behind["streamd HLS"]) / median(behind["MediaMTX HLS"]), "x", at_most=1
    )
    for name in ("streamd WebRTC", "streamd HLS"):
        verdict(f"first frame, {name}", median(first[name]), " s", at_most=1.5)
    verdict("first frame by falling back, with UDP blocked (one join)", fallback, " s", at_most=3)
