"""From the command to on air, beside release 1: with a new state directory, and with one that has clips."""

import shutil
import time
from statistics import median

from bench.common import row, scratch, verdict
from bench.releases import release
from tests.support.channel import Channel

ROUNDS = 9
OLD, NEW = "release 1", "this checkout"


def seconds_to_air(channel: Channel) -> float:
    """Until it prints its addresses, which it does once viewers can play."""
    started = time.monotonic()
    channel.launch()
    while "is on air" not in channel.log:
        assert channel.process.poll() is None, channel.log
        time.sleep(0.005)
    return time.monotonic() - started


def main() -> None:
    with release(1) as old, scratch() as directory:
        # Neither may be timed while it compiles its modules.
        shared = {"PYTHONDONTWRITEBYTECODE": ""}
        channels = {
            OLD: Channel(directory / "old", environment=shared | {"PYTHONPATH": str(old)}),
            NEW: Channel(directory / "new", environment=shared),
        }
        for channel in channels.values():
            with channel:
                channel.wait(lambda status: status["lead_seconds"] > 5)
        for case in ("a restart", "a first start"):
            times = {name: [] for name in channels}
            for name, channel in ROUNDS * list(channels.items()):
                if case == "a first start":
                    shutil.rmtree(channel.state_dir)
                times[name].append(seconds_to_air(channel))
                channel.stop()
            for name, seconds in times.items():
                row(f"{case}: {name}", f"median {median(seconds):.2f} s, {min(seconds):.2f} to {max(seconds):.2f} s")
            verdict(f"{case}, against release 1", median(times[NEW]) / median(times[OLD]), "x", at_most=1.2)
