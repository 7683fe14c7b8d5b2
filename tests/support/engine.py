"""What the stand-ins for ComfyUI, SGLang and fal share: a GPU that sleeps, and a proxy that can misbehave.

Words in a prompt, in round brackets: (sleep=N) takes N seconds, (hang) never ends, and (fail) fails.
`python -m tests.support.servers` runs any of them as a process.
"""

import asyncio
import base64
import re
from collections import defaultdict
from dataclasses import dataclass, field

from aiohttp import web

from tests.support.standin import note, render

STEPS = 8


@dataclass(eq=False)
class EngineJob:
    id: str
    prompt: str
    body: dict
    state: str = "queued"
    """Then running, and done, failed or cancelled."""
    step: int = 0
    clip: bytes = b""
    task: asyncio.Task = field(default=None, repr=False)

    @property
    def is_open(self):
        return self.state in ("queued", "running")

    def says(self, word):
        return f"({word})" in self.prompt


class EngineServer:
    def __init__(self, seconds=0.1, api_key=None, gpus=1):
        self.seconds, self.api_key = seconds, api_key
        self.jobs = {}
        """Those that it still holds."""
        self.taken = []
        self.requests = []
        self.spans = []
        """When each job had a GPU, by the event loop's clock."""
        self.reachable = True
        self._gpus = asyncio.Semaphore(gpus)
        self._faults = defaultdict(list)

    def app(self):
        app = web.Application(middlewares=[self._proxy], client_max_size=30 * 2**20)
        app.add_routes([*self.routes(), web.get("/stand-in/jobs", self._listing)])
        return app

    def turn_away(self, route, status, times=1, *, handled=False, body=None, headers=None):
        """`route` is a handler's name. A `status` of None drops the connection. If `handled`, the server has acted."""
        self._faults[route] = [(status, handled, body, headers)] * times

    def restart(self):
        for job in self.jobs.values():
            job.task.cancel()
        self.jobs.clear()

    def start(self, job, shape, image=None):
        self.jobs[job.id] = job
        self.taken.append(job)
        job.task = asyncio.create_task(self._run(job, shape, image))
        return job

    def stop(self, job):
        if job.is_open:
            job.task.cancel()
            job.state = "cancelled"
            note("cancelled", job.id)

    def left_behind(self):
        return list(self.jobs)

    def seconds_for(self, job):
        wait = re.search(r"\(sleep=([\d.]+)", job.prompt)
        return float(wait[1] if wait else self.seconds)

    def unauthorized(self, request):
        if self.api_key and request.headers.get("Authorization") != f"Bearer {self.api_key}":
            return web.json_response({"error": "Unauthorized"}, status=401)
        return None

    async def stepped(self, job):
        pass

    async def ended(self, job):
        pass

    async def _run(self, job, shape, image):
        now = asyncio.get_running_loop().time
        async with self._gpus:
            job.state, started = "running", now()
            note("start", job.id)
            try:
                for step in range(1, STEPS + 1):
                    await asyncio.sleep(started + self.seconds_for(job) * step / STEPS - now())
                    job.step = step
                    await self.stepped(job)
                    if job.says("hang"):
                        await asyncio.Event().wait()
            finally:
                self.spans.append((started, now()))
            job.clip = render(*shape, image)
            job.state = "failed" if any(map(job.says, ("fail", "oom", "vile", "invalid"))) else "done"
            note("done", job.id)
        await self.ended(job)

    async def _listing(self, request):
        return web.json_response(self.left_behind())

    @web.middleware
    async def _proxy(self, request, handler):
        route = getattr(request.match_info.handler, "__name__", "")
        self.requests.append((route, request))
        if self.reachable and not self._faults[route]:
            refusal = None if route == "_listing" else self.unauthorized(request)
            return await handler(request) if refusal is None else refusal
        status, handled, body, headers = self._faults[route].pop() if self.reachable else (None, False, None, None)
        if handled:
            await handler(request)
        if status is None:
            request.transport.abort()
            return web.Response()
        if body:
            return web.json_response(body, status=status, headers=headers)
        return web.Response(status=status, headers=headers, text="<html>Try later</html>", content_type="text/html")


def from_data_url(url):
    kind, _, data = url.partition(",")
    assert kind == "data:image/png;base64"
    return base64.b64decode(data)
