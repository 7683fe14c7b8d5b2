"""A WebRTC process: holds its viewers' sessions, and sends each frame to all of them at its air time."""

import asyncio
import contextlib
import logging

import uvloop
from aiortc import RTCCertificate

from streamd.core.refusals import RefusalReason
from streamd.deliver.ticks import ticks
from streamd.deliver.webrtc.messages import Answer, Ended, Offer, Refusal, Start, Started
from streamd.deliver.webrtc.rtp import packetise
from streamd.deliver.webrtc.sdp import BadOffer, Terms, read_offer
from streamd.deliver.webrtc.transport import Transport
from streamd.deliver.webrtc.viewer import Viewer
from streamd.playout.feed import AiredGop
from streamd.system.clock import Clock
from streamd.system.connection import ChildDied, Connection, connect

log = logging.getLogger(__name__)

TOO_LATE_SECONDS = 0.5
SOUND_LEAD_SECONDS = 0.04
"""Chromium holds sound back about this much longer than pictures, and does not correct so small a difference."""
CERTIFICATE_SECONDS = 86_400
"""aiortc's last 30 days, and the process may well run for longer."""


class Worker:
    def __init__(self, connection: Connection, start: Start) -> None:
        self._connection = connection
        self._settings = start.settings
        self._fps = start.fps
        self._clock = Clock()
        self._gops: asyncio.Queue[AiredGop] = asyncio.Queue(maxsize=4)
        self._sessions: dict[str, asyncio.Task[None]] = {}
        self._watching: dict[Transport, Viewer] = {}
        self._certificate, self._certified = RTCCertificate.generateCertificate(), self._clock.now()

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._send_frames())
            await self._connection.send(Started())
            while True:
                match await self._connection.receive():
                    case AiredGop() as gop:
                        if self._gops.full():
                            self._gops.get_nowait()
                        self._gops.put_nowait(gop)
                    case Offer(session) as offer:
                        self._sessions[session] = tasks.create_task(self._session(offer))
                    case Ended(session) if session in self._sessions:
                        self._sessions.pop(session).cancel()

    async def _send_frames(self) -> None:
        while True:
            gop = await self._gops.get()
            for tick in ticks(gop, self._fps, 0, gop.opus) if self._sessions else ():
                if self._clock.now() > tick.air_time + TOO_LATE_SECONDS:
                    for viewer in self._watching.values():
                        viewer.skip_to_keyframe()
                    continue
                burst = packetise(tick, self._fps)
                for lead, play in ((SOUND_LEAD_SECONDS, Viewer.play_sound), (0, Viewer.play_picture)):
                    await self._clock.sleep_until(tick.air_time - lead)
                    for transport, viewer in self._watching.items():
                        if transport.connected:
                            play(viewer, burst)

    async def _session(self, offer: Offer) -> None:
        try:
            await self._serve(offer.session, read_offer(offer.sdp))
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
        transport = Transport(terms, self._certificate, on_lost=lambda sequences: viewer.resend(sequences))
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
            self._watching[transport] = viewer
            # aiortc has no state for a peer that has vanished, and aioice takes half a minute to notice.
            while transport.connected and self._clock.now() < transport.last_heard + self._settings.silence_seconds:  # noqa: ASYNC110
                await asyncio.sleep(1)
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
