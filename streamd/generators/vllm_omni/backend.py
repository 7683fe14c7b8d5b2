"""How a job's steps map onto vLLM-Omni's video routes."""

import json
from pathlib import Path
from typing import Any

from streamd.core.values.progress import JobProgress
from streamd.generators import h3_request
from streamd.generators.backend import Completed, RemoteBackend
from streamd.generators.context import GeneratorContext
from streamd.generators.protocol import JobRequest
from streamd.generators.remote import RemoteGenerator
from streamd.generators.vllm_omni.client import OmniClient
from streamd.h3.rules import PROFILES
from streamd.settings.generators.servers import OmniSettings

SAME_MOMENT_SECONDS = 60
"""How far the server's date for a job may be from ours."""


def omni_generator(name: str, settings: OmniSettings, context: GeneratorContext) -> RemoteGenerator:
    return RemoteGenerator(settings.spec(name), OmniBackend(settings, context), context)


class OmniBackend(RemoteBackend):
    def __init__(self, settings: OmniSettings, context: GeneratorContext) -> None:
        self._settings = settings
        self.refused_steps = PROFILES[settings.profile].refused_steps
        self._client = OmniClient(settings.url, context.api_key, context.clock)

    async def submit(self, request: JobRequest) -> str:
        extra = h3_request.extra_params(self._settings, request)
        form: dict[str, Any] = {"prompt": request.script, **h3_request.sampling(self._settings, request)}
        form |= {key: extra.pop(key) for key in ("aspect_ratio", "flow_shift") if key in extra}
        form["extra_params"] = json.dumps(extra)
        if self._settings.lora:
            form["lora"] = self._settings.lora.model_dump_json()
        return await self._client.submit(
            {key: str(value) for key, value in form.items()}, request.first_frame, request.references
        )

    async def poll(self, remote_job_id: str) -> Completed | JobProgress:
        record = await self._client.poll(remote_job_id)
        if record["status"] != "completed":
            return JobProgress(queued=record["status"] == "queued")
        peak = record.get("peak_memory_mb")
        return Completed(
            f"/v1/videos/{remote_job_id}/content", peak if peak and isinstance(peak, int | float) else None
        )

    async def fetch(self, location: str, destination: Path, max_bytes: int) -> None:
        await self._client.download(location, destination, max_bytes)

    async def cancel(self, remote_job_id: str) -> bool:
        return await self._client.delete(remote_job_id)

    async def has(self, remote_job_id: str) -> bool:
        return await self._client.has(remote_job_id)

    async def search(self, request: JobRequest, date: float) -> list[str]:
        def matches(record: dict[str, Any]) -> bool:
            created = record.get("created_at")
            in_time = isinstance(created, int | float) and abs(created - date) <= SAME_MOMENT_SECONDS
            return in_time and str(record.get("prompt")).startswith(request.script)

        records = sorted(filter(matches, await self._client.latest()), key=lambda r: abs(r["created_at"] - date))
        return [str(record["id"]) for record in records]

    async def examine(self) -> list[str]:
        return await self._client.examine()

    async def close(self) -> None:
        await self._client.close()
