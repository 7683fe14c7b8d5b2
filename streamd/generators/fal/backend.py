"""How a job's steps map onto fal's queue API. Every job that it takes may be billed."""

import asyncio
import re
import uuid
from http import HTTPStatus
from pathlib import Path
from typing import Any, NamedTuple

from streamd.core.values.failures import FailureReason, JobFailed
from streamd.core.values.progress import JobProgress
from streamd.generators.backend import Completed, RemoteBackend
from streamd.generators.context import GeneratorContext
from streamd.generators.fal import faults
from streamd.generators.outages import Outage, Unanswered
from streamd.generators.protocol import JobRequest
from streamd.generators.remote import RemoteGenerator
from streamd.generators.server_http import JOB_ID, Reply, ServerHttp, data_url, png_as_url, web_address
from streamd.settings.generators.fal import FalSettings

_SHORT_LIFE = {"X-Fal-Object-Lifecycle-Preference": '{"expiration_duration_seconds": 86400}'}
"""Anybody with its address can fetch a clip. A day leaves time to pick the job up after a restart."""


def fal_generator(name: str, settings: FalSettings, context: GeneratorContext) -> RemoteGenerator:
    return RemoteGenerator(settings.spec(name), FalBackend(settings, context), context)


class _Handle(NamedTuple):
    """Joined by spaces, it is the job's stored id, so that a restart has the addresses that fal gave."""

    request_id: str
    status_url: str
    response_url: str
    cancel_url: str


class FalBackend(RemoteBackend):
    holds_finished_jobs = False

    def __init__(self, settings: FalSettings, context: GeneratorContext) -> None:
        self._settings = settings
        self._http = ServerHttp(
            settings.url, context.api_key, context.clock, ("Authorization", "Key "), [HTTPStatus.CONFLICT]
        )

    async def submit(self, request: JobRequest) -> str:
        task = "reference" if request.references else "image" if request.first_frame else "text"
        body = await asyncio.to_thread(self._input, request)
        try:
            reply = await self._http.submit(f"/{self._settings.model}/{task}-to-video", json=body, headers=_SHORT_LIFE)
        except Unanswered as lost:
            raise faults.unanswered(lost.message) from None
        except JobFailed as unsent:
            raise JobFailed(unsent.reason, unsent.message, unbilled=True) from None
        if not reply.is_ok:
            raise faults.refusal(reply, self._settings.model, self._http)
        if not JOB_ID.fullmatch(request_id := str(reply.body.get("request_id", ""))):
            raise faults.unanswered(f"{self._http.url} did not answer with a job")
        return " ".join(self._handle(request_id, reply.body))

    async def poll(self, remote_job_id: str) -> Completed | JobProgress:
        handle = _Handle(*remote_job_id.split())
        state = await self._http.ask("GET", handle.status_url)
        if not state.is_ok:
            raise faults.status_failure(state, self._http)
        if state.body.get("status") != "COMPLETED":
            return JobProgress(queued=state.body.get("status") == "IN_QUEUE")
        # There is no failed state. Only the result says how the job ended.
        result = await self._http.send("GET", handle.response_url)
        if result.is_ok or not (state.body.get("error") or faults.is_from_fal(result)):
            self._http.unless_turned_away(result)
        if not result.is_ok:
            raise faults.job_failure(result, self._http)
        video = result.body.get("video")
        if not (address := web_address(video.get("url") if isinstance(video, dict) else None)):
            raise JobFailed(FailureReason.BAD_OUTPUT, "fal's result has no video; check that model is a video model")
        return Completed(address)

    async def fetch(self, location: str, destination: Path, max_bytes: int) -> None:
        async def explain(reply: Reply) -> JobFailed:
            return Outage(FailureReason.BAD_OUTPUT, f"fal's file store answered {reply.status} for the clip")

        await self._http.download(location, destination, max_bytes, explain)

    async def cancel(self, remote_job_id: str) -> bool:
        """A queued job is removed. A running one is only asked to stop, and asking again adds nothing."""
        reply = await self._http.send("PUT", _Handle(*remote_job_id.split()).cancel_url)
        if not reply.is_ok:
            self._http.unless_turned_away(reply)
        return True

    def could_own(self, remote_job_id: str) -> bool:
        _, *addresses = parts = remote_job_id.split()
        return len(parts) == len(_Handle._fields) and all(map(self._http.is_own, addresses))

    async def has(self, remote_job_id: str) -> bool:
        return (await self._http.ask("GET", _Handle(*remote_job_id.split()).status_url)).status != HTTPStatus.NOT_FOUND

    async def search(self, request: JobRequest, date: float) -> list[str]:
        """The queue has no list, so nothing can show that the job was not taken."""
        raise faults.unanswered("streamd stopped before it had stored fal's answer")

    async def examine(self) -> list[str]:
        """It asks about a job that does not exist, which shows a wrong key and costs nothing."""
        reply = await self._http.send("GET", self._handle(str(uuid.UUID(int=0)), {}).status_url)
        if reply.status == HTTPStatus.UNAUTHORIZED or reply.status >= HTTPStatus.INTERNAL_SERVER_ERROR:
            raise self._http.failure(reply)
        return []

    async def close(self) -> None:
        await self._http.close()

    def _input(self, request: JobRequest) -> dict[str, Any]:
        settings, frame = self._settings, request.first_frame
        return {
            **settings.extra_params,
            "prompt": request.script,
            "duration": settings.seconds,
            "resolution": settings.resolutions[request.size or settings.size],
            "seed": request.seed,
            "prompt_expansion_mode": settings.prompt_expansion_mode,
            **({"image_url": png_as_url(frame)} if frame else {"aspect_ratio": settings.aspect_ratio}),
            **(_reference_input(request) if request.references else {}),
        }

    def _handle(self, request_id: str, answer: dict[str, Any]) -> _Handle:
        """An address on another host would need the key, so the queue's own usual one takes its place."""
        application = "/".join(self._settings.model.split("/")[:2])
        base = f"{self._http.url}/{application}/requests/{request_id}"
        usual = {"status_url": f"{base}/status", "response_url": base, "cancel_url": f"{base}/cancel"}
        given = {key: url for key in usual if (url := web_address(answer.get(key))) and self._http.is_own(url)}
        return _Handle(request_id, **usual | given)


def with_fal_labels(script: str) -> str:
    """fal has its own names for references."""
    return re.sub(r"<Audio (\d)>", r"Audio \1", re.sub(r"<Picture (\d)>", r"Image \1", script))


def _reference_input(request: JobRequest) -> dict[str, Any]:
    files: dict[str, list[str]] = {}
    for file in request.references:
        files.setdefault(f"reference_{file.kind}_urls", []).append(data_url(file.media_type, file.data))
    return {"prompt": with_fal_labels(request.script), **files}
