"""How a job's steps map onto SGLang Diffusion's video routes."""

import asyncio
from pathlib import Path
from typing import Any

from streamd.core.values.progress import JobProgress
from streamd.generators import h3_request
from streamd.generators.backend import Completed, RemoteBackend
from streamd.generators.context import GeneratorContext
from streamd.generators.protocol import JobRequest
from streamd.generators.remote import RemoteGenerator
from streamd.generators.server_http import data_url, png_as_url, web_address
from streamd.generators.sglang.client import SglangClient
from streamd.h3 import rules as h3
from streamd.settings.generators import SglangSettings

_PIPELINES = {"h3": "MiniMaxH3Pipeline", "turbo": "MiniMaxH3Pipeline", "fasth3-v2": "FastH3Pipeline"}
"""By profile, as /model_info names them."""


def sglang_generator(name: str, settings: SglangSettings, context: GeneratorContext) -> RemoteGenerator:
    return RemoteGenerator(settings.spec(name), SglangBackend(settings, context), context)


class SglangBackend(RemoteBackend):
    def __init__(self, settings: SglangSettings, context: GeneratorContext) -> None:
        self._settings = settings
        self._client = SglangClient(settings.url, context.api_key, context.clock)

    async def submit(self, request: JobRequest) -> str:
        return await self._client.create(await asyncio.to_thread(self._body, request))

    async def poll(self, remote_job_id: str) -> Completed | JobProgress:
        record = await self._client.poll(remote_job_id)
        if record["status"] != "completed":
            percent = record.get("progress")
            return JobProgress(percent / 100 if isinstance(percent, int) and 0 < percent <= 100 else None)
        # A server that uploads to cloud storage keeps no file of its own.
        location, peak = web_address(record.get("url")), record.get("peak_memory_mb")
        peak = peak if peak and isinstance(peak, int | float) else None
        return Completed(location or f"/v1/videos/{remote_job_id}/content", peak)

    async def fetch(self, location: str, destination: Path, max_bytes: int) -> None:
        await self._client.download(location, destination, max_bytes)

    async def cancel(self, remote_job_id: str) -> bool:
        return await self._client.delete(remote_job_id)

    async def has(self, remote_job_id: str) -> bool:
        return await self._client.has(remote_job_id)

    async def search(self, request: JobRequest, date: float) -> list[str]:
        return [str(record["id"]) for record in await self._client.latest() if record.get("model") == _label(request)]

    async def examine(self) -> list[str]:
        info, profile = await self._client.model_info(), self._settings.profile
        pipelines, path = info.get("architectures"), self._client.quoted(info.get("model_path"))
        if not isinstance(pipelines, list) or not pipelines:
            return []
        if "fasth3-omni" in path.lower():
            fix = 'for shows with cast pictures set tasks = ["ref2va"], or launch H3\'s fl2va variant or FastH3 V2'
            return (
                [] if self._settings.needs_picture else [f"the server runs {path}, which cannot start from text; {fix}"]
            )
        if _PIPELINES[profile] in pipelines:
            return []
        fitting = next((name for name, pipeline in _PIPELINES.items() if pipeline in pipelines), None)
        fix = f'set profile = "{fitting}"' if fitting else "launch it with MiniMax H3 or FastH3 V2"
        return [f'the server runs {path}, which does not fit the profile "{profile}"; {fix}']

    async def close(self) -> None:
        await self._client.close()

    def _body(self, request: JobRequest) -> dict[str, Any]:
        settings, frame = self._settings, request.first_frame
        target = {
            "short_edge": min(settings.width, settings.height),
            "aspect_ratio": "auto" if frame else h3.aspect_ratio(settings.width, settings.height),
            "duration_seconds": h3.frames_to_ask(settings.frames) / h3.FPS,
        }
        keyframe = frame and {"type": "image", "uri": png_as_url(frame), "role": "keyframe", "frame_index": 0}
        references = [
            {"type": file.kind, "uri": data_url(file.media_type, file.data), "role": "reference"}
            for file in request.references
        ]
        optional = {
            "flow_shift": settings.rules.flow_shift if settings.profile == "turbo" else None,
            "lora": settings.lora and settings.lora.model_dump(),
            "quality": settings.quality,
        }
        return {
            "model": _label(request),
            **{key: value for key, value in optional.items() if value},
            **settings.extra_params,
            "prompt": request.script,
            "task": h3_request.task(settings, request),
            "target": target,
            "conditions": [keyframe] if keyframe else references,
            "seed": request.seed,
            "num_inference_steps": request.steps or settings.steps or settings.rules.steps,
        }


def _label(request: JobRequest) -> str:
    """A job's record has neither prompt nor seed. `model` is the one field that the server repeats without using it."""
    return f"streamd-{request.job_id}"
