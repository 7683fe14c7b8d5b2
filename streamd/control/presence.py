"""The ways in which a viewer shows, for idling and for the count. Those behind a push target cannot be seen."""

import asyncio

from aiohttp import web
from aiohttp.typedefs import Handler

from streamd.control.http.clients import Clients
from streamd.core.channel import ChannelCore
from streamd.deliver.hls.plain_players import OWN_PAGE_HEADER
from streamd.deliver.hls.playlist import MEDIA_PLAYLIST
from streamd.deliver.webrtc.output import WebRtcOutput
from streamd.system.clock import Clock

UNATTENDED_PATHS = ("/healthz", "/readyz", "/clips/", "/static/", "/api/bot/")
SESSION_CHECK_SECONDS = 1


class Presence:
    def __init__(self, core: ChannelCore, webrtc: WebRtcOutput, clients: Clients, clock: Clock) -> None:
        self._core = core
        self._webrtc = webrtc
        self._clients = clients
        self._clock = clock

    @web.middleware
    async def on_request(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        """Pages and HLS players keep sending requests. Health checks, shared clips and unknown routes do not count."""
        if request.match_info.http_exception is None and not request.path.startswith(UNATTENDED_PATHS):
            self._core.idling.wake()
            is_playlist = "rendition" in request.match_info and request.path.endswith(MEDIA_PLAYLIST)
            if is_playlist and OWN_PAGE_HEADER not in request.headers:
                self._core.audience.fetched(self._clients.address_of(request), self._clock.now())
        return await handler(request)

    async def run(self) -> None:
        """A WHEP client makes no request once it is playing."""
        while True:
            if self._webrtc.sessions:
                self._core.idling.wake()
            await asyncio.sleep(SESSION_CHECK_SECONDS)
