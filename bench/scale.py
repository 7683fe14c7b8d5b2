"""A very large channel, of rehearsal footage: its start beside an empty one's, and a viewer's waits under load.

It has 50,000 reruns, 17,000 fresh clips, a full as-run log, 500 prompts that pages poll, 8 generators and 4 MB lists.
"""

import asyncio
import contextlib
import multiprocessing
import signal
import sqlite3
import string
import time
from itertools import pairwise
from pathlib import Path
from random import Random
from statistics import median
from urllib.parse import urljoin

import aiohttp
import uvloop

from bench.common import megabytes, row, scratch, verdict
from streamd.store.history import ROWS_KEPT
from streamd.system.files import MAX_BYTES
from tests.support.audience import next_requests
from tests.support.channel import Channel, generator
from tests.support.client import fetch
from tests.support.hls import media_playlist_url
from tests.support.library import multiply_clips

RERUNS, FRESH, PROMPTS, GENERATORS = 50_000, 17_000, 500, 8
STARTS = 5
QUIET_SECONDS = 10
SETTINGS = f"""
[buffer]
rerun_megabytes = 1e6
[prompts]
queue_limit = {PROMPTS}
cooldown_seconds = 0
ambient_file = "ambient.txt"
block_file = "blocked.txt"
"""


def write_list(path: Path, words_a_line: int, random: Random) -> None:
    lines, size = [], 0
    while size < MAX_BYTES - 200:
        words = ("".join(random.choices(string.ascii_lowercase, k=random.randint(6, 10))) for _ in range(words_a_line))
        lines.append(" ".join(words) + "\n")
        size += len(lines[-1])
    path.write_text("".join(lines))


def fill_the_history(state_dir: Path) -> None:
    numbers = "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ?)"
    with contextlib.closing(sqlite3.connect(state_dir / "streamd.db")) as database, database:
        for table, columns, values in (
            ("as_run", "time, seconds, kind, clip, title", "5, 'rerun', printf('%016x', i), printf('%.80c', 'x')"),
            ("samples", "time, lead, target, underruns", "30, 30, 0"),
        ):
            rows = ROWS_KEPT[table]
            database.execute(f"DELETE FROM {table}")
            insert = f"{numbers} INSERT INTO {table} ({columns}) SELECT ? + 5 * i, {values} FROM n"
            database.execute(insert, [rows, time.time() - 5 * rows])


def large_channel(directory: Path) -> tuple[Channel, list[str], int]:
    """Stopped. With its prompts' ids, and the size of a clip."""
    with Channel(directory, generator("rehearsal", frames=107, job_seconds=1)) as channel:
        channel.wait_for_kind("fresh")
    size = multiply_clips(channel.state_dir, reruns=RERUNS, fresh=FRESH)
    fill_the_history(channel.state_dir)
    write_list(directory / "ambient.txt", 12, Random(1))
    write_list(directory / "blocked.txt", 1, Random(2))
    pool = (generator("rehearsal", name=f"gpu-{n}", frames=107, job_seconds=18) for n in range(GENERATORS))
    channel.config.write_text(SETTINGS + "".join(pool))
    with channel:
        return channel, [channel.ask(f"Wish number {number}") for number in range(PROMPTS)], size


def seconds_to_start(channel: Channel) -> float:
    started = time.monotonic()
    with channel:
        assert fetch(f"{channel.url}/readyz")[0] == 200
        return time.monotonic() - started


async def poll_as_pages_do(url: str, prompts: list[str]) -> None:
    async def page(prompt: str) -> None:
        async with aiohttp.ClientSession(url, raise_for_status=True) as session:
            query = ""
            while True:
                async with session.get(f"/api/channel{query}") as response:
                    query = f"?after={(await response.json())['sequence']}"
                async with session.get(f"/api/prompts/{prompt}") as response:
                    await response.read()

    await asyncio.gather(*map(page, prompts))


async def watch(playlist_url: str, arrivals: list[float]) -> None:
    """Asks for each part as soon as it has the one before."""
    async with aiohttp.ClientSession(raise_for_status=True) as session:
        query = ""
        while True:
            async with session.get(playlist_url + query) as response:
                hint, query = next_requests(await response.text())
            async with session.get(urljoin(playlist_url, hint)) as response:
                await response.read()
            arrivals.append(time.monotonic())


def operate(channel: Channel, clip_bytes: int) -> dict[str, tuple[float, float]]:
    """With the console open. Returns when each phase began and ended."""

    def phase(action, is_done) -> tuple[float, float]:
        began = time.monotonic()
        action()
        while not is_done(channel.status()) or time.monotonic() < began + QUIET_SECONDS:
            channel.admin("GET", "/api/as-run")
            channel.admin("GET", "/api/history")
            time.sleep(1)
        return began, time.monotonic()

    def reloaded(_) -> bool:
        return any(action["action"] == "reload" for action in channel.admin("GET", "/api/actions")["actions"])

    def evicted(_) -> bool:
        return sum(1 for _ in (channel.state_dir / "clips").iterdir()) < RERUNS / 10 + FRESH + 100

    cut = {"buffer": {"rerun_megabytes": RERUNS / 10 * clip_bytes / 1e6}}
    return {
        "with the pages polling": phase(lambda: None, bool),
        "through a cut of the rerun budget to a tenth": phase(
            lambda: (channel.admin("PATCH", "/api/settings", cut), channel.admin("POST", "/api/trim")), evicted
        ),
        "through a SIGHUP": phase(lambda: channel.process.send_signal(signal.SIGHUP), reloaded),
    }


async def under_load(channel: Channel, clip_bytes: int) -> None:
    late_before = channel.status()["late_gops"]
    viewer = asyncio.create_task(watch(media_playlist_url(channel), arrivals := list[float]()))
    phases = await asyncio.to_thread(operate, channel, clip_bytes)
    assert not viewer.done(), viewer.exception()
    viewer.cancel()
    waits = list(pairwise([*arrivals, time.monotonic()]))
    row("a part is published every", "0.25 s")
    for name, (began, ended) in phases.items():
        longest = max(later - earlier for earlier, later in waits if later > began and earlier < ended)
        verdict(f"longest wait {name}", longest, " s", at_most=0.5)
    verdict("GOPs that missed their air time meanwhile", channel.status()["late_gops"] - late_before, "", at_most=0)


def main() -> None:
    with scratch() as directory:
        large, prompts, clip_bytes = large_channel(directory / "large")
        rounds = [(seconds_to_start(Channel(directory / f"empty-{n}")), seconds_to_start(large)) for n in range(STARTS)]
        empty_start, large_start = map(median, zip(*rounds, strict=True))
        row("start of an empty channel, and of the large one", f"{empty_start:.2f} s and {large_start:.2f} s")
        verdict("large against empty", large_start / empty_start, "x", at_most=2.5)
        with large:
            pages = multiprocessing.Process(
                target=lambda: uvloop.run(poll_as_pages_do(large.url, prompts)), daemon=True
            )
            pages.start()
            large.wait(lambda status: any(generator["clips"] for generator in status["generators"]), 120)
            uvloop.run(under_load(large, clip_bytes))
            assert pages.is_alive(), "a page's request failed"
            row("the event loop's longest lag in the last minute", f"{large.metrics()['event_loop_lag_seconds']:.3f} s")
            row(
                "prompts still queued, and resident memory",
                f"{large.status()['prompts']['queued']}, {megabytes(large.process):.0f} MB",
            )
            row("GOPs that missed their air time since the start", str(large.status()["late_gops"]))
            pages.kill()
