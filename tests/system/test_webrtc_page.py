"""WebRTC, the fall-back and renditions in Chromium, and MediaMTX on either side of the channel."""

import signal

import numpy as np
import pytest

from tests.support.browser import Viewer
from tests.support.channel import PICTURE, Channel, generator, rehearsal
from tests.support.media import tone, write_clip
from tests.support.paths import ROOT
from tests.support.ports import own_udp_ports
from tests.support.programs import MediaMtx, dropping_udp
from tests.support.waiting import wait_for

pytestmark = pytest.mark.usefixtures("isolated")
IN_USE = "document.querySelector('#transports [aria-pressed=true]')?.value"
COUNTS = "inbound('video').then((stats) => ({ ...stats, sentFrames: witness.frame.rtpTimestamp / 3750 }))"
NOISE = """
import numpy
def make(request):
    random = numpy.random.default_rng(request.seed)
    grain = random.integers(0, 256, (48, request.height // 2, request.width // 2, 3), numpy.uint8)
    return grain.repeat(2, 1).repeat(2, 2)
"""


def noisy_channel(tmp_path, settings=""):
    """Its picture always uses the whole bit rate."""
    (tmp_path / "noise.py").write_text(NOISE)
    source = generator("python", function="noise:make", width=448, height=256, frames=48)
    picture = "[channel]\nwidth = 448\nheight = 256\n[prepare]\nmax_kbps = 2000\n[buffer]\ntarget_seconds = 6\n"
    return Channel(tmp_path, picture + settings + source)


def test_webrtc_plays_across_slate_fresh_and_rerun_seams_in_stereo_and_in_sync(tmp_path, browser):
    (tmp_path / "clips").mkdir()
    flash = [np.full((128, 224, 3), 250 if 24 <= frame < 30 else 20, np.uint8) for frame in range(48)]
    left_beep = np.zeros((2, 64_000), np.float32)
    left_beep[0, 32_000:40_000] = tone(0.25)[0]
    with (
        Channel(tmp_path, PICTURE + generator("folder", path=tmp_path / "clips", check_output=False)) as channel,
        Viewer(browser, channel.url) as viewer,
    ):
        viewer.wait_for_text("kind", "Standby")
        assert viewer.page.evaluate(IN_USE) == "webrtc"
        viewer.page.click("#sound")
        write_clip(tmp_path / "clips" / "flash.mp4", flash, left_beep)
        viewer.wait_for_text("kind", "Rerun")
        left, right = viewer.page.evaluate("loudestOfEachChannel(2500)")
        # Chromium's buffers take a few seconds to settle.
        offsets = []
        while len(offsets) < 20 and not (len(offsets) >= 4 and np.abs(offsets[-4:]).max() <= 45):
            viewer.watch(24)
            offsets.append(viewer.page.evaluate("soundAheadMs()"))
        witness, stats = viewer.witness, viewer.page.evaluate("inbound('video')")
        assert channel.wait(lambda status: status["viewers"] == {"hls": 0, "webrtc": 1})

        viewer.page.click("#menu summary")
        viewer.page.click("#transports [value=hls]")
        channel.wait(lambda status: status["viewers"] == {"hls": 1, "webrtc": 0} and not status["webrtc"]["sessions"])
        viewer.watch(12)
        viewer.page.goto("about:blank")
        wait_for(lambda: channel.metrics()["viewers:hls"] == 0)
    kinds = [label.partition(":")[0] for label in witness["labels"]]
    assert [kind for kind in dict.fromkeys(kinds) if kind] == ["Standby", "Fresh", "Rerun"]
    assert "Fresh: flash" in witness["labels"]
    assert (stats["freezeCount"], stats["packetsLost"]) == (0, 0)
    assert left > 0.1 > 0.01 > right
    assert np.abs(offsets[-4:]).max() <= 45, offsets


def test_with_two_percent_loss_the_picture_keeps_playing(tmp_path, browser):
    ports = own_udp_ports()
    with (
        noisy_channel(tmp_path, f"[webrtc]\nudp_ports = {ports}\n") as channel,
        Viewer(browser, f"{channel.url}/?transport=webrtc") as viewer,
    ):
        viewer.wait_for_text("kind", "Fresh")
        with dropping_udp(ports, percent=2):
            before = viewer.page.evaluate(COUNTS)
            viewer.watch(240)
            # On loopback a frame's packets are lost or kept together, so by chance none may have been lost yet.
            viewer.wait(f"inbound('video').then((now) => now.nackCount > {before['nackCount']})")
            after = viewer.page.evaluate(COUNTS)
    assert after["id"] == before["id"]
    decoded, sent = (after[name] - before[name] for name in ("framesDecoded", "sentFrames"))
    assert decoded > 0.9 * sent


def test_the_page_falls_back_to_hls_when_udp_is_blocked_or_the_process_dies(tmp_path, browser):
    ports = own_udp_ports()
    with Channel(tmp_path, PICTURE + f"[webrtc]\nudp_ports = {ports}\n" + rehearsal()) as channel:
        with dropping_udp(ports), Viewer(browser, channel.url) as viewer:
            viewer.watch(24)
            assert viewer.page.evaluate(IN_USE) == "hls"
            assert viewer.text("title")
        with Viewer(browser, channel.url) as viewer:
            viewer.watch(24)
            assert viewer.page.evaluate(IN_USE) == "webrtc"
            channel.children("webrtc")[0].kill()
            viewer.wait(f"{IN_USE} === 'hls'")
            viewer.watch(24)


WITHOUT_HIGH = """const { codecs } = RTCRtpReceiver.getCapabilities("video");
const baseline = codecs.filter(({ sdpFmtpLine }) => /profile-level-id=42/.test(sdpFmtpLine));
RTCRtpReceiver.getCapabilities = () => ({ codecs: baseline });"""


@pytest.mark.parametrize(("profile", "transport"), [("high", "hls"), ("baseline", "webrtc")])
@pytest.mark.sampled(1)
def test_a_browser_without_high_profile_in_webrtc_gets_what_it_can_play(tmp_path, browser, profile, transport):
    with (
        Channel(tmp_path, f'{PICTURE}[prepare]\nprofile = "{profile}"\n{rehearsal()}') as channel,
        Viewer(browser, "about:blank") as viewer,
    ):
        viewer.page.add_init_script(WITHOUT_HIGH)
        viewer.page.goto(f"{channel.url}/?transport=webrtc")
        viewer.watch(12)
        assert viewer.page.evaluate("witness.frame.rtpTimestamp === undefined ? 'hls' : 'webrtc'") == transport


def test_hls_switches_down_on_a_throttled_link_and_back_without_a_stall(tmp_path, browser):
    with noisy_channel(tmp_path, "[[renditions]]\nheight = 128\nmax_kbps = 300\n") as channel:
        channel.wait(lambda status: status["aired_seconds"]["fresh"] > 3)
        with Viewer(browser, f"{channel.url}/?transport=hls") as viewer:
            link = viewer.page.context.new_cdp_session(viewer.page)
            link.send("Network.enable")
            for kbps, height in ((100_000, 256), (1500, 128), (100_000, 256)):
                speed = {"downloadThroughput": kbps * 125, "uploadThroughput": -1, "latency": 5, "offline": False}
                link.send("Network.emulateNetworkConditions", speed)
                viewer.wait(f"witness.frame?.height === {height}")
                viewer.watch(48)
            assert viewer.witness["stalls"] == []


@pytest.mark.usefixtures("mediamtx")
def test_mediamtx_serves_our_push_with_sound_and_pulls_both_tracks_from_whep(tmp_path, browser):
    relay = MediaMtx(tmp_path)
    example = (ROOT / "config/push.toml").read_text().replace("rtmp://127.0.0.1:1935", relay.rtmp)
    example = example.replace("[channel]\n", "[channel]\nwidth = 672\nheight = 400\n")
    with relay, Channel(tmp_path, example + rehearsal()) as channel:
        channel.wait(lambda status: status["push"][0]["up"] and status["on_air"]["kind"] == "fresh")
        with Viewer(browser, f"{relay.webrtc}/live/") as viewer:
            viewer.watch(24)
            viewer.page.click("video")
            viewer.page.evaluate("Object.assign(document.querySelector('video'), { muted: false }).play()")
            assert min(viewer.page.evaluate("loudestOfEachChannel(1500)")) > 0.01

        (tmp_path / "puller").mkdir()
        source = f"  pulled:\n    source: {channel.url.replace('http', 'whep')}/whep"
        with MediaMtx(tmp_path / "puller", source) as puller:
            puller.wait_for_log(r"path pulled.* 2 tracks \((H264, Opus|Opus, H264)\)")


# With only loopback, Chromium calls itself offline, and hls.js then waits for a network before it tries again.
STOCK_PLAYER = """<script>Object.defineProperty(navigator, "onLine", { value: true });</script>
<video muted autoplay></video><script src="static/vendor/hls.min.js"></script>
<script>hls = new Hls(); hls.loadSource("hls/live.m3u8"); hls.attachMedia(document.querySelector("video"));
hls.on(Hls.Events.FRAG_BUFFERED, (_, { frag, part }) => (window.buffered = (part ?? frag).url));</script>"""


def test_a_webrtc_page_and_stock_hls_js_carry_on_when_the_daemon_is_killed_and_restarted(tmp_path, browser):
    with (
        Channel(tmp_path, PICTURE + "[buffer]\ntarget_seconds = 10\n" + rehearsal()) as channel,
        Viewer(browser, f"{channel.url}/?transport=webrtc") as ours,
        Viewer(browser, "about:blank") as stock,
    ):
        stock.page.route(
            f"{channel.url}/stock", lambda route: route.fulfill(body=STOCK_PLAYER, content_type="text/html")
        )
        stock.page.goto(f"{channel.url}/stock")
        for viewer in (ours, stock):
            viewer.watch(24)
        channel.stop(signal.SIGKILL)
        channel.start()
        stock.wait(f"window.buffered?.includes('{channel.public()['run']}')")
        stock.watch(72)  # More than it can have had left from the last run.
        channel.wait(lambda status: status["viewers"]["webrtc"])
        for viewer in (ours, stock):
            viewer.watch(48)
