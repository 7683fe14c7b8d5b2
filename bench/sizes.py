"""One H200 that chooses among four sizes: simulated days, and then ten real minutes with a browser.

Both replay the times of the `4step-1xh200` profile, with 10% jitter and 5% failures. The real run's pictures are the
rehearsal's, and everything after generating is real. It sends a prompt a minute, so that it has a median to give.
"""

import multiprocessing
import time
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from itertools import permutations
from random import Random
from statistics import fmean, median

from bench.common import row, scratch, verdict
from streamd.h3.timings import TIMINGS
from streamd.media.size import parse_size
from streamd.plan import sources
from streamd.plan.prediction import DAY, Prediction, Scenario, predict
from streamd.settings.model import Settings
from tests.support.browser import Viewer, chromium
from tests.support.channel import AS_SHIPPED, Channel, generator

PROFILE, JITTER, FAILURE_RATE = "4step-1xh200", 0.1, 0.05
SIZES = ["1344x768", "864x480", "672x384", "576x320"]
TARGET = Settings().policy.target_seconds
SEEDS = range(6)
REAL_MINUTES = 10


def planned(
    sizes: list[str], share: float | None, seed: int, prompts_per_hour: float = 6, target: float | None = TARGET
) -> Prediction:
    times = sources.from_profile(PROFILE, JITTER)
    times = replace(times, servers=[replace(times.servers[0], sizes=[*map(parse_size, sizes)])])
    policy = replace(Settings().policy, expected_fresh_share=share)
    return predict(Scenario(times, policy, 1, DAY, prompts_per_hour, FAILURE_RATE, seed), 1, target)


def best_area(share: float) -> float:
    """The most that any mix which keeps up could average. The best has at most two sizes, and never rests the GPU."""
    timing = TIMINGS[PROFILE]
    allowed = timing.clip_seconds * (1 - FAILURE_RATE) / share
    points = [(timing.seconds_at(size), size.area) for size in map(parse_size, SIZES)]
    return max(
        area + (larger - area) * (allowed - quick) / (slow - quick)
        for (quick, area), (slow, larger) in permutations(points, 2)
        if quick <= allowed < slow
    )


def mean_area(mix: Mapping[str, float]) -> float:
    return sum(parse_size(size).area * part for size, part in mix.items()) / sum(mix.values())


def in_words(mix: Mapping[str, float]) -> str:
    return ", ".join(f"{size} {mix[size] / sum(mix.values()):.0%}" for size in SIZES if size in mix)


def summary(day: Prediction) -> str:
    waits = f"{day.input_to_air_median_seconds} s and {day.input_to_air_p95_seconds} s to air"
    return f"{day.fresh_share:.2%} fresh, {day.underruns_per_day:g} underruns, {waits}; {in_words(day.sizes or {})}"


def simulate() -> None:
    cases = [(SIZES, None, seed) for seed in SEEDS] + [
        (SIZES, 0.5, 0),
        ([], None, 0),
        (SIZES, None, 0, 60),
        (SIZES, None, 0, 6, None),
    ]
    with multiprocessing.Pool() as pool:
        *days, half, fixed, busy, automatic = pool.starmap(planned, cases, 1)
    row("simulated, 1344x768 alone", summary(fixed))
    for seed, day in zip(SEEDS, days, strict=True):
        row(f"simulated, seed {seed}", summary(day))
    verdict("least fresh share", 100 * min(day.fresh_share for day in days), "%", at_least=99)
    verdict("underruns a day", fmean(day.underruns_per_day for day in days), "", at_most=1)
    verdict(
        "least mean area, of the best", 100 * min(mean_area(day.sizes) for day in days) / best_area(1), "%", at_least=90
    )
    verdict("longest median wait", max(day.input_to_air_median_seconds for day in days), " s", at_most=10)
    row("simulated, a declared share of 0.5", summary(half))
    verdict("its mean area, of the best", 100 * mean_area(half.sizes) / best_area(0.5), "%", at_least=90)
    row("simulated, a prompt a minute", summary(busy))
    row("simulated, the automatic target", summary(automatic))


def watch() -> None:
    table = generator("rehearsal", profile=PROFILE, sizes=SIZES, jitter=JITTER, failure_rate=FAILURE_RATE)
    with scratch() as directory, Channel(directory, AS_SHIPPED + table) as channel, chromium() as browser:
        before, waits, random = channel.wait(lambda status: status["lead_seconds"] > 20, 600), [], Random(0)
        with Viewer(browser, channel.url) as viewer:
            viewer.watch(24)
            began, date = time.monotonic(), time.time()
            for minute in range(REAL_MINUTES):
                time.sleep(max(0, began + 60 * minute + random.uniform(5, 35) - time.monotonic()))
                asked, prompt = time.time(), channel.ask(f"Prompt number {minute}", operator=True)
                channel.wait_for_prompt(prompt, "aired")
                waits.append(next(item["time"] for item in channel.as_run() if item["prompt"] == prompt) - asked)
            time.sleep(max(0, began + 60 * REAL_MINUTES - time.monotonic()))
            after, metrics, witness = channel.status(), channel.metrics(), viewer.witness
        aired = [item for item in channel.as_run() if item["time"] >= date and item["kind"] == "fresh"]
    mix = Counter({item["clip"]: item["generated_size"] for item in aired}.values())
    seconds = {kind: total - before["aired_seconds"][kind] for kind, total in after["aired_seconds"].items()}
    on_screen = metrics["input_to_screen_seconds_sum:webrtc"] / metrics["input_to_screen_seconds_count:webrtc"]
    row(
        "real time: until the lead first passed 20 s",
        f"{before['uptime_seconds']:.0f} s, {before['underruns']} underruns",
    )
    verdict("fresh share", 100 * seconds["fresh"] / sum(seconds.values()), "%", at_least=99)
    verdict("underruns", after["underruns"] - before["underruns"], "", at_most=0)
    row("clips, and their mean area of the best", f"{in_words(mix)}; {mean_area(mix) / best_area(1):.0%}")
    verdict(f"median wait for air (at most {max(waits):.1f} s)", median(waits), " s", at_most=10)
    row("mean input-to-screen over WebRTC", f"{on_screen:.1f} s")
    row("late GOPs, and the browser's stalls", f"{after['late_gops']}, {len(witness['stalls'])}")


def main() -> None:
    simulate()
    watch()
