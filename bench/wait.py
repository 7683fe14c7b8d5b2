"""The waits that a viewer sees, beside release 2: a prompt to the screen, the slate to the screen, and a join.

Generating is simulated: a stand-in server sleeps, and then delivers a sample MP4 over HTTP. Only that sleep is taken
out, so polling, the download and preparing all count, and so does waiting for an ambient job that is about to end.
One Chromium page watches on each transport, and the figures are the daemon's own, from those pages' reports. The slate
and the joins are timed in the page, the releases in turn.
"""

import asyncio
import contextlib
import time
from itertools import product
from pathlib import Path
from random import Random
from statistics import median, quantiles

from bench.common import row, sample_clips, scratch, verdict
from bench.prompts import TRANSPORTS, metrics_gained
from bench.releases import release
from streamd.media.footage import Footage, MediaFile
from streamd.prepare.attempt import Priority
from streamd.prepare.preparer import Preparer, recipe_for
from streamd.settings.model import Settings
from tests.support.browser import Viewer, chromium
from tests.support.channel import Channel
from tests.support.omni import OmniServer

ROUNDS = 20
JOB_SECONDS = 2.5
OLD, NEW = "release 2", "this checkout"
FROM_THE_END = "webrtc, less the wait for an ambient job"
LOG_FRAMES = """() => {
  const video = document.querySelector("video");
  window.shown = [];
  video.requestVideoFrameCallback(function again(_, frame) {
    video.requestVideoFrameCallback(again);
    shown.push([frame.rtpTimestamp, (performance.timeOrigin + frame.expectedDisplayTime) / 1000]);
  });
}"""


def one_prompt(channel: Channel, number: int) -> dict[str, float]:
    gained = metrics_gained(channel, number, quiet_seconds=JOB_SECONDS + 3)
    stages = {
        stage: gained[f"prompt_stage_seconds_sum:{stage}"] for stage in ("waiting", "preparing", "waiting_for_air")
    }
    stages["fetching"] = gained["prompt_stage_seconds_sum:generating"] - JOB_SECONDS
    totals = {each: gained[f"input_to_screen_seconds_sum:{each}"] - JOB_SECONDS for each in TRANSPORTS}
    return stages | totals | {FROM_THE_END: totals["webrtc"] - stages["waiting"]}


def prompts(environment: dict[str, str]) -> dict[str, list[float]]:
    random, samples = Random(1), []
    with (
        scratch() as directory,
        OmniServer(directory, seconds=JOB_SECONDS, clip=sample_clips() / "h3-ref2va.mp4") as omni,
    ):
        settings = omni.table(width=1344, height=768, frames=124)
        with Channel(directory, settings, environment=environment) as channel, chromium() as browser:
            channel.wait(lambda status: status["lead_seconds"] > status["target_seconds"] - 5, 300)
            viewers = [Viewer(browser, f"{channel.url}/?transport={transport}") for transport in TRANSPORTS]
            for viewer in viewers:
                viewer.watch(48)
            for number in range(ROUNDS):
                time.sleep(random.uniform(1, 6))
                samples.append(one_prompt(channel, number))
            row(
                "  stalls, and GOPs that missed their air time",
                f"{sum(len(v.witness['stalls']) for v in viewers)}, {channel.status()['late_gops']}",
            )
    return {name: [sample[name] for sample in samples] for name in samples[0]}


def slate_seconds(channel: Channel, viewer: Viewer) -> float:
    asked = time.time()
    channel.admin("POST", "/api/slate", {"on": True})
    time.sleep(1.5)
    slate = channel.public()["programme"][-1]
    assert slate["kind"] == "slate"
    first = slate["frame"] * 3750
    shown = next(date for stamp, date in viewer.page.evaluate("shown.splice(0)") if stamp >= first)
    channel.admin("POST", "/api/slate", {"on": False})
    return shown - asked


def slates_and_joins(environments: dict[str, dict[str, str]]) -> tuple[dict[str, list[float]], dict[str, list[float]]]:
    random, slates, joins = Random(2), {name: [] for name in environments}, {name: [] for name in environments}
    with scratch() as directory, contextlib.ExitStack() as stack:
        channels = {
            name: stack.enter_context(
                Channel(Path(directory, name), "", "--clips", sample_clips(), environment=environment)
            )
            for name, environment in environments.items()
        }
        for channel in channels.values():
            channel.wait(lambda status: status["lead_seconds"] + status["aired_seconds"]["fresh"] > 30, 90)
        browser = stack.enter_context(chromium())
        for _ in range(ROUNDS):
            for name, channel in channels.items():
                time.sleep(random.random())
                with Viewer(browser, f"{channel.url}/?transport=webrtc") as viewer:
                    viewer.wait("witness.frames > 0")
                    viewer.page.evaluate(LOG_FRAMES)
                    time.sleep(1 + random.random())
                    joins[name].append(viewer.witness["firstFrameMs"] / 1000)
                    slates[name].append(slate_seconds(channel, viewer))
    return slates, joins


async def first_playable(directory: Path) -> dict[bool, list[float]]:
    """Seconds from a sample clip's arrival to its first part that may air, with the check for duds and without."""
    preparer = Preparer(recipe_for(Settings()), 1, takes_requests=True)
    seconds: dict[bool, list[float]] = {True: [], False: []}
    running = asyncio.create_task(preparer.run())
    for path, _, checks in product(sorted(sample_clips().glob("*.mp4")), range(5), seconds):
        started, playable = time.monotonic(), []
        await preparer.prepare(
            Footage(MediaFile(path), path.stem, path.name),
            directory / "clip.mp4",
            Priority.REQUESTED,
            check="moving" if checks else None,
            on_gop=lambda progress, times=playable: progress.may_be_a_dud or times.append(time.monotonic()),
        )
        seconds[checks].append(playable[0] - started)
    running.cancel()
    return seconds


def the_check_for_duds() -> None:
    with scratch() as directory:
        seconds = asyncio.run(first_playable(directory))
    row("the first playable part, with no check for duds", spread(seconds[False]))
    added = [checked - unchecked for checked, unchecked in zip(seconds[True], seconds[False], strict=True)]
    verdict("added by the check for duds, median", 1000 * median(added), " ms", at_most=20)


def spread(values: list[float]) -> str:
    return (
        f"median {median(values):.2f} s, 95th percentile {p95(values):.2f} s, {min(values):.2f} to {max(values):.2f} s"
    )


def p95(values: list[float]) -> float:
    return quantiles(values, n=20, method="inclusive")[-1]


def main() -> None:
    the_check_for_duds()
    with release(2) as old:
        environments, waits = {OLD: {"PYTHONPATH": str(old)}, NEW: {}}, {}
        for name, environment in environments.items():
            row(f"{name}: input-to-screen less generation", "")
            waits[name] = prompts(environment)
            for stage, values in waits[name].items():
                row(f"  {stage}", spread(values))
        slates, joins = slates_and_joins(environments)
    for name in environments:
        row(f"{name}: the slate to a WebRTC screen", spread(slates[name]))
        row(f"{name}: WebRTC's first frame", spread(joins[name]))
    now = waits[NEW]
    verdict("WebRTC, median", median(now["webrtc"]), " s", at_most=0.35)
    verdict("HLS, median", median(now["hls"]), " s", at_most=1.25)
    verdict("the slate to a WebRTC screen, the slowest", max(slates[NEW]), " s", at_most=0.4)
