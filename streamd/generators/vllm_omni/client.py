"""vLLM-Omni's asynchronous video routes. Every fault comes out as JobFailed, with its reason."""

import asyncio
import contextlib
import io
import os
import re
from collections.abc import AsyncIterator, Mapping
from http import HTTPStatus
from pathlib import Path
from typing import Any

import aiohttp

from streamd.core.jobs.failures import FailureReason, JobFailed
from streamd.generators.h3_request import explain_refusal
from streamd.system.replies import read_json

CONNECT_SECONDS = 10
MAX_REPLY_BYTES = 1_000_000
_JOB_ID = re.compile(r"[\w-]{1,128}")


class OmniClient:
    def __init__(self, url: str, api_key: str | None) -> None:
        self.url = url
        self._api_key = api_key
        # No read timeout: the server answers nothing while it encodes a clip. The job's deadline is the limit.
        self._session = aiohttp.ClientSession(
            headers={"Authorization": f"Bearer {api_key}"} if api_key else None,
            timeout=aiohttp.ClientTimeout(total=None, sock_connect=CONNECT_SECONDS),
            # The server drops idle connections after 5 s, and a POST cannot safely be repeated.
            connector=aiohttp.TCPConnector(keepalive_timeout=2),
        )

    async def close(self) -> None:
        await self._session.close()

    async def submit(self, fields: Mapping[str, str], first_frame: bytes | None = None) -> str:
        form = aiohttp.FormData(fields, default_to_multipart=True)
        if first_frame:
            form.add_field("input_reference", io.BytesIO(first_frame), filename="first.png", content_type="image/png")
        status, reply = await self._json("POST", "/v1/videos", form)
        if status == HTTPStatus.NOT_FOUND and not isinstance(reply.get("error"), dict):
            raise JobFailed(
                FailureReason.REFUSED, f"{self.url} has no /v1/videos route; is it a vLLM-Omni video server?"
            )
        if status != HTTPStatus.OK:
            raise await self._failure(status, reply)
        if not _JOB_ID.fullmatch(str(reply.get("id", ""))):
            raise JobFailed(
                FailureReason.BAD_OUTPUT, f"{self.url} did not answer with a job; is it a vLLM-Omni server?"
            )
        return str(reply["id"])

    async def poll(self, job_id: str) -> dict[str, Any]:
        """The job's record while it is queued, running or completed."""
        status, reply = await self._json("GET", f"/v1/videos/{job_id}")
        if status != HTTPStatus.OK or reply.get("status") not in ("queued", "in_progress", "completed"):
            raise await self._failure(status, reply)
        return reply

    async def has(self, job_id: str) -> bool:
        return (await self._json("GET", f"/v1/videos/{job_id}"))[0] != HTTPStatus.NOT_FOUND

    async def latest(self) -> list[dict[str, Any]]:
        """The records of the server's newest jobs, newest first."""
        listed = (await self._json("GET", "/v1/videos?order=desc&limit=100"))[1].get("data")
        records = listed if isinstance(listed, list) else []
        return [
            record for record in records if isinstance(record, dict) and _JOB_ID.fullmatch(str(record.get("id", "")))
        ]

    async def download(self, job_id: str, destination: Path, max_bytes: int) -> None:
        too_large = f"the clip is larger than {max_bytes / 1e6:g} MB; raise prepare.max_clip_megabytes"
        async with self._request("GET", f"/v1/videos/{job_id}/content") as response:
            if response.status != HTTPStatus.OK:
                raise await self._failure(response.status, await _read_json(response))
            if (response.content_length or 0) > max_bytes:
                raise JobFailed(FailureReason.BAD_OUTPUT, too_large)
            size = 0
            async for chunk in response.content.iter_chunked(1 << 20):
                if size + len(chunk) > max_bytes:
                    raise JobFailed(FailureReason.BAD_OUTPUT, too_large)
                await asyncio.to_thread(_write, destination, chunk, append=size > 0)
                size += len(chunk)
        if not size:
            raise JobFailed(FailureReason.BAD_OUTPUT, "the server sent an empty clip")

    async def delete(self, job_id: str) -> bool:
        """Stop the job and free its file. False if that has to be tried again."""
        try:
            status, _ = await self._json("DELETE", f"/v1/videos/{job_id}")
        except JobFailed:
            return False
        return status in (HTTPStatus.OK, HTTPStatus.NOT_FOUND)

    @contextlib.asynccontextmanager
    async def _request(self, method: str, path: str, data: Any = None) -> AsyncIterator[aiohttp.ClientResponse]:
        try:
            async with self._session.request(method, self.url + path, data=data, allow_redirects=False) as response:
                yield response
        except aiohttp.ClientError as error:
            # aiohttp's own descriptions can hold the request's headers, and so the key.
            number = getattr(error, "errno", None) or 0
            cause = os.strerror(number) if number > 0 else type(error).__name__
            raise JobFailed(FailureReason.CONNECTION, f"cannot reach {self.url}: {cause}") from None

    async def _json(self, method: str, path: str, data: Any = None) -> tuple[int, dict[str, Any]]:
        async with self._request(method, path, data) as response:
            return response.status, await _read_json(response)

    async def _failure(self, status: int, reply: Mapping[str, Any]) -> JobFailed:
        error = reply.get("error")
        said = str((error.get("message") if isinstance(error, dict) else error) or f"HTTP {status}")
        said = (said.replace(self._api_key, "<key>") if self._api_key else said)[:300]
        if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
            cause = "refused the API key" if self._api_key else "wants an API key"
            return JobFailed(
                FailureReason.UNAUTHORIZED, f"the server {cause}; put its key in api_key_env or api_key_file"
            )
        if status == HTTPStatus.NOT_FOUND:
            return JobFailed(FailureReason.LOST, "the server no longer knows the job; it has probably restarted")
        if refusal := explain_refusal(said):
            return refusal
        if status in (429, 502, 503, 504):
            return JobFailed(FailureReason.UNAVAILABLE, f"the server is unavailable: {said}")
        if 300 <= status < 500:
            return JobFailed(FailureReason.REFUSED, f"the server refused the request: {said}")
        if (await self._json("GET", "/health"))[0] == HTTPStatus.SERVICE_UNAVAILABLE:
            return JobFailed(
                FailureReason.UNAVAILABLE, "the server's engine is dead (/health says 503); restart the server"
            )
        return JobFailed(FailureReason.SERVER_ERROR, f"the job failed on the server: {said}")


async def _read_json(response: aiohttp.ClientResponse) -> dict[str, Any]:
    reply = await read_json(response, MAX_REPLY_BYTES)
    return reply if isinstance(reply, dict) else {}


def _write(path: Path, chunk: bytes, *, append: bool) -> None:
    try:
        with path.open("ab" if append else "wb") as file:
            file.write(chunk)
    except OSError as error:
        raise JobFailed(FailureReason.STORAGE, f"cannot save the clip: {error.strerror}; free space") from error
