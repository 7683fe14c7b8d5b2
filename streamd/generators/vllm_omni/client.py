"""vLLM-Omni's asynchronous video routes. Every fault comes out as JobFailed, with its reason."""

import asyncio
import contextlib
import errno
import io
import os
import re
from collections.abc import AsyncIterator, Mapping
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path
from typing import Any

import aiohttp

from streamd.core.jobs.failures import FailureReason, JobFailed
from streamd.generators.h3_request import explain_refusal
from streamd.generators.outages import LocalFault, Outage, retry_after, saving
from streamd.system.clock import Clock
from streamd.system.replies import read_json

CONNECT_SECONDS = 10
MAX_REPLY_BYTES = 1_000_000
_JOB_ID = re.compile(r"[\w-]{1,128}")
_BUSY = (408, 429, 502, 503, 504)
_LOST = "the server no longer knows the job; it has probably restarted"
_OUR_OWN_LIMITS = (errno.EMFILE, errno.ENFILE, errno.ENOBUFS, errno.ENOMEM)


@dataclass(frozen=True)
class _Reply:
    status: int
    body: dict[str, Any]
    retry_after: float


class OmniClient:
    def __init__(self, url: str, api_key: str | None, clock: Clock) -> None:
        self.url = url
        self._clock = clock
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
        reply = await self._json("POST", "/v1/videos", form)
        if reply.status == HTTPStatus.NOT_FOUND and not isinstance(reply.body.get("error"), dict):
            raise JobFailed(
                FailureReason.REFUSED, f"{self.url} has no /v1/videos route; is it a vLLM-Omni video server?"
            )
        if reply.status != HTTPStatus.OK:
            raise await self._failure(reply)
        if not _JOB_ID.fullmatch(str(reply.body.get("id", ""))):
            raise JobFailed(
                FailureReason.BAD_OUTPUT, f"{self.url} did not answer with a job; is it a vLLM-Omni server?"
            )
        return str(reply.body["id"])

    async def poll(self, job_id: str) -> dict[str, Any]:
        """The job's record while it is queued, running or completed."""
        reply = await self._ask("GET", f"/v1/videos/{job_id}")
        if reply.status != HTTPStatus.OK or reply.body.get("status") not in ("queued", "in_progress", "completed"):
            raise await self._failure(reply)
        return reply.body

    async def has(self, job_id: str) -> bool:
        return (await self._ask("GET", f"/v1/videos/{job_id}")).status != HTTPStatus.NOT_FOUND

    async def latest(self) -> list[dict[str, Any]]:
        """The records of the server's newest jobs, newest first."""
        listed = (await self._ask("GET", "/v1/videos?order=desc&limit=100")).body.get("data")
        records = listed if isinstance(listed, list) else []
        return [
            record for record in records if isinstance(record, dict) and _JOB_ID.fullmatch(str(record.get("id", "")))
        ]

    async def download(self, job_id: str, destination: Path, max_bytes: int) -> None:
        too_large = f"the clip is larger than {max_bytes / 1e6:g} MB; raise prepare.max_clip_megabytes"
        async with self._request("GET", f"/v1/videos/{job_id}/content") as response:
            if response.status != HTTPStatus.OK:
                raise await self._failure(self._unless_turned_away(await self._read(response)))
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
        reply = await self._json("DELETE", f"/v1/videos/{job_id}")
        return reply.status == HTTPStatus.NOT_FOUND or self._unless_turned_away(reply).status == HTTPStatus.OK

    @contextlib.asynccontextmanager
    async def _request(self, method: str, path: str, data: Any = None) -> AsyncIterator[aiohttp.ClientResponse]:
        try:
            async with self._session.request(method, self.url + path, data=data, allow_redirects=False) as response:
                yield response
        except aiohttp.ClientError as error:
            # aiohttp's own descriptions can hold the request's headers, and so the key.
            number = getattr(error, "errno", None) or 0
            cause = os.strerror(number) if number > 0 else type(error).__name__
            fault = LocalFault if number in _OUR_OWN_LIMITS else Outage
            raise fault(FailureReason.CONNECTION, f"cannot reach {self.url}: {cause}") from None

    async def _json(self, method: str, path: str, data: Any = None) -> _Reply:
        async with self._request(method, path, data) as response:
            return await self._read(response)

    async def _ask(self, method: str, path: str) -> _Reply:
        """A request that may be repeated."""
        return self._unless_turned_away(await self._json(method, path))

    async def _read(self, response: aiohttp.ClientResponse) -> _Reply:
        body, seconds = await read_json(response, MAX_REPLY_BYTES), retry_after(response.headers, self._clock.date())
        return _Reply(response.status, body if isinstance(body, dict) else {}, seconds)

    def _unless_turned_away(self, reply: _Reply) -> _Reply:
        """A failed job has the same status codes as a proxy's error page, but comes with its record."""
        if (reply.status in _BUSY or reply.status >= 500) and reply.body.get("status") != "failed":
            raise Outage(FailureReason.UNAVAILABLE, self._unavailable(reply), reply.retry_after)
        # The server answers these in JSON. A proxy may give them as a page while it reloads its routes.
        if reply.status == HTTPStatus.NOT_FOUND and not reply.body:
            raise Outage(FailureReason.LOST, _LOST, reply.retry_after)
        if reply.status == HTTPStatus.OK and not reply.body:
            raise Outage(
                FailureReason.UNAVAILABLE, f"{self.url} answers with a page and not with JSON; check the proxy"
            )
        return reply

    def _unavailable(self, reply: _Reply) -> str:
        return f"the server is unavailable: {self._said(reply)}"

    def _said(self, reply: _Reply) -> str:
        error = reply.body.get("error")
        said = str((error.get("message") if isinstance(error, dict) else error) or f"HTTP {reply.status}")
        return (said.replace(self._api_key, "<key>") if self._api_key else said)[:300]

    async def _failure(self, reply: _Reply) -> JobFailed:
        status, said = reply.status, self._said(reply)
        if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
            cause = "refused the API key" if self._api_key else "wants an API key"
            return JobFailed(
                FailureReason.UNAUTHORIZED, f"the server {cause}; put its key in api_key_env or api_key_file"
            )
        if status == HTTPStatus.NOT_FOUND:
            return JobFailed(FailureReason.LOST, _LOST)
        if status in _BUSY:
            return JobFailed(FailureReason.UNAVAILABLE, self._unavailable(reply), reply.retry_after)
        if refusal := explain_refusal(said):
            return refusal
        if 300 <= status < 500:
            return JobFailed(FailureReason.REFUSED, f"the server refused the request: {said}")
        if (await self._json("GET", "/health")).status == HTTPStatus.SERVICE_UNAVAILABLE:
            return JobFailed(
                FailureReason.UNAVAILABLE, "the server's engine is dead (/health says 503); restart the server"
            )
        return JobFailed(FailureReason.SERVER_ERROR, f"the job failed on the server: {said}")


def _write(path: Path, chunk: bytes, *, append: bool) -> None:
    with saving(), path.open("ab" if append else "wb") as file:
        file.write(chunk)
