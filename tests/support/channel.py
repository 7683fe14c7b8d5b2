"""A real `streamd run` in a process of its own, driven as an operator would."""

import contextlib
import json
import os
import re
import signal
import subprocess
import sys

import psutil

from tests.support.client import ChannelClient
from tests.support.seeds import next_seed
from tests.support.waiting import wait_for

WIDTH, HEIGHT = 224, 128
PICTURE = f"[channel]\nwidth = {WIDTH}\nheight = {HEIGHT}\n"
SMALL = f"[webrtc]\nenabled = false\n{PICTURE}"
"""The cheapest channel: a small picture and no WebRTC process."""
AS_SHIPPED = "# With the defaults.\n"
BEHIND_A_PROXY = '[http]\ntrusted_proxies = ["127.0.0.1"]\n'


def generator(kind, **keys):
    """A [[generators]] table. The tests' functions draw flat colours and noise, which are duds unless they say."""
    keys = {"check_output": False, **keys} if kind == "python" else keys
    lines = (f"{key} = {json.dumps(value, default=str)}" for key, value in {"kind": kind, **keys}.items())
    return "[[generators]]\n" + "\n".join(lines) + "\n"


def open_and_unpaced(settings):
    """Most tests are about neither strangers nor pacing. One that is says so, or has AS_SHIPPED in its settings."""
    for table, key, value in (("prompts", "approval", "false"), ("buffer", "expected_fresh_share", 1)):
        section = re.search(rf"^ *\[{table}\]\n((?! *\[).*\n?)*", settings, re.MULTILINE)
        if AS_SHIPPED not in settings and not (section and key in section[0]):
            line = f"[{table}]\n{key} = {value}\n"
            settings = settings.replace(f"[{table}]\n", line) if section else f"{settings}\n{line}"
    return settings


def rehearsal(**keys):
    return generator("rehearsal", **{"width": WIDTH, "height": HEIGHT, "frames": 107, "job_seconds": 0.2, **keys})


STUCK = rehearsal(hang_rate=1)
"""A generator that never delivers."""


def short_clips(directory, seconds, frames=24, **keys):
    """A [[generators]] table for a function that takes `seconds` over each tiny clip, and notes its calls."""
    (directory / "short.py").write_text(_SHORT_CLIPS)
    return generator("python", function="short:make", frames=frames, **keys) + f"options = {{ seconds = {seconds} }}\n"


_SHORT_CLIPS = """
import time
import numpy as np

def make(request):
    with open("calls", "a") as calls:
        print(request.seed, file=calls)
    time.sleep(request.options["seconds"])
    return np.full((request.frames, 128, 224, 3), 99, np.uint8)
"""


def fresh_seconds(status):
    return status["aired_seconds"]["fresh"]


def is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


class Channel(ChannelClient):
    wait_for = staticmethod(wait_for)

    def __init__(self, directory, settings="", *flags, environment=None, program=(sys.executable, "-m", "streamd")):
        directory.mkdir(exist_ok=True)
        self.state_dir = directory / "state"
        self.config = directory / "streamd.toml"
        self.config.write_text(open_and_unpaced(settings))
        self._log = directory / "log"
        self._flags = flags
        self._program = program
        self._environment = environment or {}
        self._ports = 0, 0
        self.process = None

    def launch(self):
        """A restart keeps the ports, as open pages need it to."""
        flags = ["--config", self.config, "--state-dir", self.state_dir]
        flags += ["--port", self._ports[0], "--admin-port", self._ports[1]]
        with self._log.open("w") as log:
            self.process = psutil.Popen(
                [*self._program, "run", *map(str, [*flags, *self._flags])],
                stdout=log,
                stderr=subprocess.STDOUT,
                cwd=self.config.parent,
                env={**os.environ, "STREAMD_TEST_SEED": str(next_seed()), **self._environment},
            )
        return self

    def start(self):
        self.launch()
        wait_for(lambda: "Metrics" in self.log or self.process.poll() is not None, describe=lambda: self.log)
        assert self.process.poll() is None, self.log
        self.url = re.search(r"Watch +(\S+)/", self.log)[1]
        self.admin_url = re.search(r"Metrics +(\S+)/metrics", self.log)[1]
        self._ports = [int(url.rsplit(":", 1)[1]) for url in (self.url, self.admin_url)]
        return self

    def stop(self, how=signal.SIGTERM):
        if self.process.poll() is None:
            self.process.send_signal(signal.SIGCONT)
            self.process.send_signal(how)
        try:
            return self.process.wait(20)
        finally:
            with contextlib.suppress(psutil.NoSuchProcess):
                self.process.kill()

    def __enter__(self):
        return self.start()

    def __exit__(self, *exception):
        self.stop()

    @property
    def port(self):
        return self._ports[0]

    @property
    def log(self):
        return self._log.read_text()

    @property
    def token(self):
        return self._environment.get("STREAMD_ADMIN_TOKEN") or (self.state_dir / "admin-token").read_text().strip()

    def children(self, module=""):
        found = []
        for child in self.process.children():
            with contextlib.suppress(psutil.Error):
                if module in " ".join(child.cmdline()):
                    found.append(child)
        return found
