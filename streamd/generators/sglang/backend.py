"""How a job's steps map onto SGLang Diffusion's video routes."""

import asyncio
import re
from pathlib import Path
from typing import Any

from streamd.core.values.failures import FailureReason, JobFailed
from streamd.core.values.progress import JobProgress
from streamd.generators import h3_request
from streamd.generators.backend import Completed, RemoteBackend
from streamd.generators.context import GeneratorContext
from streamd.generators.protocol import JobRequest
from streamd.generators.remote import RemoteGenerator
from streamd.generators.server_http import data_url, png_as_url, web_address
from streamd.generators.sglang.client import SglangClient
from streamd.h3 import rules as h3
from streamd.settings.generators.common import Lora
from streamd.settings.generators.servers import SglangSettings

_PROFILES = {
    "MiniMaxH3Pipeline": "h3",
    "FastH3Pipeline": "fasth3-v2",
    "PiH3Pipeline": "pi-h3",
    "PikaH3FlexPipeline": "pika-flex",
    "VDNH3Pipeline": "vdn-h3",
}
"""By pipeline, as /model_info names them."""
OUTPUT_COMPRESSION = 65
"""That is CRF 17. The server's own 25 would show, once the clip is encoded again."""


def sglang_generator(name: str, settings: SglangSettings, context: GeneratorContext) -> RemoteGenerator:
    return RemoteGenerator(settings.spec(name), SglangBackend(settings, context), context)


class SglangBackend(RemoteBackend):
    def __init__(self, settings: SglangSettings, context: GeneratorContext) -> None:
        self._settings = settings
        self._client = SglangClient(settings.url, context.api_key, context.clock)

    async def submit(self, request: JobRequest) -> str:
        return await self._client.create(await asyncio.to_thread(self._body, request))

    async def poll(self, remote_job_id: str) -> Completed | JobProgress:
        try:
            record = await self._client.poll(remote_job_id)
        except JobFailed as failure:
            if failure.reason is FailureReason.SERVER_ERROR and (lora := self._settings.lora):
                flag = f"--lora-paths {lora.name}={lora.path}"
                raise JobFailed(failure.reason, f"{failure.message}; check that it was launched with {flag}") from None
            raise
        if record["status"] != "completed":
            percent = record.get("progress")
            done = percent / 100 if isinstance(percent, int) and 0 < percent <= 100 else None
            return JobProgress(done, queued=record["status"] == "queued")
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
        return await self._client.examine() or ([fault] if (fault := await self.mismatch()) else [])

    async def mismatch(self) -> str | None:
        version = self._client.quoted((await self._client.info("server")).get("version"))
        self.can_cancel = not re.match(r"0\.[1-9]", version)  # A build from source may call itself 0.0.0.
        if self._settings.lora and not self.can_cancel:
            return f"SGLang {version} ignores a request's LoRA, and would make poor clips; upgrade it to 1.0 or later"
        info, settings = await self._client.info("model"), self._settings
        pipelines, path = info.get("architectures"), self._client.quoted(info.get("model_path"))
        if not isinstance(pipelines, list) or not pipelines:
            return None
        if not (served := "fasth3-omni" if "fasth3-omni" in path.lower() else _PROFILES.get(str(pipelines[0]))):
            return None if "H3" in str(pipelines[0]) else f"the server runs {path}; launch it with MiniMax H3"
        if _fits(settings, h3.PROFILES[served]):
            return None
        fix = f'set profile = "{served}"'
        return f'the server runs {path}, which does not fit the profile "{settings.profile}"; {fix}'

    async def close(self) -> None:
        await self._client.close()

    def _body(self, request: JobRequest) -> dict[str, Any]:
        settings, frame, size = self._settings, request.first_frame, request.size or self._settings.size
        steps = request.steps or settings.steps or (None if settings.rules.other_steps else settings.rules.steps)
        target = {
            "short_edge": min(size),
            "aspect_ratio": "auto" if frame else h3.aspect_ratio(*size),
            "duration_seconds": h3.frames_to_ask(settings.frames) / h3.FPS,
        }
        keyframe = frame and {"type": "image", "uri": png_as_url(frame), "role": "keyframe", "frame_index": 0}
        references = [
            {"type": file.kind, "uri": data_url(file.media_type, file.data), "role": "reference"}
            for file in request.references
        ]
        optional = {
            "flow_shift": settings.rules.flow_shift if settings.profile == "turbo" else None,
            "lora": settings.lora and _lora(settings.lora),
            "quality": settings.quality,
            "output_compression": OUTPUT_COMPRESSION,
            # The Turbo adapter for references was trained so.
            "reference_resize_mode": "match" if settings.rules.name == "turbo" and references else None,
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
            **({"num_inference_steps": steps} if steps else {}),
        }


def _fits(settings: SglangSettings, served: h3.Profile) -> bool:
    if settings.profile == served.name or (settings.profile, served.name) == ("turbo", "h3"):
        return True
    # "h3" leaves the steps and the tasks to the settings.
    has_its_steps = settings.profile == "h3" and settings.steps in (served.steps, *served.other_steps)
    return has_its_steps and (settings.needs_picture or "t2va" in served.tasks)


def _lora(lora: Lora) -> dict[str, Any]:
    return lora.model_dump() | {"scale": h3.lora_scale(lora.path, lora.scale)}


def _label(request: JobRequest) -> str:
    """A job's record has neither prompt nor seed. `model` is the one field that the server repeats without using it."""
    return f"streamd-{request.job_id}"
