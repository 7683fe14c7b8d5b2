"""The watchdog."""

import asyncio
import itertools
import os

from streamd.system.systemd import Notifier
from tests.support.systemd import notify_socket
from tests.support.waiting import until


async def test_the_watchdog_is_fed_only_while_the_timeline_advances(monkeypatch):
    name, frames, running = f"streamd-{os.getpid()}", itertools.count(1), True
    monkeypatch.setenv("NOTIFY_SOCKET", f"@{name}")
    monkeypatch.setenv("WATCHDOG_USEC", "200000")
    with notify_socket(f"\0{name}") as received:
        task = asyncio.create_task(Notifier().keep_informed(lambda: next(frames) if running else 0, lambda: "a\nb"))
        await until(lambda: received().count("WATCHDOG=1") >= 3)
        running, fed, heard = False, received().count("WATCHDOG=1"), len(received())
        await until(lambda: len(received()) > heard + 5)
        task.cancel()
        assert (received().count("WATCHDOG=1"), received()[-1]) == (fed, "STATUS=a b")
    assert "NOTIFY_SOCKET" not in os.environ
