"""The whole daemon in the test's own process, on a simulated clock, with canned GOPs."""

import asyncio
import contextlib
import logging
import shutil
import signal
import sqlite3
import threading
from functools import partial
from random import Random

from streamd.cli.options import settings_from
from streamd.daemon.resources import acquire_resources
from streamd.daemon.run import run_daemon
from streamd.settings.inputs import read_inputs
from tests.support.canned import canned_preparer
from tests.support.channel import SMALL, open_and_unpaced
from tests.support.client import ChannelClient
from tests.support.seeds import next_seed


class _Log(logging.Handler):
    def __init__(self):
        super().__init__()
        self.records = []

    def emit(self, record):
        self.records.append(record)


class InProcessChannel(ChannelClient):
    """Time stands still between calls to `run` and `wait`, so what a test reads does not depend on the machine."""

    def __init__(self, directory, virtual_time):
        self.state_dir, self.config = directory / "state", directory / "streamd.toml"
        self.time = virtual_time
        self.expects_tracebacks = False
        self._handler = _Log()
        self._running = None

    def start(self, settings=None):
        """With `settings`, they are added to those of a small channel. Without, the last ones hold."""
        if settings is not None:
            self.config.write_text(open_and_unpaced(SMALL + settings))
        read_settings = partial(settings_from, self.config, port=0, admin_port=0, state_dir=self.state_dir)
        file, on_air, clock = read_settings(), threading.Event(), self.time.clock
        self._running = stack = contextlib.ExitStack()
        self._listen_to_the_log(stack)
        resources = stack.enter_context(acquire_resources(file, clock))
        self.url, self.admin_url = resources.viewer_url.rstrip("/"), resources.admin_url.rstrip("/")
        inputs, random = read_inputs(file, quickly=True), Random(next_seed())
        daemon = run_daemon(file, inputs, resources, read_settings, on_air.set, clock, random, canned_preparer)
        self._task = self.time.run(_as_task(daemon))
        stack.callback(self._cancel)
        self.wait_for(on_air.is_set)
        return self

    def stop(self):
        if running := self._running:
            self._running = None
            running.close()
            assert self.expects_tracebacks or not any(record.exc_info for record in self._handler.records), self.log
        return self

    def kill(self):
        """As after kill -9: the next start finds what was on disk at this moment, with no clean-up."""
        self.time.advance(0)
        self.admin("GET", "/api/actions")  # It waits for the writes that are under way.
        copy = shutil.copytree(
            self.state_dir, self.state_dir.with_name("at-the-kill"), ignore=shutil.ignore_patterns("*.db*")
        )
        with (
            contextlib.closing(sqlite3.connect(self.state_dir / "streamd.db")) as database,
            contextlib.closing(sqlite3.connect(copy / "streamd.db")) as backup,
        ):
            database.backup(backup)
        self.stop()
        shutil.rmtree(self.state_dir)
        copy.rename(self.state_dir)
        return self

    def reload(self, settings):
        self.config.write_text(open_and_unpaced(SMALL + settings))
        self.time.loop.call_soon_threadsafe(self.time.loop.signal_handlers[signal.SIGHUP])
        return self.run(0)

    def run(self, seconds):
        self.time.advance(seconds)
        self._check_alive()
        return self

    def wait_for(self, condition, seconds=120, describe=None):
        step = 0.25 if seconds <= 120 else 2  # Asking costs more than the simulated time between two askings.
        return self.time.wait_for(
            lambda: self._check_alive() or condition(), seconds, describe or (lambda: self.log), step
        )

    @property
    def token(self):
        return (self.state_dir / "admin-token").read_text().strip()

    @property
    def log(self):
        """Of the present run."""
        return "\n".join(map(self._handler.format, self._handler.records))

    def _listen_to_the_log(self, stack):
        self._handler.records.clear()
        logging.getLogger().addHandler(self._handler)
        stack.callback(logging.getLogger().removeHandler, self._handler)
        stack.callback(logging.getLogger("streamd").setLevel, logging.NOTSET)
        logging.getLogger("streamd").setLevel(logging.INFO)

    def _check_alive(self):
        if self._task.done():
            self._task.result()

    def _cancel(self):
        self.time.loop.call_soon_threadsafe(self._task.cancel)
        self.time.wait_for(self._task.done)
        if not self._task.cancelled():
            self._task.result()


async def _as_task(coroutine):
    return asyncio.create_task(coroutine)
