"""The ways in which a viewer shows, for idling. Viewers behind a push target cannot be seen at all."""

import asyncio

from aiohttp import web
from aiohttp.typedefs import Handler

from streamd.core.channel import ChannelCore
from streamd.deliver.webrtc.output import WebRtcOutput

UNATTENDED_PATHS = ("/healthz", "/readyz", "/clips/", "/static/", "/api/bot/")
SESSION_CHECK_SECONDS = 1


class Presence:
    def __init__(self, core: ChannelCore, webrtc: WebRtcOutput) -> None:
        self._core = core
        self._webrtc = webrtc

    @web.middleware
    async def on_request(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        """Pages and HLS players keep sending requests. Health checks, shared clips and unknown routes do not count."""
        if request.match_info.http_exception is None and not request.path.startswith(UNATTENDED_PATHS):
            self._core.idling.wake()
        return await handler(request)

    async def run(self) -> None:
        """A WHEP client makes no request once it is playing."""
        while True:
            if self._webrtc.sessions:
                self._core.idling.wake()
            await asyncio.sleep(SESSION_CHECK_SECONDS)
