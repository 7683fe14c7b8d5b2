"""A push process: one connection to one target. It ends at the first fault, and the daemon starts another.

It is a process because PyAV holds the GIL while it connects, and has no time limit on a write.
"""

import contextlib
import time
from collections import deque
from fractions import Fraction

import av

from streamd.deliver.push.certificates import BadCertificate, explaining_refusals, trust_options
from streamd.deliver.push.messages import Broke, Ready, Sent, Target
from streamd.deliver.push.padding import Padding
from streamd.deliver.ticks import Tick, ticks
from streamd.media import h264
from streamd.media.format import SAMPLE_RATE
from streamd.playout.feed import Chunk
from streamd.system.connection import BlockingConnection

LONGEST_CONNECTION_SECONDS = 2**31 // 1000 - 60
"""After 24.8 days FFmpeg's FLV timestamps fall back to zero, and a target then stops passing the stream on."""


class RtmpSession:
    """Connects at the first frame. Its timestamps start from zero."""

    def __init__(self, target: Target, first_frame: int) -> None:
        options = {"flvflags": "no_duration_filesize", "flush_packets": "1", "tcp_nodelay": "1"}
        self._connecting = contextlib.ExitStack()
        if target.url.startswith("rtmps:"):
            options |= self._connecting.enter_context(trust_options(target.ca_file))
            self._connecting.enter_context(explaining_refusals())
        self._container = av.open(target.url, "w", format="flv", container_options=options)
        self._video = self._container.add_mux_stream("h264", target.fps, width=target.width, height=target.height)
        # This encoder is never fed: the muxer only takes the stream's header from it.
        codec = "aac" if target.sound == "aac" else "libopus"
        self._sound = self._container.add_stream(codec, SAMPLE_RATE, layout="stereo")
        self._fps = target.fps
        self._padding = Padding(target.constant_kbps, target.fps)
        self._first_frame = first_frame

    def is_spent(self, frame: int) -> bool:
        return frame - self._first_frame >= LONGEST_CONNECTION_SECONDS * self._fps

    def close(self) -> None:
        self._container.close()

    def send(self, tick: Tick) -> None:
        picture = self._padding.picture_of(tick)
        self._mux(self._video, h264.to_annex_b(picture), tick.frame - self._first_frame, self._fps, tick.keyframe)
        for packet in tick.sound:
            if (pts := packet.pts - self._first_frame * SAMPLE_RATE // self._fps) >= 0:
                self._mux(self._sound, packet.data, pts, SAMPLE_RATE, keyframe=True)

    def _mux(self, stream: av.stream.Stream, data: bytes, pts: int, rate: int, keyframe: bool) -> None:
        packet: av.Packet[av.stream.Stream] = av.Packet(data)
        packet.stream, packet.time_base, packet.is_keyframe = stream, Fraction(1, rate), keyframe
        packet.pts = packet.dts = pts
        with self._connecting:  # It is empty after the first packet.
            self._container.mux(packet)


def push(chunk: Chunk, target: Target, session: RtmpSession | None) -> RtmpSession:
    """Sends each frame at its air time. Returns the connection for the next chunk."""
    if session and chunk.starts_gop and session.is_spent(chunk.first_frame):
        session.close()
        session = None
    session = session or RtmpSession(target, chunk.first_frame)
    for tick in ticks(chunk, target.fps, deque(chunk.aac if target.sound == "aac" else chunk.opus)):
        time.sleep(max(0, tick.air_time - time.monotonic()))
        session.send(tick)
    return session


def main() -> None:
    connection = BlockingConnection()
    target: Target = connection.receive()
    connection.send(Ready())
    session = None
    try:
        while True:
            session = push(connection.receive(), target, session)
            connection.send(Sent())
    except BadCertificate as error:
        connection.send(Broke(str(error)))
    except Exception as error:
        # Never the whole error: it holds the URL, and so the key.
        connection.send(Broke(getattr(error, "strerror", None) or type(error).__name__))


if __name__ == "__main__":
    main()
