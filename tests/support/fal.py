"""A stand-in for fal's queue API, which keeps its own account of what it has billed.

Further words in a prompt: (vile) meets the content filter, and (invalid) is refused by the model.
"""

import asyncio
import uuid

from aiohttp import web

from tests.support.engine import EngineJob, EngineServer, from_data_url

KEY = "fal-test-7c1e:90ab"
MODEL = "minimax/h3-max-turbo"


class FalServer(EngineServer):
    def __init__(self, seconds=0.1, api_key=KEY, gpus=2):
        super().__init__(seconds, api_key, gpus)
        self.has_balance = True
        self.files_url = self.handles_url = None
        """Other hosts for the clips, and for the addresses that a job is given."""
        self.bills = []
        """The time and the seconds of footage of each."""

    def routes(self):
        job = "/{owner}/{alias}/requests/{id}"
        return [
            web.get(f"{job}/status", self.job),
            web.get(job, self.result),
            web.put(f"{job}/cancel", self.cancel),
            web.get("/files/{id}.mp4", self.content),
            web.post("/{owner}/{alias}/{task}", self.submit),
        ]

    def unauthorized(self, request):
        if not request.path.startswith("/files/") and request.headers.get("Authorization") != f"Key {self.api_key}":
            return web.json_response({"detail": "The key is not valid"}, status=401)
        return None

    def left_behind(self):
        return [job.id for job in self.jobs.values() if job.is_open]

    async def submit(self, request):
        body, application = await request.json(), "{owner}/{alias}".format_map(request.match_info)
        if not self.has_balance:
            return web.json_response({"detail": "User is locked. Reason: Exhausted balance."}, status=403)
        if application != MODEL:
            return web.json_response({"detail": "There is no such application"}, status=404)
        from_image = request.match_info["task"] == "image-to-video"
        is_valid = "prompt_expansion_mode" in body and ("image_url" in body) == from_image != ("aspect_ratio" in body)
        is_valid &= ("reference_image_urls" in body) == (request.match_info["task"] == "reference-to-video")
        job = EngineJob(str(uuid.uuid4()), body["prompt"] + ("" if is_valid else " (invalid)"), body)
        self.start(
            job, (round(24 * body["duration"]), 224, 128), from_data_url(body["image_url"]) if from_image else None
        )
        base = f"{self.handles_url or request.url.origin()}/{application}/requests/{job.id}"
        urls = {"status_url": f"{base}/status", "response_url": base, "cancel_url": f"{base}/cancel"}
        return web.json_response({"status": "IN_QUEUE", "request_id": job.id, **urls})

    async def job(self, request):
        if not (job := self.jobs.get(request.match_info["id"])):
            return web.json_response({"status": "NOT_FOUND"}, status=404)
        if job.state == "queued":
            position = [other for other in self.jobs.values() if other.state == "queued"].index(job)
            return web.json_response({"status": "IN_QUEUE", "queue_position": position}, status=202)
        if job.state == "running":
            return web.json_response({"status": "IN_PROGRESS", "logs": None}, status=202)
        failure = {"error": "The runner went away", "error_type": "runner_disconnected"} if job.says("fail") else {}
        return web.json_response({"status": "COMPLETED", "logs": None, "metrics": {}, **failure})

    async def result(self, request):
        if not (job := self.jobs.get(request.match_info["id"])):
            return web.json_response({"detail": "There is no such request"}, status=404)
        if job.state == "done":
            url = f"{self.files_url or request.url.origin()}/files/{job.id}.mp4?signature=a%2Fb"
            return web.json_response({"video": {"url": url}})
        if job.says("fail"):
            headers = {"X-Fal-Retryable": "false"} if job.says("for good") else {}
            body = {"detail": "The runner went away", "error_type": "runner_disconnected"}
            return web.json_response(body, status=503, headers=headers)
        if job.state != "failed":
            return web.json_response({"detail": "The request has no result"}, status=400)
        kind = "content_policy_violation" if job.says("vile") else "missing"
        return web.json_response({"detail": [{"loc": ["body", "prompt"], "msg": "No", "type": kind}]}, status=422)

    async def cancel(self, request):
        if not (job := self.jobs.get(request.match_info["id"])):
            return web.json_response({"status": "NOT_FOUND"}, status=404)
        if not job.is_open:
            return web.json_response({"status": "ALREADY_COMPLETED"}, status=400)
        if job.state == "running":
            await self.ended(job)
        self.stop(job)
        return web.json_response({"status": "CANCELLATION_REQUESTED"}, status=202)

    async def content(self, request):
        job = self.jobs.get(request.match_info["id"])
        is_signed = request.raw_path.endswith("?signature=a%2Fb") or not self.files_url
        return web.Response(body=job.clip) if job and is_signed else web.Response(status=404)

    async def ended(self, job):
        if not job.says("fail"):
            self.bills.append((asyncio.get_running_loop().time(), job.body["duration"]))
