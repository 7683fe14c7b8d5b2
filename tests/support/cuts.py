"""An operator who keeps cutting, at random moments."""

import contextlib
import threading
from random import Random


@contextlib.contextmanager
def cutting(channel, seconds=(0.1, 1.2), seed=1):
    """Skips clips, and puts the slate on and off. Yields the list of what it has done."""
    random, stop, done = Random(seed), threading.Event(), []

    def cut():
        held = False
        while not stop.wait(random.uniform(*seconds)):
            if held or random.random() < 0.6:
                channel.admin("POST", "/api/slate", {"on": (held := not held)})
                done.append("slate" if held else "back")
            elif channel.post("/api/skip", operator=True)[0] == 200:
                done.append("skip")
        channel.admin("POST", "/api/slate", {"on": False})

    (thread := threading.Thread(target=cut)).start()
    try:
        yield done
    finally:
        stop.set()
        thread.join()
