"""Two minutes of the sample clips in Chromium, the reruns with cuts, and a recording checked against the sources."""

from bench.common import row, sample_clips, scratch, verdict
from tests.support.browser import Viewer, chromium
from tests.support.channel import Channel
from tests.support.cuts import cutting
from tests.support.hls import Recorder


def main() -> None:
    with scratch() as directory, chromium() as browser:
        with (
            Channel(directory, "", "--clips", sample_clips()) as channel,
            Recorder(channel, directory / "air.mp4") as recorder,
            Viewer(browser, f"{channel.url}/?transport=hls", 1280, 800) as viewer,
        ):
            programme = channel.wait(lambda s: s["aired_seconds"]["fresh"] > 31, 90) and channel.public()["programme"]
            channel.wait_for_kind("rerun")
            with cutting(channel, (0.1, 3)) as cuts:
                status = channel.wait(lambda status: sum(status["aired_seconds"].values()) >= 125, 150)
            witness = viewer.witness
        row("aired seconds", str(status["aired_seconds"]))
        row("cuts", str(len(cuts)))
        verdict("stalls", len(witness["stalls"]), "", at_most=0)
        row("frames shown, and the longest wait for one", f"{witness['frames']}, {witness['longestFreezeMs']:.0f} ms")
        recorder.check_unbroken()
        row(
            "source frames found once and in order in the recording",
            str(recorder.check_sources(programme, sample_clips())),
        )
