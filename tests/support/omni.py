"""A vLLM-Omni server for a test: the stand-in, or the real routes over a fake engine."""

import contextlib
import json
import os
import re
import subprocess
import sys

import psutil
import pytest

from tests.support.channel import HEIGHT, WIDTH, generator
from tests.support.client import fetch
from tests.support.paths import ROOT
from tests.support.ports import free_port
from tests.support.waiting import wait_for

BACKENDS = [pytest.param(False, id="stand-in"), pytest.param(True, id="real", marks=pytest.mark.omni)]


class OmniServer:
    def __init__(self, directory, *, real=False, api_key=None, **switches):
        self.real = real
        self.api_key = api_key
        self.headers = {"Authorization": f"Bearer {api_key}"} if api_key else {}
        self.url = f"http://127.0.0.1:{free_port()}"
        self._log = directory / f"server-{self.url.rsplit(':', 1)[1]}.log"
        self._environment = {
            f"FAKE_H3_{name.upper()}": str(value) for name, value in {"seconds": 0.1, **switches}.items()
        }
        self._environment["TMPDIR"] = str(directory)

    def start(self):
        command = [sys.executable, "-m", "tests.support.standin"]
        if self.real:
            command = [os.environ["STREAMD_OMNI_PYTHON"], "-m", "tests.support.real_routes_server"]
        command += ["--port", self.url.rsplit(":", 1)[1], *(["--api-key", self.api_key] if self.api_key else [])]
        with self._log.open("w") as log:
            environment = {**os.environ, **self._environment}
            self.process = psutil.Popen(command, cwd=ROOT, env=environment, stdout=log, stderr=subprocess.STDOUT)
        wait_for(lambda: self.health() == 200 or self.process.poll() is not None, 170, self._log.read_text)
        assert self.process.poll() is None, self._log.read_text()
        return self

    def kill(self):
        with contextlib.suppress(psutil.NoSuchProcess):
            self.process.kill()
        self.process.wait()

    def restart(self):
        self.kill()
        self.start()

    def __enter__(self):
        return self.start()

    def __exit__(self, *exception):
        self.kill()

    def health(self):
        try:
            return fetch(f"{self.url}/health")[0]
        except OSError:
            return None

    def jobs(self):
        return json.loads(fetch(f"{self.url}/v1/videos", self.headers)[2])["data"]

    def engine(self, event):
        """The ids of the jobs that the engine has reported `start`, `done` or `cancelled` for, or their `quality`."""
        return re.findall(rf"FAKE_ENGINE {event} (\S+)", self._log.read_text())

    def table(self, **keys):
        return generator("vllm-omni", **{"url": self.url, "width": WIDTH, "height": HEIGHT, "frames": 107, **keys})
