"""Publishes each part at its first frame's air time."""

import asyncio
import gzip
import hashlib
import secrets
from collections.abc import Callable

from streamd.deliver.hls import fmp4, playlist
from streamd.deliver.hls.parts import PartBuilder
from streamd.deliver.hls.plain_players import PlainPlayers
from streamd.deliver.hls.window import TARGET_DURATION, Part, Segment, Window
from streamd.media.format import Format, Gop
from streamd.playout.feed import Feed
from streamd.store.sequences import Start
from streamd.system.clock import Clock

QUEUE_DEPTH = 16
BLOCK_SECONDS = 3 * TARGET_DURATION


class HlsOutput:
    def __init__(self, format: Format, slate: Gop, start: Start, subtitle_language: str | None = None) -> None:
        keyframes = [frames[0] for frames in slate.video]
        self.format = format
        self.token = secrets.token_hex(4)
        self.plain_players = PlainPlayers()
        self.window = Window(format.fps, start.discontinuity, start.sequence)
        self.renditions = [each.name for each in format.renditions] + [playlist.SUBTITLES] * bool(subtitle_language)
        self.multivariant = playlist.multivariant(format, [*map(fmp4.codecs, keyframes)], subtitle_language).encode()
        self.init_segments = list(map(fmp4.init_segment, format.renditions, keyframes))
        self.init_token = hashlib.sha256(b"".join(self.init_segments)).hexdigest()[:16]
        self._playlists: dict[tuple[int, bool], bytes] = {}
        self._published = asyncio.Event()

    async def run(self, feed: Feed, clock: Clock) -> None:
        builder = PartBuilder(self.format)
        with feed.subscribe("hls", QUEUE_DEPTH) as chunks:
            while True:
                for air_time, segment, part in builder.add(await chunks.get()):
                    await clock.sleep_until(air_time)
                    self.publish(segment, part)

    def publish(self, segment: Segment, part: Part) -> None:
        self.window.add(segment, part)
        self._playlists.clear()
        self._published.set()
        self._published = asyncio.Event()

    def playlist(self, rendition: int, *, zipped: bool = False) -> bytes:
        """Written and zipped once for each part, however many viewers ask."""
        if (rendition, zipped) not in self._playlists:
            others = [other for index, other in enumerate(self.renditions) if index != rendition]
            init_token = self.init_token if rendition < len(self.init_segments) else None
            text = playlist.media(self.window, self.token, init_token, others).encode()
            self._playlists[rendition, zipped] = gzip.compress(text, 4) if zipped else text
        return self._playlists[rendition, zipped]

    async def wait_until(self, condition: Callable[[], bool]) -> bool:
        """Hold a request until a publication makes `condition` true. False if that takes too long."""
        try:
            async with asyncio.timeout(BLOCK_SECONDS):
                while not condition():
                    await self._published.wait()
        except TimeoutError:
            return False
        return True
