"""A light stand-in for vLLM-Omni's video routes with a fake H3 engine behind them.

It has the command line, the environment variables and the fault words of real_routes_server.py, and the contract tests
hold both to the same behaviour. Faults that upstream has shipped but that script cannot show have words of their own,
in `_misbehave`. Words may be in round brackets, which is how they leave streamd.
FAKE_H3_FIRST and FAKE_H3_ALWAYS add words to the first prompt and to every prompt. FAKE_H3_CLIP names an MP4 that
every job then delivers.
"""

import argparse
import asyncio
import contextlib
import functools
import io
import json
import math
import os
import re
import sys
import time
import uuid
from collections import Counter
from pathlib import Path

import numpy as np
from aiohttp import web
from PIL import Image

from tests.support.media import hum, write_clip

RATIOS = ("21:9", "16:9", "4:3", "1:1", "3:4", "9:16")


class EngineError(Exception):
    def __init__(self, message, status=500):
        super().__init__(message)
        self.status = status


def error(status, message):
    return web.json_response(
        {"error": {"message": message, "type": "error", "param": None, "code": status}}, status=status
    )


def note(event, job_id):
    # In a test's own process, sys.stdout may be that of a command which is being run.
    print(f"FAKE_ENGINE {event} {job_id}", file=sys.__stdout__, flush=True)


@functools.lru_cache(maxsize=16)
def render(frames, width, height, image):
    """A bar that moves over red, or over the first frame."""
    base = np.full((height, width, 3), (200, 40, 40), np.uint8)
    if image:
        base[:] = Image.open(io.BytesIO(image)).convert("RGB").resize((width, height))
    pictures = [base.copy() for _ in range(frames)]
    for index in range(1, frames):
        pictures[index][:, index * 4 % width : index * 4 % width + 8] = 255
    return write_clip(io.BytesIO(), pictures, hum(round(frames * 40 / 24) / 40)).getvalue()


class Server:
    def __init__(self, api_key=None, seconds=None, date=time.time, **switches):
        """`switches` take the place of the FAKE_H3_ variables, for a server in the test's process."""
        self.switches = {name[8:].lower(): value for name, value in os.environ.items() if name.startswith("FAKE_H3_")}
        self.switches |= switches
        self.date = date
        self.seconds = seconds or self.switches.get("seconds", 1)
        self.prompts, self.cancelled, self.notes = [], [], []
        self.api_key = api_key
        self.first = self.switches.get("first", "")
        self.clip = Path(path).read_bytes() if (path := self.switches.get("clip")) else None
        self.refusals = Counter()
        self.restart()

    def restart(self):
        self.jobs, self.clips, self.tasks = {}, {}, {}
        self.gpu = asyncio.Lock()  # A job that hung would hold the old one until it was collected.
        self.dead = self.wedged = self.closed = False
        self.rendered = 0

    def note(self, event, job_id):
        self.notes.append((event, job_id))
        note(event, job_id)

    def engine(self, event):
        return [job_id for noted, job_id in self.notes if noted == event]

    def app(self, *middlewares):
        app = web.Application(middlewares=[*middlewares, self.authorize], client_max_size=30 * 2**20)
        app.add_routes(
            [
                web.get("/health", self.health),
                web.post("/v1/videos", self.create),
                web.get("/v1/videos", self.list),
                web.get("/v1/videos/{id}", self.retrieve),
                web.delete("/v1/videos/{id}", self.delete),
                web.get("/v1/videos/{id}/content", self.content),
            ]
        )
        return app

    @web.middleware
    async def authorize(self, request, handler):
        wanted = f"Bearer {self.api_key}"
        if self.api_key and request.path != "/health" and request.headers.get("Authorization") != wanted:
            return web.json_response({"error": "Unauthorized"}, status=401)
        return await handler(request)

    async def health(self, request):
        return web.Response(status=503 if self.dead else 200)

    async def create(self, request):
        form = await request.post()
        if "prompt" not in form:
            return error(400, "prompt: Field required")
        job_id = f"video_gen_{uuid.uuid4().hex}"
        image = form["input_reference"].file.read() if "input_reference" in form else None
        references = [file.content_type.partition("/")[0] for file in form.getall("input_references", [])]
        first, self.first = self.first, ""
        form = {**form, "prompt": f"{form['prompt']} {first} {self.switches.get('always', '')}"}
        form["references"] = references
        self.prompts.append(form["prompt"])
        if self.gpu.locked():
            self.note("queued-behind", job_id)
        self.jobs[job_id] = {"id": job_id, "status": "queued", "prompt": form["prompt"], "error": None}
        self.jobs[job_id]["created_at"] = int(self.date())
        self.tasks[job_id] = asyncio.create_task(self._run(self.jobs[job_id], form, image))
        reply = web.json_response(self.jobs[job_id])
        if self._says(form["prompt"], "slow-post"):
            await asyncio.sleep(3)
        if self._says(form["prompt"], "forget"):
            del self.jobs[job_id]
        return reply

    async def list(self, request):
        return web.json_response(
            {"data": list(self.jobs.values())[:: -1 if request.query.get("order") == "desc" else 1]}
        )

    async def retrieve(self, request):
        if not (job := self.jobs.get(request.match_info["id"])):
            return error(404, "Video not found")
        return web.json_response(job, status=job["error"]["code"] if job["error"] else 200)

    async def content(self, request):
        job = self.jobs.get(request.match_info["id"])
        if job and job["status"] == "failed":
            return error(422, "Video generation failed")
        if not job or job["status"] != "completed":
            return error(404, "Video not found")
        if self._says(job["prompt"], "html"):
            return web.Response(text="<html>Please sign in</html>", content_type="text/html")
        if self._says(job["prompt"], "endless"):
            response = web.StreamResponse()
            await response.prepare(request)
            with contextlib.suppress(ConnectionError):
                for _ in range(1000):
                    await response.write(bytes(100_000))
            return response
        return web.Response(body=self.clips[job["id"]], content_type="video/mp4")

    async def delete(self, request):
        job_id = request.match_info["id"]
        if job_id not in self.jobs:
            return error(404, "Video not found")
        prompt = self.jobs[job_id]["prompt"]
        if self._says(prompt, "conflict") and self.refusals[job_id] < 2:
            self.refusals[job_id] += 1
            return error(409, "Cancellation in progress. Please try again later.")
        self.wedged |= self._says(prompt, "wedge")
        task = self.tasks.pop(job_id)
        del self.jobs[job_id]
        self.clips.pop(job_id, None)
        if not self._says(prompt, "unstoppable") and task.cancel():
            await asyncio.wait([task])  # So that the job has stopped, and said so, by the time of the answer.
        return web.json_response({"id": job_id, "deleted": True, "object": "video.deleted"})

    @staticmethod
    def _says(prompt, word):
        return bool(re.search(rf"[\[(]{word}[\])]", prompt))

    async def _run(self, job, form, image):
        started = time.monotonic()
        try:
            async with self.gpu:
                if self.dead:
                    raise EngineError("EngineCore encountered an issue.")
                self.note("start", job["id"])
                job["status"] = "in_progress"
                self.note("quality", form.get("quality"))
                shape = self._check(form, image)
                self.note("references", "+".join(form["references"]) or "none")
                await self._misbehave(form["prompt"])
                wait = re.search(r"[\[(]sleep=([\d.]+)", form["prompt"])
                await asyncio.sleep(float(wait[1] if wait else self.seconds))
            self.note("done", job["id"])
            self.rendered += 1
            if self._says(form["prompt"], "block"):
                time.sleep(5)  # noqa: ASYNC251 - the real server encodes on its event loop
            self.clips[job["id"]] = self.clip or render(*shape, image)
            job.update(status="completed", num_frames=shape[0], fps=24, peak_memory_mb=0.0)
            job.update(inference_time_s=time.monotonic() - started)
        except EngineError as failure:
            job.update(status="failed", error={"code": failure.status, "message": str(failure)})
        except asyncio.CancelledError:
            self.note("cancelled", job["id"])
            self.cancelled.append(job["id"])
            raise

    def _check(self, form, image):
        extra = json.loads(form.get("extra_params", "{}"))
        task = extra.get("task", "fl2va" if image else "t2va")
        tasks = self.switches.get("tasks", "t2va,fl2va,ref2va").split(",")
        frames, steps = int(form.get("num_frames", 209)), "4" if self.switches.get("fasth3") else None
        rules = {
            "MiniMax H3 output fps is fixed at 24": float(form.get("fps", 24)) == 24,
            "MiniMax H3 output duration must be in [4, 15] seconds": 96 <= frames <= 360,
            "t2va requires an explicit aspect_ratio": task != "t2va" or form.get("aspect_ratio") in RATIOS,
            "fl2va requires an input image": task != "fl2va" or image,
            "ref2va requires an image": task != "ref2va" or "image" in form["references"],
            "t2va takes no references": task != "t2va" or not form["references"],
            "image sides must be in [256, 5760]": not image or min(Image.open(io.BytesIO(image)).size) >= 256,
            f"this server supports {tasks}, got task={task!r}": task in tasks,
            f"this model requires num_inference_steps={steps}": steps in (None, form.get("num_inference_steps")),
        }
        for message, holds in rules.items():
            if not holds:
                raise EngineError(message, int(self.switches.get("invalid_status", 500)))
        width, height = (
            int(form.get(side, default)) // 32 * 32 for side, default in (("width", 1344), ("height", 768))
        )
        return 17 * math.ceil((frames - 5) / 17) + 5, width, height

    async def _misbehave(self, prompt):
        def says(word):
            return self._says(prompt, word)

        if says("fatal"):
            os._exit(1)
        self.dead |= says("dead")
        self.closed |= says("close") and self.rendered > 0
        if self.dead:
            raise EngineError("EngineCore encountered an issue.")
        if self.closed:
            raise EngineError("Video generation timed out", 504)
        if says("fail") or (says("leak") and self.rendered > 0):
            raise EngineError("CUDA out of memory (simulated)")
        if says("hang") or says("wedge") or self.wedged:
            await asyncio.Event().wait()


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--port", type=int, required=True)
    parser.add_argument("--api-key")
    arguments = parser.parse_args(sys.argv[1:])
    web.run_app(Server(arguments.api_key).app(), host="127.0.0.1", port=arguments.port, print=None)


if __name__ == "__main__":
    main()
