"""The stand-ins by kind: their settings, and each as a process that can be killed."""

import argparse
import contextlib
import json
import os
import re
import subprocess
import sys

import psutil
from aiohttp import web

from tests.support import fal
from tests.support.channel import HEIGHT, WIDTH
from tests.support.client import fetch
from tests.support.comfyui import ComfyServer, write_workflow
from tests.support.paths import ROOT
from tests.support.ports import free_port
from tests.support.sglang import SglangServer
from tests.support.waiting import wait_for

SERVERS = {"comfyui": ComfyServer, "sglang": SglangServer, "fal": fal.FalServer}


def keys_for(kind, url, directory):
    """A generator's settings, for small clips."""
    if kind == "fal":
        (directory / "fal-key").write_text(fal.KEY)
        return {"kind": kind, "url": url, "price_per_second": 0.04, "api_key_file": str(directory / "fal-key")}
    workflow = {"workflow": write_workflow(directory)} if kind == "comfyui" else {}
    return {"kind": kind, "url": url, "width": WIDTH, "height": HEIGHT, "frames": 107, **workflow}


class ServerProcess:
    """With `real`, it is SGLang's own HTTP layer over a fake engine."""

    def __init__(self, kind, directory, *, real=False, api_key=None, seconds=0.1, model=None):
        self.kind, self.url = kind, f"http://127.0.0.1:{(port := free_port())}"
        self.headers = {"Authorization": f"Bearer {api_key}"} if api_key else {}
        program = [sys.executable, "-m", "tests.support.servers", kind]
        if real:
            program = [os.environ["STREAMD_SGLANG_PYTHON"], "-m", "tests.support.sglang_routes_server"]
        self._command = [*program, "--port", str(port), *(["--api-key", api_key] if api_key else [])]
        self._environment = {"FAKE_H3_SECONDS": str(seconds), "TMPDIR": str(directory)}
        self._environment |= {"FAKE_H3_MODEL": model} if model else {}
        self._log = directory / f"server-{port}.log"

    def start(self):
        with self._log.open("w") as log:
            environment = {**os.environ, **self._environment}
            self.process = psutil.Popen(self._command, cwd=ROOT, env=environment, stdout=log, stderr=subprocess.STDOUT)
        wait_for(lambda: self._is_up() or self.process.poll() is not None, 170, self._log.read_text)
        assert self.process.poll() is None, self._log.read_text()
        return self

    def kill(self):
        with contextlib.suppress(psutil.NoSuchProcess):
            self.process.kill()
        self.process.wait()

    def __enter__(self):
        return self.start()

    def __exit__(self, *exception):
        self.kill()

    def jobs(self):
        if self.kind == "sglang":
            return json.loads(fetch(f"{self.url}/v1/videos", self.headers)[2])["data"]
        return json.loads(fetch(f"{self.url}/stand-in/jobs")[2])

    def engine(self, event):
        """The ids of the jobs that the engine has reported `start`, `done` or `cancelled` for."""
        return re.findall(rf"FAKE_ENGINE {event} (\S+)", self._log.read_text())

    def _is_up(self):
        with contextlib.suppress(OSError):
            return fetch(self.url + ("/health" if self.kind == "sglang" else "/stand-in/jobs"))[0] == 200


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("kind", choices=SERVERS)
    parser.add_argument("--port", type=int, required=True)
    parser.add_argument("--api-key")
    arguments = parser.parse_args()
    options = {"api_key": arguments.api_key, "model": os.environ.get("FAKE_H3_MODEL")}
    seconds = float(os.environ.get("FAKE_H3_SECONDS", 1))
    server = SERVERS[arguments.kind](seconds, **{key: value for key, value in options.items() if value})
    web.run_app(server.app(), host="127.0.0.1", port=arguments.port, print=None)


if __name__ == "__main__":
    main()
