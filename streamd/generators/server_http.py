"""HTTP to a generator's server. Every fault comes out as JobFailed, with its reason, and no message holds the key."""

import asyncio
import base64
import contextlib
import errno
import os
import re
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path
from typing import Any

import aiohttp
from yarl import URL

from streamd.core.values.failures import FailureReason, JobFailed
from streamd.generators.outages import LocalFault, Outage, Unanswered, retry_after, saving
from streamd.system.clock import Clock
from streamd.system.plain_text import one_line
from streamd.system.replies import read_json

CONNECT_SECONDS = 10
MAX_REPLY_BYTES = 4_000_000
"""ComfyUI's queue holds the whole graph of every job."""
MAX_QUOTED_CHARACTERS = 300
JOB_ID = re.compile(r"[\w-]{1,128}")
LOST = "the server no longer knows the job; it has probably restarted"
_BUSY = (408, 429, 502, 503, 504)
_OUR_OWN_LIMITS = (errno.EMFILE, errno.ENFILE, errno.ENOBUFS, errno.ENOMEM)
_NEVER_SENT = (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError)


@dataclass(frozen=True)
class Reply:
    status: int
    body: dict[str, Any]
    headers: Mapping[str, str]
    retry_after: float

    @property
    def is_ok(self) -> bool:
        return HTTPStatus.OK <= self.status < HTTPStatus.MULTIPLE_CHOICES


class ServerHttp:
    """A `target` is a path on the server, or a whole address. The key goes to the server's own origin alone."""

    def __init__(
        self,
        url: str,
        api_key: str | None,
        clock: Clock,
        key_header: tuple[str, str] | None = None,
        also_busy: Sequence[int] = (),
    ) -> None:
        """`key_header` is a header's name and what precedes the key in it. `also_busy` are statuses that will pass."""
        self._busy = (*_BUSY, *also_busy)
        self.url = url
        self._clock = clock
        self._api_key = api_key
        name, prefix = key_header or ("Authorization", "Bearer ")
        self._key_header = {name: prefix + api_key} if api_key else {}
        # No read timeout: a server answers nothing while it encodes a clip. The job's deadline is the limit.
        self._session = aiohttp.ClientSession(
            timeout=aiohttp.ClientTimeout(total=None, sock_connect=CONNECT_SECONDS),
            # Servers drop idle connections after 5 s, and a POST cannot safely be repeated.
            connector=aiohttp.TCPConnector(keepalive_timeout=2),
        )

    async def close(self) -> None:
        await self._session.close()

    def is_own(self, address: str) -> bool:
        return _origin(address) == _origin(self.url)

    async def send(self, method: str, target: str, headers: Mapping[str, str] | None = None, **content: Any) -> Reply:
        """The reply, whatever it is."""
        address = self._address(target)
        headers = {**(headers or {}), **(self._key_header if self.is_own(address) else {})}
        async with self._request(method, address, headers=headers, allow_redirects=False, **content) as response:
            return await self._read(response)

    async def ask(self, method: str, target: str, **content: Any) -> Reply:
        """For a request that may be repeated, and is answered in JSON."""
        return self.unless_turned_away(await self.send(method, target, **content))

    async def submit(self, target: str, **content: Any) -> Reply:
        """A POST that starts a job. A proxy that gave up waiting may have passed it on all the same."""
        reply = await self.send("POST", target, **content)
        if reply.status in (HTTPStatus.BAD_GATEWAY, HTTPStatus.GATEWAY_TIMEOUT):
            raise Unanswered(FailureReason.UNAVAILABLE, self._unavailable(reply), reply.retry_after)
        return reply

    async def download(
        self, target: str, destination: Path, max_bytes: int, explain: Callable[[Reply], Awaitable[JobFailed]]
    ) -> None:
        """A whole address is a file store's, which may redirect and never gets the key."""
        too_large = f"the clip is larger than {max_bytes / 1e6:g} MB; raise prepare.max_clip_megabytes"
        options = {"headers": self._key_header, "allow_redirects": False} if target.startswith("/") else {}
        async with self._request("GET", self._address(target), **options) as response:
            if response.status != HTTPStatus.OK:
                raise await explain(self.unless_turned_away(await self._read(response)))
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

    def websocket(self, path: str, max_bytes: int) -> contextlib.AbstractAsyncContextManager[Any]:
        """Its faults are aiohttp's own."""
        return self._session.ws_connect(self.url + path, headers=self._key_header, max_msg_size=max_bytes)

    def unless_turned_away(self, reply: Reply) -> Reply:
        """A failed job may have the same status codes as a proxy's error page, but comes with its record."""
        if (reply.status in self._busy or reply.status >= 500) and reply.body.get("status") != "failed":
            raise Outage(FailureReason.UNAVAILABLE, self._unavailable(reply), reply.retry_after)
        # The servers answer these in JSON. A proxy may give them as a page while it reloads its routes.
        if reply.status == HTTPStatus.NOT_FOUND and not reply.body:
            raise Outage(FailureReason.LOST, LOST, reply.retry_after)
        if reply.status == HTTPStatus.OK and not reply.body:
            raise Outage(
                FailureReason.UNAVAILABLE, f"{self.url} answers with a page and not with JSON; check the proxy"
            )
        return reply

    def failure_by_status(self, reply: Reply) -> JobFailed | None:
        """For the statuses that mean the same on every kind of server."""
        if reply.status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
            cause = "refused the API key" if self._api_key else "wants an API key"
            return JobFailed(
                FailureReason.UNAUTHORIZED, f"the server {cause}; put its key in api_key_env or api_key_file"
            )
        if reply.status == HTTPStatus.NOT_FOUND:
            return JobFailed(FailureReason.LOST, LOST)
        if reply.status in self._busy:
            return JobFailed(FailureReason.UNAVAILABLE, self._unavailable(reply), reply.retry_after)
        return None

    def failure(self, reply: Reply) -> JobFailed:
        if failure := self.failure_by_status(reply):
            return failure
        if 300 <= reply.status < 500:
            return JobFailed(FailureReason.REFUSED, f"the server refused the request: {self.said(reply)}")
        return JobFailed(FailureReason.SERVER_ERROR, f"the job failed on the server: {self.said(reply)}")

    def said(self, reply: Reply) -> str:
        error = reply.body.get("error") or reply.body.get("detail")
        if isinstance(error, list):  # As FastAPI reports fields that fail validation.
            faults = (entry for entry in error if isinstance(entry, dict))
            error = "; ".join(f"{_last(fault.get('loc'))}: {fault.get('msg')}" for fault in faults)
        return self.quoted((error.get("message") if isinstance(error, dict) else error) or f"HTTP {reply.status}")

    def quoted(self, words: object) -> str:
        """A server's words, fit for a log line."""
        text = str(words).replace(self._api_key, "<key>") if self._api_key else str(words)
        return one_line(text[: 2 * MAX_QUOTED_CHARACTERS])[:MAX_QUOTED_CHARACTERS]

    def _address(self, target: str) -> str:
        return self.url + target if target.startswith("/") else target

    @contextlib.asynccontextmanager
    async def _request(self, method: str, address: str, **options: Any) -> AsyncIterator[aiohttp.ClientResponse]:
        # A file store's address may be signed, and must then be sent exactly as it came.
        own = self.is_own(address)
        try:
            async with self._session.request(method, URL(address, encoded=not own), **options) as response:
                yield response
        except aiohttp.ClientError as error:
            # aiohttp's own descriptions can hold the request's headers, and so the key.
            number = getattr(error, "errno", None) or 0
            cause = os.strerror(number) if number > 0 else type(error).__name__
            fault = (
                LocalFault if number in _OUR_OWN_LIMITS else Outage if isinstance(error, _NEVER_SENT) else Unanswered
            )
            where = self.url if own else _origin(address)
            raise fault(FailureReason.CONNECTION, f"cannot reach {where}: {cause}") from None

    async def _read(self, response: aiohttp.ClientResponse) -> Reply:
        body, seconds = await read_json(response, MAX_REPLY_BYTES), retry_after(response.headers, self._clock.date())
        return Reply(response.status, body if isinstance(body, dict) else {}, response.headers, seconds)

    def _unavailable(self, reply: Reply) -> str:
        return f"the server is unavailable: {self.said(reply)}"


def png_as_url(png: bytes) -> str:
    return data_url("image/png", png)


def data_url(media_type: str, data: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(data).decode()}"


def web_address(value: object) -> str | None:
    """`value`, if it is an HTTP or HTTPS address."""
    is_address = isinstance(value, str) and re.fullmatch(r"https?://\S{1,8000}", value) and _origin(value)
    return str(value) if is_address else None


def _origin(address: str) -> str | None:
    try:
        return str(URL(address).origin())
    except ValueError:
        return None


def _last(location: object) -> object:
    return location[-1] if isinstance(location, list) and location else "the request"


def _write(path: Path, chunk: bytes, *, append: bool) -> None:
    with saving(), path.open("ab" if append else "wb") as file:
        file.write(chunk)
