"""From kill -9 to fresh footage in the playlist, beside loading the libraries alone; SIGTERM; and the slate button."""

import contextlib
import signal
import subprocess
import sys
import time
from random import Random
from statistics import median

from bench.common import race, row, scratch, verdict
from tests.support.channel import Channel
from tests.support.client import fetch
from tests.support.hls import playlist_of

ROUNDS = 9
LIBRARIES = [sys.executable, "-c", "import aiohttp.web, aiomqtt, av, numpy, PIL.Image, pydantic, uvloop"]


def until_published(channel: Channel, kind: str, since: float) -> None:
    """Until the playlist holds the first part of an item of that kind which airs after the date `since`."""
    while True:
        with contextlib.suppress(OSError):
            items = [item for item in channel.public()["programme"] if item["kind"] == kind and item["date"] > since]
            if items and fetch(f"{channel.url}/readyz")[0] == 200:
                last = [segment for segment in playlist_of(channel).segments if segment.uri][-1]
                if last.program_date_time.timestamp() + last.duration > items[0]["date"] - 0.01:
                    return
        time.sleep(0.02)


def timed(times: list[float], channel: Channel, kind: str, action) -> None:
    started = time.time()
    action()
    until_published(channel, kind, started)
    times.append(time.time() - started)


def main() -> None:
    restarts, slates, stops, random = [], [], [], Random(1)
    with scratch() as directory, Channel(directory) as channel:
        for _ in range(ROUNDS):
            channel.wait(lambda status: status["lead_seconds"] > 10)
            time.sleep(random.random())
            timed(slates, channel, "slate", lambda: channel.admin("POST", "/api/slate", {"on": True}))
            channel.admin("POST", "/api/slate", {"on": False})
            channel.wait_for_kind("fresh")
            timed(restarts, channel, "fresh", lambda: (channel.stop(signal.SIGKILL), channel.launch()))
        for _ in range(3):
            channel.wait(lambda status: status["in_flight_seconds"])
            started = time.monotonic()
            channel.stop()
            stops.append(time.monotonic() - started)
            channel.start()
    floor = race({"floor": lambda: subprocess.run(LIBRARIES, check=True)}, 5)["floor"]
    row("floor: Python loading the libraries", f"{floor:.2f} s")
    row(
        "kill -9 to fresh footage in the playlist, median",
        f"{median(restarts):.2f} s ({median(restarts) / floor:.1f}x)",
    )
    verdict("  the slowest", max(restarts), " s", at_most=3)
    verdict("SIGTERM to exit with a job running, the slowest", max(stops), " s", at_most=5)
    row("slate request to the slate in the playlist, median", f"{median(slates):.2f} s")
    verdict("  the slowest", max(slates), " s", at_most=1.5)
