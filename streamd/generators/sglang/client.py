"""SGLang Diffusion's video routes. They are vLLM-Omni's, but take JSON and refuse a bad request when it is sent."""

from http import HTTPStatus
from typing import Any, Literal

from streamd.core.values.failures import FailureReason, JobFailed
from streamd.generators.h3_request import explain_refusal
from streamd.generators.server_http import Reply
from streamd.generators.vllm_omni.client import OmniClient


class SglangClient(OmniClient):
    product = "SGLang"

    async def create(self, body: dict[str, Any]) -> str:
        return await self._create(json=body)

    async def info(self, subject: Literal["model", "server"]) -> dict[str, Any]:
        """Empty if the server has no such route, or a proxy passes on only the video routes."""
        reply = await self._http.send("GET", f"/{subject}_info")
        if reply.status == HTTPStatus.UNAUTHORIZED or reply.status >= HTTPStatus.INTERNAL_SERVER_ERROR:
            raise self._http.failure(reply)
        return reply.body if reply.is_ok else {}

    def quoted(self, words: object) -> str:
        return self._http.quoted(words)

    async def _failure(self, reply: Reply) -> JobFailed:
        if reply.status == HTTPStatus.BAD_REQUEST:
            return explain_refusal(self._http.said(reply)) or self._http.failure(reply)
        if reply.body.get("status") != "failed" and reply.status != HTTPStatus.INTERNAL_SERVER_ERROR:
            return self._http.failure(reply)
        if not await self._is_healthy():
            cause = "the server is warming up or broken (/health says 503); restart it if that lasts"
            return JobFailed(FailureReason.UNAVAILABLE, cause)
        cause = f"the job failed on the server, which gives the reason only in its own log ({self._http.said(reply)})"
        return JobFailed(FailureReason.SERVER_ERROR, cause)
