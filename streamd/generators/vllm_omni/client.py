"""vLLM-Omni's asynchronous video routes. Every fault comes out as JobFailed, with its reason."""

import io
from collections.abc import Mapping, Sequence
from http import HTTPStatus
from pathlib import Path
from typing import Any

import aiohttp

from streamd.core.values.failures import FailureReason, JobFailed
from streamd.generators.h3_request import explain_refusal
from streamd.generators.server_http import JOB_ID, Reply, ServerHttp
from streamd.h3.plan import Reference
from streamd.system.clock import Clock


class OmniClient:
    """SGLang has the same routes and states, so its client changes only the request and the errors."""

    product = "vLLM-Omni"

    def __init__(self, url: str, api_key: str | None, clock: Clock) -> None:
        self._http = ServerHttp(url, api_key, clock)

    async def close(self) -> None:
        await self._http.close()

    async def submit(
        self, fields: Mapping[str, str], first_frame: bytes | None = None, references: Sequence[Reference] = ()
    ) -> str:
        form = aiohttp.FormData(fields, default_to_multipart=True)
        if first_frame:
            form.add_field("input_reference", io.BytesIO(first_frame), filename="first.png", content_type="image/png")
        for number, file in enumerate(references, 1):
            name = f"reference-{number}.{file.suffix}"
            form.add_field("input_references", io.BytesIO(file.data), filename=name, content_type=file.media_type)
        return await self._create(data=form)

    async def poll(self, job_id: str) -> dict[str, Any]:
        """The job's record while it is queued, running or completed."""
        reply = await self._http.ask("GET", f"/v1/videos/{job_id}")
        if reply.status != HTTPStatus.OK or reply.body.get("status") not in ("queued", "in_progress", "completed"):
            raise await self._failure(reply)
        return reply.body

    async def has(self, job_id: str) -> bool:
        return (await self._http.ask("GET", f"/v1/videos/{job_id}")).status != HTTPStatus.NOT_FOUND

    async def latest(self) -> list[dict[str, Any]]:
        """The records of the server's newest jobs, newest first."""
        listed = (await self._http.ask("GET", "/v1/videos?order=desc&limit=100")).body.get("data")
        records = listed if isinstance(listed, list) else []
        return [
            record for record in records if isinstance(record, dict) and JOB_ID.fullmatch(str(record.get("id", "")))
        ]

    async def examine(self) -> list[str]:
        reply = await self._http.send("GET", "/v1/videos?limit=1")
        if reply.status == HTTPStatus.NOT_FOUND or (reply.is_ok and "data" not in reply.body):
            return [f"{self._http.url} does not answer as {self.product} does; check the address"]
        if not reply.is_ok:
            raise await self._failure(reply)
        if not await self._is_healthy():
            raise JobFailed(FailureReason.UNAVAILABLE, "it is not ready (/health says 503); restart it if that lasts")
        return []

    async def download(self, target: str, destination: Path, max_bytes: int) -> None:
        await self._http.download(target, destination, max_bytes, self._failure)

    async def delete(self, job_id: str) -> bool:
        """Stop the job and free its file. False if that has to be tried again."""
        reply = await self._http.send("DELETE", f"/v1/videos/{job_id}")
        return reply.status == HTTPStatus.NOT_FOUND or self._http.unless_turned_away(reply).status == HTTPStatus.OK

    async def _create(self, **content: Any) -> str:
        reply, url = await self._http.submit("/v1/videos", **content), self._http.url
        if reply.status == HTTPStatus.NOT_FOUND and not isinstance(reply.body.get("error"), dict):
            raise JobFailed(
                FailureReason.REFUSED, f"{url} has no /v1/videos route; is it a {self.product} video server?"
            )
        if reply.status != HTTPStatus.OK:
            raise await self._failure(reply)
        if not JOB_ID.fullmatch(str(reply.body.get("id", ""))):
            raise JobFailed(
                FailureReason.BAD_OUTPUT, f"{url} did not answer with a job; is it a {self.product} server?"
            )
        return str(reply.body["id"])

    async def _failure(self, reply: Reply) -> JobFailed:
        if failure := self._http.failure_by_status(reply) or explain_refusal(self._http.said(reply)):
            return failure
        failure = self._http.failure(reply)
        if failure.reason is FailureReason.SERVER_ERROR and not await self._is_healthy():
            return JobFailed(
                FailureReason.UNAVAILABLE, "the server's engine is dead (/health says 503); restart the server"
            )
        return failure

    async def _is_healthy(self) -> bool:
        return (await self._http.send("GET", "/health")).status != HTTPStatus.SERVICE_UNAVAILABLE
