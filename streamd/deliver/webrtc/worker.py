"""A WebRTC process: holds its viewers' sessions, and sends each frame to all of them at its air time."""

import asyncio
import contextlib
import logging
from collections import deque
from collections.abc import Mapping
from dataclasses import replace

import uvloop
from aiortc import RTCCertificate

from streamd.core.refusals import RefusalReason
from streamd.deliver.ticks import Tick, ticks
from streamd.deliver.webrtc.messages import Answer, Congested, Ended, Offer, Refusal, Start, Started
from streamd.deliver.webrtc.reduced import Reducer, reduced_rendition
from streamd.deliver.webrtc.rtp import Burst, packetise
from streamd.deliver.webrtc.sdp import BadOffer, Terms, read_offer
from streamd.deliver.webrtc.transport import Transport
from streamd.deliver.webrtc.viewer import Viewer
from streamd.playout.feed import Chunk
from streamd.playout.sound import SoundPacket
from streamd.system.clock import Clock
from streamd.system.connection import ChildDied, Connection, connect

log = logging.getLogger(__name__)

TOO_LATE_SECONDS = 0.5
SOUND_LEAD_SECONDS = 0.04
"""Chromium holds sound back about this much longer than pictures, and does not correct so small a difference."""
CHUNKS_KEPT, SOUND_PACKETS_KEPT = 24, 200
"""While nobody watches they pile up, and must then reach back to a keyframe."""
TICKS_TO_REDUCE = 12
CERTIFICATE_SECONDS = 86_400
"""aiortc's last 30 days, and the process may well run for longer."""


class Worker:
    def __init__(self, connection: Connection, start: Start) -> None:
        self._connection = connection
        self._settings = start.settings
        self._fps = start.format.fps
        self._clock = Clock()
        self._format = start.format
        self._renditions = (*start.format.renditions, reduced_rendition(start.format))
        self._reduced = len(start.format.renditions)
        self._to_reduce = asyncio.Queue[Tick](TICKS_TO_REDUCE)
        self._chunks: deque[Chunk] = deque(maxlen=CHUNKS_KEPT)
        self._sound: deque[SoundPacket] = deque(maxlen=SOUND_PACKETS_KEPT)
        self._has_work = asyncio.Event()
        self._next_frame = 0
        self._gop: list[Burst] = []
        """What has been sent since the last keyframe, for a viewer who joins."""
        self._sessions: dict[str, asyncio.Task[None]] = {}
        self._watching: dict[Transport, Viewer] = {}
        self._certificate, self._certified = RTCCertificate.generateCertificate(), self._clock.now()

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._send_frames())
            tasks.create_task(self._send_reduced_frames())
            await self._connection.send(Started())
            while True:
                match await self._connection.receive():
                    case Chunk() as chunk:
                        self._chunks.append(chunk)
                        self._sound.extend(chunk.opus)
                    case Offer(session) as offer:
                        self._sessions[session] = tasks.create_task(self._session(offer))
                    case Ended(session) if session in self._sessions:
                        self._sessions.pop(session).cancel()
                if self._sessions:
                    self._has_work.set()

    async def _send_frames(self) -> None:
        while True:
            await self._has_work.wait()
            self._has_work.clear()
            while self._chunks:
                for tick in ticks(self._chunks.popleft(), self._fps, self._sound):
                    await self._send(tick)

    async def _send(self, tick: Tick) -> None:
        has_gap, self._next_frame = tick.frame != self._next_frame, tick.frame + 1
        is_late = self._clock.now() > tick.air_time + TOO_LATE_SECONDS
        if has_gap:
            self._gop = []
        if has_gap or is_late:
            for viewer in self._watching.values():
                viewer.skip_to_keyframe()
        elif tick.keyframe:
            await self._adapt()
        in_use = {0, *(viewer.rendition for viewer in self._watching.values())}
        if self._reduced in in_use and not (is_late or self._to_reduce.full()):
            self._to_reduce.put_nowait(tick)
        bursts = {index: packetise(tick, self._fps, index) for index in in_use - {self._reduced}}
        if not is_late:
            await self._play(bursts, tick.air_time)
        if tick.keyframe:
            self._gop = [bursts[0]]
        elif self._gop:
            self._gop.append(bursts[0])

    async def _send_reduced_frames(self) -> None:
        """Apart from the others, so that a slow machine delays only the viewers who need these."""
        reducer: Reducer | None = None
        next_frame = None
        while True:
            tick, picture = await self._to_reduce.get(), None
            if tick.keyframe or tick.frame == next_frame:
                reducer = reducer or await asyncio.to_thread(Reducer, self._format)
                picture = await asyncio.to_thread(reducer.reduce, tick.pictures[-1], keyframe=tick.keyframe)
            if picture:
                next_frame = tick.frame + 1
                await self._play(
                    {self._reduced: packetise(replace(tick, pictures=(picture,)), self._fps)}, tick.air_time
                )

    async def _play(self, bursts: Mapping[int, Burst], air_time: float) -> None:
        """To the viewers of those renditions."""
        for lead, play in ((SOUND_LEAD_SECONDS, Viewer.play_sound), (0, Viewer.play_picture)):
            await self._clock.sleep_until(air_time - lead)
            for transport, viewer in self._watching.items():
                if transport.connected and (burst := bursts.get(viewer.rendition)):
                    play(viewer, burst)

    async def _adapt(self) -> None:
        caps, now, news = [each.max_kbps for each in self._renditions], self._clock.now(), []
        for transport, viewer in list(self._watching.items()):
            before = viewer.rendition
            if not viewer.adapt(caps, now):
                del self._watching[transport]
                transport.give_up()
                news.append(Congested(None))
            elif viewer.rendition != before:
                news.append(Congested(self._renditions[viewer.rendition].name))
        for each in news:
            await self._connection.send(each)

    async def _session(self, offer: Offer) -> None:
        try:
            await self._serve(
                offer.session, read_offer(offer.sdp, self._format.profile, from_browser=offer.from_browser)
            )
        except BadOffer as error:
            await self._connection.send(Refusal(offer.session, RefusalReason.MALFORMED, str(error)))
        except Exception:  # Whatever one peer provokes must not take the other viewers with it.
            log.exception("a WebRTC session failed")
        finally:
            self._sessions.pop(offer.session, None)
            await self._connection.send(Ended(offer.session))

    async def _serve(self, session: str, terms: Terms) -> None:
        if self._clock.now() > self._certified + CERTIFICATE_SECONDS:
            self._certificate, self._certified = RTCCertificate.generateCertificate(), self._clock.now()
        transport = Transport(terms, self._certificate, on_feedback=lambda feedback: viewer.hear(feedback))
        viewer = Viewer(
            transport.send, *(track[1].payloadType if track else None for track in (terms.video, terms.sound))
        )
        try:
            try:
                answer = await transport.open(self._settings)
            except OSError as error:
                cause = f"cannot open a UDP port: {error.strerror}"
                return await self._connection.send(Refusal(session, RefusalReason.UNAVAILABLE, cause))
            await self._connection.send(Answer(session, answer))
            with contextlib.suppress(TimeoutError, ConnectionError):
                async with asyncio.timeout(self._settings.connect_seconds):
                    await transport.connect()
            viewer.join(self._gop)
            self._watching[transport] = viewer
            await transport.until_ended(self._settings.silence_seconds)
        finally:
            self._watching.pop(transport, None)
            await transport.close()


async def main() -> None:
    connection = await connect()
    await Worker(connection, await connection.receive()).run()


if __name__ == "__main__":
    try:
        uvloop.run(main())
    except* ChildDied:
        pass
