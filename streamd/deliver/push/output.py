"""The daemon's side of one push target."""

import asyncio
import ssl
import time
from dataclasses import replace
from functools import partial

from streamd.deliver.push.messages import Broke, Target
from streamd.media.format import Format
from streamd.playout.feed import Feed
from streamd.settings.model import PushSettings
from streamd.system.children import ChildDied, Connection, supervise

QUEUE_DEPTH = 8
STALE_SECONDS = 5.0


class PushOutput:
    def __init__(self, settings: PushSettings, key: str | None, format: Format) -> None:
        self.name = settings.name
        self.up: bool | None = None
        self.problem: str | None = None
        self.reconnects = 0
        self._stall_seconds = settings.stall_seconds
        self._rendition = [rendition.name for rendition in format.renditions].index(settings.rendition or format.name)
        picture = format.renditions[self._rendition]
        url = f"{settings.url.rstrip('/')}/{key}" if key else settings.url
        # The FFmpeg in PyAV's wheel does not know where this system keeps its certificates.
        ca_file = str(settings.ca_file or ssl.get_default_verify_paths().cafile or "") or None
        self._target = Target(url, ca_file, settings.sound, format.fps, picture.width, picture.height)

    async def run(self, feed: Feed) -> None:
        await supervise(f"push to {self.name}", "streamd.deliver.push.worker", partial(self._serve, feed), self._broke)

    async def _serve(self, feed: Feed, connection: Connection) -> None:
        try:
            await connection.send(self._target)
            await connection.receive()
            # Subscribing only now means that each connection starts at a keyframe that has yet to air.
            with feed.subscribe(f"push-{self.name}", QUEUE_DEPTH) as queue:
                while True:
                    gop = await queue.get()
                    if gop.air_time < time.monotonic() - STALE_SECONDS:
                        continue
                    async with asyncio.timeout(self._stall_seconds):
                        await connection.send(replace(gop, video=(gop.video[self._rendition],)))
                        reply = await connection.receive()
                    if isinstance(reply, Broke):
                        raise ChildDied(reply.cause)
                    self.up, self.problem = True, None
        except TimeoutError:
            raise ChildDied(f"the target took nothing for {self._stall_seconds:g} s") from None

    def _broke(self, cause: str) -> None:
        self.up, self.problem = False, cause
        self.reconnects += 1
