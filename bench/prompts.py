"""One prompt's way to the screen, as the daemon's metrics tell it."""

import time

from tests.support.channel import Channel
from tests.support.waiting import wait_for

TRANSPORTS = ("webrtc", "hls")


def metrics_gained(channel: Channel, number: int, quiet_seconds: float = 0) -> dict[str, float]:
    """A page must watch on each transport. Nothing is asked for `quiet_seconds`, to leave the CPU to what is timed."""
    before = channel.metrics()
    prompt = channel.ask(f"Prompt number {number}", operator=True)
    time.sleep(quiet_seconds)
    counts = [f"input_to_screen_seconds_count:{transport}" for transport in TRANSPORTS]
    after = wait_for(
        lambda: (now := channel.metrics()) and all(now.get(c, 0) > before.get(c, 0) for c in counts) and now
    )
    channel.wait_for_prompt(prompt, "aired")
    return {name: value - before.get(name, 0) for name, value in after.items()}
