"""What one WebRTC viewer is sent: from the last keyframe on, skipping when it is behind, and again what it has lost."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Protocol

from streamd.deliver.webrtc.rtp import HISTORY_PACKETS, SOUND_SSRC, VIDEO_SSRC, Burst, Payload, Track

CATCH_UP_FRAMES = 5
"""In the time of one. A whole GOP at once would overflow the queue of a slow link."""
CATCH_UP_TICKS = 90
"""A millisecond between their timestamps. With their own, a browser would play them slowly and stay behind."""


class Wire(Protocol):
    def __call__(self, packets: Sequence[bytes], *, rtcp: bool = False) -> bool: ...


class Viewer:
    def __init__(self, send: Wire, video_type: int | None, sound_type: int | None) -> None:
        self._send = send
        self._video = None if video_type is None else Track(VIDEO_SSRC, video_type)
        self._sound = None if sound_type is None else Track(SOUND_SSRC, sound_type)
        self._started = False
        self._can_decode = False
        self._resends_left = 0
        self._backlog: deque[Burst] = deque()

    def join(self, gop: Sequence[Burst]) -> None:
        """`gop` is what the others have been sent since the last keyframe."""
        self._backlog.extend(gop)
        self._started = self._can_decode = bool(gop)

    def play_sound(self, burst: Burst) -> None:
        self._started |= burst.keyframe
        if self._sound and self._started:
            self._send(self._sound.packets(burst.sound))

    def play_picture(self, burst: Burst) -> None:
        self._started |= burst.keyframe
        self._can_decode |= burst.keyframe
        if burst.keyframe:
            self._backlog.clear()
        is_first = bool(self._backlog) and self._backlog[0].keyframe
        for payloads in self._catching_up(burst) if self._backlog else [burst.video]:
            if self._video and self._can_decode:
                self._can_decode = self._send(self._video.packets(payloads))
                # No more is sent again than was sent once: a congested path must not be answered with more traffic.
                self._resends_left = min(self._resends_left + len(payloads), HISTORY_PACKETS // 2)
        if burst.keyframe or is_first:
            for track, timestamp in ((self._video, burst.video_timestamp), (self._sound, burst.sound_timestamp)):
                if track:
                    self._send([track.report(burst.date, timestamp)], rtcp=True)

    def _catching_up(self, live: Burst) -> Iterator[Sequence[Payload]]:
        """The next frames of the backlog, timed so that the last of them shows when the live one would."""
        self._backlog.append(live)
        for later in reversed(range(min(len(self._backlog), CATCH_UP_FRAMES))):
            timestamp = (live.video_timestamp - later * CATCH_UP_TICKS) % 2**32
            yield [(timestamp, marker, data) for _, marker, data in self._backlog.popleft().video]

    def skip_to_keyframe(self) -> None:
        self._can_decode = False

    def resend(self, sequences: Iterable[int]) -> None:
        if self._video and self._can_decode:
            packets = list(islice(filter(None, map(self._video.again, sequences)), self._resends_left))
            self._resends_left -= len(packets)
            self._send(packets)
