"""Cuts committed GOPs into parts, and publishes each at its first frame's air time."""

import asyncio
import gzip
import hashlib
import itertools
import secrets
from collections import deque
from collections.abc import Callable, Iterator

from streamd.deliver.hls import fmp4, playlist
from streamd.deliver.hls.plain_players import PlainPlayers
from streamd.deliver.hls.window import TARGET_DURATION, Part, Segment, Window, split_into_parts
from streamd.media.format import Format, Gop
from streamd.playout.feed import AiredGop, Feed
from streamd.playout.sound import SoundPacket
from streamd.store.sequences import Start
from streamd.system.clock import Clock

QUEUE_DEPTH = 16
BLOCK_SECONDS = 3 * TARGET_DURATION


class HlsOutput:
    def __init__(self, format: Format, slate: Gop, start: Start) -> None:
        keyframes = [frames[0] for frames in slate.video]
        self.format = format
        self.token = secrets.token_hex(4)
        self.plain_players = PlainPlayers()
        self.window = Window(format.fps, start.discontinuity, start.sequence)
        self.multivariant = playlist.multivariant(format, [fmp4.codecs(keyframe) for keyframe in keyframes]).encode()
        self.init_segments = list(map(fmp4.init_segment, format.renditions, keyframes))
        self.init_token = hashlib.sha256(b"".join(self.init_segments)).hexdigest()[:16]
        self._playlists: dict[tuple[int, bool], bytes] = {}
        self._published = asyncio.Event()
        self._sound: deque[SoundPacket] = deque()
        self._fragment_numbers = itertools.count(1)

    async def run(self, feed: Feed, clock: Clock) -> None:
        with feed.subscribe("hls", QUEUE_DEPTH) as queue:
            while True:
                gop = await queue.get()
                segment = Segment(gop.sequence, gop.programme_date, gop.frames)
                for air_time, part in self.cut(gop):
                    await clock.sleep_until(air_time)
                    self.publish(segment, part)

    def cut(self, gop: AiredGop) -> Iterator[tuple[float, Part]]:
        """The GOP's parts with their air times. Sound that the encoder has not yet let out joins a later part."""
        fps = self.format.fps
        self._sound.extend(gop.aac)
        for span in split_into_parts(gop.frames, fps):
            end = (gop.first_frame + span.stop) * self.format.samples_per_frame
            sound = []
            while self._sound and self._sound[0].pts < end:
                sound.append(self._sound.popleft())
            number, first = next(self._fragment_numbers), gop.first_frame + span.start
            fragments = (
                fmp4.fragment(number, first, fps, frames[span.start : span.stop], sound, keyframe=span.start == 0)
                for frames in gop.video
            )
            yield gop.air_time + span.start / fps, Part(len(span), tuple(fragments))

    def publish(self, segment: Segment, part: Part) -> None:
        self.window.add(segment, part)
        self._playlists.clear()
        self._published.set()
        self._published = asyncio.Event()

    def playlist(self, rendition: int, *, zipped: bool = False) -> bytes:
        """Written and zipped once for each part, however many viewers ask."""
        if (rendition, zipped) not in self._playlists:
            others = [other for index, other in enumerate(self.format.renditions) if index != rendition]
            text = playlist.media(self.window, self.token, self.init_token, others).encode()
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
