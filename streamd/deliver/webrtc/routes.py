"""WHEP (draft-ietf-wish-whep-03), without trickle ICE: the answer holds every candidate, and the offer needs none."""

import json
from collections.abc import Callable, Iterator

from aiohttp import web

from streamd.core.refusals import RefusalReason
from streamd.deliver.webrtc import trickle
from streamd.deliver.webrtc.messages import Refusal
from streamd.deliver.webrtc.output import WebRtcOutput

SDP = "application/sdp"
CORS = {
    "Access-Control-Allow-Origin": "*",
    "Access-Control-Allow-Methods": "POST, PATCH, DELETE, GET, HEAD, OPTIONS",
    "Access-Control-Allow-Headers": "Authorization, Content-Type, If-Match",
    "Access-Control-Expose-Headers": "Location, ETag, Link, Retry-After",
    "Cache-Control": "no-store",
}


class WhepRoutes:
    def __init__(self, output: WebRtcOutput, limited_address: Callable[[web.Request], str | None]) -> None:
        """`limited_address` gives the address whose share a request counts against, if any."""
        self._output = output
        self._limited_address = limited_address

    def table(self) -> list[web.RouteDef]:
        return [
            web.post("/whep", self._offer),
            web.get("/whep", self._nothing, allow_head=False),
            web.head("/whep", self._head),
            web.options("/whep", self._options),
            web.get("/whep/{session}", self._nothing),
            web.delete("/whep/{session}", self._delete),
            web.patch("/whep/{session}", self._patch),
            web.options("/whep/{session}", self._options),
        ]

    async def _offer(self, request: web.Request) -> web.Response:
        if request.content_type != SDP:
            raise web.HTTPUnsupportedMediaType(text=f"send the offer as {SDP}", headers=CORS)
        address = self._limited_address(request)
        sdp = (await request.read()).decode(errors="replace")
        reply = await self._output.offer(sdp, address, from_browser="Origin" in request.headers)
        if isinstance(reply, Refusal):
            if reply.reason is RefusalReason.UNAVAILABLE:
                raise web.HTTPServiceUnavailable(text=reply.message, headers={**CORS, "Retry-After": "5"})
            raise web.HTTPBadRequest(text=reply.message, headers=CORS)
        # Relative, so that it holds behind a proxy that serves the channel under a prefix.
        headers = [*CORS.items(), ("Location", f"whep/{reply.session}"), *self._ice_servers()]
        headers.append(("ETag", f'"{reply.session}"'))  # MediaMTX refuses an answer without one.
        return web.Response(status=201, body=reply.sdp.encode(), content_type=SDP, headers=headers)

    async def _options(self, request: web.Request) -> web.Response:
        return web.Response(headers=[*CORS.items(), ("Accept-Post", SDP), *self._ice_servers()])

    async def _head(self, request: web.Request) -> web.Response:
        return web.Response(content_type=SDP, headers=CORS)

    async def _nothing(self, request: web.Request) -> web.Response:
        if "session" in request.match_info:
            self._require_session(request)
        return web.Response(status=204, headers=CORS)

    async def _patch(self, request: web.Request) -> web.Response:
        """Trickled candidates are taken and ignored, as those in an offer are. Some clients give up on a refusal."""
        fragment = (await request.read()).decode(errors="replace")
        session, expected = self._require_session(request), request.headers.get("If-Match")
        if expected not in (f'"{session}"', "*", '"*"'):
            refusal = web.HTTPPreconditionFailed if expected else web.HTTPPreconditionRequired
            raise refusal(text="send the session's ETag in If-Match", headers=CORS)
        if request.content_type != "application/trickle-ice-sdpfrag":
            raise web.HTTPUnsupportedMediaType(text="send application/trickle-ice-sdpfrag", headers=CORS)
        if not trickle.is_fragment(fragment):
            raise web.HTTPBadRequest(text="the body holds no ICE candidates or credentials", headers=CORS)
        if trickle.is_restart(fragment, self._output.credentials(session)):
            raise web.HTTPUnprocessableEntity(text="ICE restarts are not supported; start a new session", headers=CORS)
        return web.Response(status=204, headers=CORS)

    async def _delete(self, request: web.Request) -> web.Response:
        await self._output.end(self._require_session(request))
        return web.Response(headers=CORS)

    def _require_session(self, request: web.Request) -> str:
        if not self._output.has(session := request.match_info["session"]):
            raise web.HTTPNotFound(text="no such session", headers=CORS)
        return session

    def _ice_servers(self) -> Iterator[tuple[str, str]]:
        for server in self._output.settings.ice_servers:
            link = f'<{server.url}>; rel="ice-server"'
            if server.username is not None:
                link += f"; username={json.dumps(server.username)}; credential={json.dumps(server.credential)}"
            yield "Link", link
