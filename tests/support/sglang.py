"""A stand-in for SGLang Diffusion's video routes. `make test-sglang` holds it to the real package's behaviour."""

import math
import uuid

from aiohttp import web

from streamd.h3.rules import canvas
from tests.support.engine import STEPS, EngineJob, EngineServer, from_data_url

MODELS = {
    "base": ("MiniMaxAI/MiniMax-H3", "MiniMaxH3Pipeline"),
    "ref2va": ("MiniMaxAI/MiniMax-H3", "MiniMaxH3Pipeline"),
    "fasth3": ("FastVideo/FastVideo-FastH3-8-Step-V2", "FastH3Pipeline"),
    "fasth3-omni": ("FastVideo/FastVideo-FastH3-Omni-8-Step-V1", "FastH3Pipeline"),
    "pi-h3": ("Lakonik/pi-H3", "PiH3Pipeline"),
    "pi-h3-2step": ("Lakonik/pi-H3", "PiH3Pipeline"),
    "pika-flex": ("Pika-Labs/Pika-H3-Flex", "PikaH3FlexPipeline"),
    "vdn-h3": ("OpenVDN/vdn-minimax-h3", "VDNH3Pipeline"),
}
FIXED_STEPS = {"fasth3": 8, "fasth3-omni": 8, "pi-h3": 4, "pi-h3-2step": 2, "pika-flex": 6, "vdn-h3": 8}
RATIOS = ("21:9", "16:9", "4:3", "1:1", "3:4", "9:16", "auto")


def error(status, detail):
    return web.json_response({"detail": detail}, status=status)


class SglangServer(EngineServer):
    def __init__(self, *arguments, model="base", **options):
        super().__init__(*arguments, **options)
        self.model, self.healthy, self.version = model, True, "1.0.1"
        self.cloud_url = None

    def routes(self):
        return [
            web.get("/health", self.health),
            web.get("/model_info", self.model_info),
            web.get("/server_info", self.server_info),
            web.post("/v1/videos", self.submit),
            web.get("/v1/videos", self.list),
            web.get("/v1/videos/{id}", self.job),
            web.delete("/v1/videos/{id}", self.cancel),
            web.get("/v1/videos/{id}/content", self.content),
        ]

    def unauthorized(self, request):
        return None if request.path == "/health" else super().unauthorized(request)

    async def health(self, request):
        return web.Response(status=200 if self.healthy else 503)

    async def model_info(self, request):
        path, pipeline = MODELS[self.model]
        return web.json_response({"model_path": path, "architectures": [pipeline]})

    async def server_info(self, request):
        return web.json_response({"version": self.version})

    async def submit(self, request):
        body = await request.json()
        target, conditions, is_fast = body.get("target", {}), body.get("conditions", []), self.model == "fasth3"
        steps = body.get("num_inference_steps", fixed := FIXED_STEPS.get(self.model))
        rules = {
            **{f"{key} is not taken": key not in body for key in ("num_frames", "fps", "guidance_scale")},
            "target.duration_seconds must be in [4, 15]": 4 <= target.get("duration_seconds", 0) <= 15,
            "target.aspect_ratio is not known": target.get("aspect_ratio") in RATIOS,
            "conditions do not fit": bool(conditions) == (body.get("task") != "t2va"),
            "a role does not fit": all((c["role"] == "reference") == (body["task"] == "ref2va") for c in conditions),
            "this checkpoint does only the task t2va": not is_fast or body["task"] == "t2va",
            f"it is distilled for {fixed}, got num_inference_steps={steps}": not fixed or steps == fixed,
        }
        if broken := next((message for message, holds in rules.items() if not holds), None):
            return error(400, broken)
        frames = 17 * math.ceil((round(24 * target["duration_seconds"]) - 5) / 17) + 5
        size = canvas(target["short_edge"], target["aspect_ratio"].replace("auto", "16:9"))
        image = from_data_url(conditions[0]["uri"]) if conditions else None
        job = self.start(EngineJob(str(uuid.uuid4()), body["prompt"], body), (frames, *size), image)
        return web.json_response(self._record(job))

    async def list(self, request):
        return web.json_response({"data": [self._record(job) for job in reversed(self.jobs.values())]})

    async def job(self, request):
        job = self.jobs.get(request.match_info["id"])
        return web.json_response(self._record(job)) if job else error(404, "Video not found")

    async def cancel(self, request):
        if not (job := self.jobs.pop(request.match_info["id"], None)):
            return error(404, "Video not found")
        self.stop(job)
        return web.json_response(self._record(job) | {"status": "deleted"})

    async def content(self, request):
        if not (job := self.jobs.get(request.match_info["id"])) or job.state != "done":
            return error(404, "There is no output")
        return error(400, "It is in cloud storage") if self.cloud_url else web.Response(body=job.clip)

    def _record(self, job):
        return {
            "id": job.id,
            "model": job.body.get("model"),
            "status": {"running": "in_progress", "done": "completed"}.get(job.state, job.state),
            "progress": 100 if job.state == "done" else min(99, 100 * job.step // STEPS),
            "url": self.cloud_url if job.state == "done" else None,
            "error": {"message": "Video generation failed"} if job.state == "failed" else None,
        }
