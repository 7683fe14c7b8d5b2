"""Whether anybody is watching with a player that would give up if its connection were refused."""

import asyncio
import re
from collections import deque

from aiohttp import web

AGENTS = re.compile("Lavf|mpv|VLC|Mozilla")
"""ffmpeg and the players built on it, VLC, and hls.js in a browser."""
OWN_PAGE_HEADER = "Streamd-Page"
"""The viewer page sends it, because that page tries again for ever."""
RELOAD_SECONDS = 3
REQUESTS_KEPT = 64


class PlainPlayers:
    def __init__(self) -> None:
        self._requests: deque[tuple[float, asyncio.Transport | None]] = deque(maxlen=REQUESTS_KEPT)

    def note(self, request: web.Request) -> None:
        """Call it with each request for a media playlist."""
        if AGENTS.search(request.headers.get("User-Agent", "")) and OWN_PAGE_HEADER not in request.headers:
            connection = request.transport if request.keep_alive else None
            self._requests.append((asyncio.get_running_loop().time(), connection))

    def present(self) -> bool:
        """A player that has closed the connection which it meant to keep has left."""
        since = asyncio.get_running_loop().time() - RELOAD_SECONDS
        return any(at > since and not (connection and connection.is_closing()) for at, connection in self._requests)
