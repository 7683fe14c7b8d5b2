"""A WebRTC page whose link turns bad. Run as a program in a namespace of its own, it prints what the page showed."""

import json
import os
import sys
import tempfile
from pathlib import Path

from tests.support.browser import Viewer, chromium
from tests.support.channel import Channel, generator
from tests.support.link import FAR, NEAR, Link

CAP_KBPS, UDP_PORTS = 1500, range(50_000, 50_020)
SECONDS = 15
LINKS = {
    "half the rate": {"kbps": CAP_KBPS / 2},
    "5% loss": {"loss": 0.05},
    "200 ms": {"round_trip": 0.2},
    "all three": {"kbps": CAP_KBPS / 2, "loss": 0.05, "round_trip": 0.2},
}
SMALLER = "[[renditions]]\nheight = 192\nmax_kbps = 300\n"
_SETTINGS = f"""
[channel]
width = 672
height = 384
[prepare]
max_kbps = {CAP_KBPS}
crf = 15
[http]
host = "{NEAR}"
[webrtc]
addresses = ["{NEAR}"]
public_address = "{FAR}"
udp_ports = [{UDP_PORTS[0]}, {UDP_PORTS[-1]}]
"""
_WATCH = """(seconds) => new Promise((done) => {
  const [video, began] = [document.querySelector("video"), performance.now()];
  const seen = { frames: Array(seconds).fill(0), moved: null, to: null };
  video.requestVideoFrameCallback(function again(now, frame) {
    const [since, isHls] = [(performance.now() - began) / 1000, !video.srcObject];
    if (since >= seconds) return;
    seen.frames[Math.floor(since)]++;
    if (seen.moved === null && (isHls || frame.height < 384)) seen.moved = since;
    seen.to = `${isHls ? "HLS" : "WebRTC"} ${frame.height}p`;
    video.requestVideoFrameCallback(again);
  });
  setTimeout(() => done(seen), 1000 * seconds);
})"""


def watch_on_each(link, clips, renditions, names, environment=None):
    """By link: the `frames` shown in each second, when the page `moved` to something else, and what it came `to`."""
    settings, results = _SETTINGS + renditions + generator("folder", path=clips), {}
    with (
        tempfile.TemporaryDirectory() as folder,
        Channel(Path(folder), settings, environment=environment) as channel,
        chromium(FAR) as browser,
    ):
        link.server_ports = {channel.port, *UDP_PORTS}
        channel.wait(lambda status: status["lead_seconds"] + status["aired_seconds"]["fresh"] > 25, 90)
        for name in names:
            link.shape()
            with Viewer(browser, f"http://{FAR}:{channel.port}/") as viewer:
                viewer.watch(48)
                assert viewer.page.evaluate("Boolean(document.querySelector('video').srcObject)")
                link.shape(**LINKS[name])
                results[name] = viewer.page.evaluate(_WATCH, SECONDS)
    return results


if __name__ == "__main__":
    clips = Path(os.environ["STREAMD_SAMPLE_CLIPS"]).absolute()
    print(json.dumps(watch_on_each(Link(), clips, sys.argv[1], sys.argv[2:])))
