"""Plain players with their default network settings. Each notes how much picture and sound it has played."""

import contextlib
import os
import re
import subprocess
from itertools import pairwise

import psutil

from streamd.media.format import SOUND_KBPS
from tests.support.browser import Viewer
from tests.support.paths import ROOT

FPS = 24


def port_keepers(port):
    """The keepers that hold that port."""
    found = []
    for process in psutil.process_iter(["cmdline"]):
        with contextlib.suppress(psutil.Error, ProcessLookupError):
            # The leader of its session only forks it, and ends.
            is_keeper = any(word.endswith("port_keeper.py") for word in process.info["cmdline"] or ())
            if is_keeper and os.getsid(process.pid) != process.pid:
                found += [process for held in process.net_connections("tcp") if held.laddr.port == port]
    return found


class _Program:
    def __init__(self, directory, command, **options):
        self._output, self._log = (directory / f"{type(self).__name__}.{end}" for end in ("out", "log"))
        with self._output.open("w") as output, self._log.open("w") as log:
            self.process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=output, stderr=log, **options)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.process.kill()
        self.process.wait()

    @property
    def gave_up(self):
        return self.process.poll() is not None

    @property
    def log(self):
        return self._log.read_text()[-3000:]


class Ffmpeg(_Program):
    def __init__(self, directory, playlist):
        flags = "-fps_mode passthrough -flush_packets 1 -f framecrc -"
        super().__init__(directory, ["ffmpeg", "-nostdin", "-v", "warning", "-i", playlist, *flags.split()])

    @property
    def played(self):
        """Seconds of picture, and of sound."""
        text = self._output.read_text()
        return text.count("\n0,") / FPS, text.count("\n1,") * 1024 / 48_000


class Mpv(_Program):
    def __init__(self, directory, playlist):
        flags = "--no-config --load-scripts=no --ytdl=no --vo=null --ao=null --msg-level=all=warn,statusline=status"
        status = "--term-status-msg=@${=time-pos},${=audio-pts};"
        super().__init__(directory, ["mpv", *flags.split(), status, playlist])

    @property
    def played(self):
        text = self._log.read_text() + self._output.read_text()
        times = [(float(picture), float(sound)) for picture, sound in re.findall(r"@([\d.]+),([\d.]+);", text)]
        return tuple(_without_jumps([pair[track] for pair in times]) for track in (0, 1))


def _without_jumps(times):
    return sum(later - earlier for earlier, later in pairwise(times) if 0 < later - earlier < 0.5)


class Vlc(_Program):
    """It writes what it shows and what it sounds to files. It refuses to run as root."""

    def __init__(self, directory, playlist):
        self._files = picture, sound = [os.memfd_create(name) for name in ("picture", "sound")]
        flags = "--intf dummy --ignore-config --play-and-exit --no-video-title-show -v --vout yuv --aout afile"
        flags += f" --yuv-file /dev/fd/{picture} --audiofile-file /dev/fd/{sound} --no-audiofile-wav"
        # In a user namespace that maps nobody, it is not root.
        super().__init__(directory, ["unshare", "--user", "vlc", *flags.split(), playlist], pass_fds=self._files)

    def __exit__(self, *exception):
        super().__exit__(*exception)
        for file in self._files:
            os.close(file)

    @property
    def played(self):
        """VLC draws a stalled picture again and again, so a frame counts only if it differs from the last."""
        picture, sound = (os.pread(file, os.fstat(file).st_size, 0) for file in self._files)
        frames = picture.split(b"FRAME\n")[1:]
        return sum(earlier != later for earlier, later in pairwise(frames)) / FPS, len(sound) / (4 * 48_000)


class StockHlsJs(Viewer):
    """hls.js with no configuration, on a page that does nothing about errors."""

    def __init__(self, browser, playlist, library=ROOT / "streamd/web/vendor/hls.min.js", start=None):
        super().__init__(browser, playlist.replace("hls/live.m3u8", "healthz"), ignore_https_errors=True)
        self.page.set_content("<video muted autoplay></video>")
        self.page.add_script_tag(path=library)
        self.page.evaluate(start or _STOCK_PLAYER, playlist)

    @property
    def played(self):
        frames, sound_bytes = self.page.evaluate("[shown, document.querySelector('video').webkitAudioDecodedByteCount]")
        return frames / FPS, sound_bytes / 125 / SOUND_KBPS

    @property
    def gave_up(self):
        return self.page.evaluate("errors.some((error) => error.fatal)")

    @property
    def log(self):
        return str(self.page.evaluate("errors"))


class Shaka(StockHlsJs):
    LIBRARY = ROOT / ".tools/shaka/package/dist/shaka-player.compiled.js"

    def __init__(self, browser, playlist):
        super().__init__(browser, playlist, self.LIBRARY, _SHAKA)


_SHAKA = """async (playlist) => {
  Object.defineProperty(navigator, "onLine", { value: true });
  const [video, player] = [document.querySelector("video"), new shaka.Player()];
  Object.assign(window, { shown: 0, errors: [], stalls: 0 });
  video.addEventListener("waiting", () => (stalls += shown > 1));
  player.addEventListener("error", ({ detail }) => errors.push({ code: detail.code, fatal: detail.severity > 1 }));
  video.requestVideoFrameCallback(function again() {
    shown++;
    video.requestVideoFrameCallback(again);
  });
  await player.attach(video);
  await player.load(playlist);
}"""

_STOCK_PLAYER = """(playlist) => {
  // With only loopback the browser says that it is offline, and hls.js would wait for a network.
  Object.defineProperty(navigator, "onLine", { value: true });
  const [video, hls] = [document.querySelector("video"), new Hls()];
  Object.assign(window, { shown: 0, errors: [], stalls: 0 });
  video.addEventListener("waiting", () => (stalls += shown > 1));
  hls.on(Hls.Events.ERROR, (_, { details, fatal, response }) => errors.push({ details, fatal, code: response?.code }));
  video.requestVideoFrameCallback(function again() {
    shown++;
    video.requestVideoFrameCallback(again);
  });
  hls.loadSource(playlist);
  hls.attachMedia(video);
}"""
