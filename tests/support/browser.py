"""Chromium, and a witness in the page that notes what the video element really does."""

import contextlib
import shutil

from playwright.sync_api import sync_playwright

from tests.support.waiting import wait_for

# Chromium draws its own toolbar as web pages, at more cost for each window than the page under test.
_OWN_PAGES = (
    "InitialWebUI,PreloadTopChromeWebUI,WebUIReloadButton,WebUIOmniboxPopup,WebUIOmniboxAimPopup,WebUIOmniboxFullPopup"
)
ARGUMENTS = [
    "--disable-quic",
    "--no-proxy-server",
    "--allow-loopback-in-peer-connection",
    f"--disable-features=WebRtcHideLocalIpsWithMdns,SpareRendererForSitePerProcess,{_OWN_PAGES}",
]

_WITNESS = """
let seed = 1;
Math.random = () => (seed = (seed * 48271) % 2147483647) / 2147483647;
window.witness = { stalls: [], holes: [], frames: 0, firstFrameMs: null, longestFreezeMs: 0, labels: [] };
addEventListener("DOMContentLoaded", () => {
  const video = document.querySelector("video");
  if (!video) return;
  let shownAt;
  video.addEventListener("waiting", () => {
    const { buffered } = video;
    const ranges = [...Array(buffered.length).keys()].map((i) => [buffered.start(i), buffered.end(i)]);
    const stall = { ms: performance.now(), frames: witness.frames, at: video.currentTime, ranges };
    if (witness.frames > 1 && !video.seeking) witness.stalls.push(stall);
  });
  video.requestVideoFrameCallback(function again(now, frame) {
    video.requestVideoFrameCallback(again);
    witness.firstFrameMs ??= now;
    if (witness.frames++ > 1) witness.longestFreezeMs = Math.max(witness.longestFreezeMs, now - shownAt);
    shownAt = now;
    witness.frame = frame;
    for (let i = 1; i < video.buffered.length; i++) {
      const [from, to] = [video.buffered.end(i - 1), video.buffered.start(i)];
      if (from > video.currentTime - 1 && !witness.holes.some(([, end]) => end === to)) witness.holes.push([from, to]);
    }
    const label = ["kind", "title"].map((id) => document.getElementById(id)?.textContent).join(": ");
    if (label !== witness.labels.at(-1)) witness.labels.push(label);
  });
});
const peers = [];
window.RTCPeerConnection = class extends RTCPeerConnection {
  constructor(...options) { super(...options); peers.push(this); }
};
window.inbound = async (kind) =>
  [...(await peers.at(-1).getStats()).values()].find((stat) => stat.type === "inbound-rtp" && stat.kind === kind);
// How far the sound that is playing is ahead of the picture that is showing, on the sender's clock.
window.soundAheadMs = async () => {
  const stats = [...(await peers.at(-1).getStats()).values()].filter((stat) => stat.type === "inbound-rtp");
  const playing = (kind) => stats.find((stat) => stat.kind === kind).estimatedPlayoutTimestamp;
  return playing("audio") - playing("video");
};
window.loudestOfEachChannel = async (ms) => {
  const context = new AudioContext();
  const splitter = context.createChannelSplitter(2);
  context.createMediaStreamSource(document.querySelector("video").srcObject).connect(splitter);
  const meters = [0, 1].map((channel) => splitter.connect(new AnalyserNode(context, { fftSize: 8192 }), channel));
  const [peaks, samples] = [[0, 0], new Float32Array(8192)];
  for (const end = performance.now() + ms; performance.now() < end; await new Promise((go) => setTimeout(go, 50))) {
    meters.forEach((meter, channel) => {
      meter.getFloatTimeDomainData(samples);
      peaks[channel] = Math.max(peaks[channel], ...samples);
    });
  }
  return peaks;
};
// The pixels on screen, as red, green and blue at points given in fractions of the picture.
window.pixelsAt = (points) => {
  const video = document.querySelector("video");
  const context = new OffscreenCanvas(video.videoWidth, video.videoHeight).getContext("2d");
  context.drawImage(video, 0, 0);
  return points.map(([x, y]) =>
    [...context.getImageData(x * video.videoWidth, y * video.videoHeight, 1, 1).data.slice(0, 3)]);
};
"""

# As on a slow CPU: a worker answers late, though in order, and a playlist often brings several parts at once.
SLOW_MACHINE = """
const pause = (most) => new Promise((go) => setTimeout(go, Math.random() * most));
window.Worker = class extends Worker {
  #answered = Promise.resolve();
  addEventListener(type, listener) {
    super.addEventListener(type, (event) => {
      this.#answered = Promise.all([this.#answered, pause(400)]).then(() => listener(event));
    });
  }
};
window.XMLHttpRequest = class extends XMLHttpRequest {
  open(method, url, ...rest) { super.open(method, url, ...rest); this.isReload = url.includes("_HLS_msn"); }
  send() { this.isReload ? pause(600).then(() => this.readyState === 1 && super.send()) : super.send(); }
};
"""


@contextlib.contextmanager
def chromium(*hosts):
    """It can reach only 127.0.0.1 and those hosts."""
    rules = "--host-resolver-rules=MAP * ~NOTFOUND" + "".join(f", EXCLUDE {host}" for host in ("127.0.0.1", *hosts))
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=[*ARGUMENTS, rules])
        yield browser
        browser.close()


class Viewer:
    def __init__(self, browser, url, width=640, height=600, **context):
        self.page = browser.new_page(viewport={"width": width, "height": height}, **context)
        self.errors = []
        self.page.on("pageerror", lambda error: self.errors.append(str(error)))
        self.page.add_init_script(_WITNESS)
        self.page.goto(url)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.page.context.close()
        assert self.errors == [], self.errors

    @property
    def witness(self):
        return self.page.evaluate("witness")

    def text(self, element):
        return self.page.text_content(f"#{element}")

    def wait(self, expression, seconds=45):
        return wait_for(lambda: self.page.evaluate(expression), seconds, lambda: f"{expression}\n{self.witness}")

    def wait_for_text(self, element, text, seconds=45):
        wait_for(lambda: text in self.text(element), seconds, lambda: f"#{element} is {self.text(element)!r}")

    def watch(self, frames):
        """Wait until this many more frames have been shown."""
        self.wait(f"witness.frames >= {self.witness['frames'] + frames}", 45 + frames / 12)
