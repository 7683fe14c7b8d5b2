"""What one WebRTC viewer is sent: from the last keyframe on, skipping when it is behind, and again what it has lost."""

from collections import deque
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Protocol

from streamd.deliver.webrtc.congestion import Congestion
from streamd.deliver.webrtc.feedback import Feedback
from streamd.deliver.webrtc.rtp import HISTORY_PACKETS, SOUND_SSRC, VIDEO_SSRC, Burst, Payload, Track

CATCH_UP_FRAMES = 5
"""In the time of one. A whole GOP at once would overflow the queue of a slow link."""
CATCH_UP_TICKS = 90
"""A millisecond between their timestamps. With their own, a browser would play them slowly and stay behind."""


class Wire(Protocol):
    def __call__(self, packets: Sequence[bytes], *, rtcp: bool = False) -> bool: ...


class Viewer:
    def __init__(self, send: Wire, video_type: int | None, sound_type: int | None) -> None:
        self.rendition = 0
        self._send = send
        self._congestion = Congestion()
        self._video = None if video_type is None else Track(VIDEO_SSRC, video_type)
        self._sound = None if sound_type is None else Track(SOUND_SSRC, sound_type)
        self._started = False
        self._can_decode = False
        self._is_queue_full = False
        self._resends_left = 0
        self._backlog: deque[Burst] = deque()

    def join(self, gop: Sequence[Burst]) -> None:
        """`gop` is what the others have been sent since the last keyframe."""
        self._backlog.extend(gop)
        self._started = self._can_decode = bool(gop)

    def adapt(self, caps_kbps: Sequence[int], now: float) -> bool:
        """Call it before each keyframe. False if the link is too narrow even for the smallest rendition.

        It never steps up again, because only probing could tell that the link has recovered.
        """
        if (limit := self._congestion.limit_kbps(now)) is None:
            return True
        if not (smaller := range(self.rendition + 1, len(caps_kbps))):
            return False
        self.rendition = next((index for index in smaller if caps_kbps[index] <= limit), smaller[-1])
        if self._video:
            self._video.forget()  # The packets that it still wants would fill the link again.
        return True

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
                self._is_queue_full = not self._can_decode
            if self._is_queue_full:
                self._congestion.count_skipped(len(payloads))
            else:
                self._congestion.count_sent(len(payloads))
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

    def hear(self, feedback: Feedback) -> None:
        self._congestion.count_feedback(feedback)
        if self._video and self._can_decode and feedback.wanted:
            packets = list(islice(filter(None, map(self._video.again, feedback.wanted)), self._resends_left))
            self._resends_left -= len(packets)
            self._send(packets)
