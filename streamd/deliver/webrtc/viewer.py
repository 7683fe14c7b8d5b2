"""What one WebRTC viewer is sent: from a keyframe on, skipping when it is behind, and again what it has lost."""

from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Protocol

from streamd.deliver.webrtc.rtp import HISTORY_PACKETS, SOUND_SSRC, VIDEO_SSRC, Burst, Track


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

    def play_sound(self, burst: Burst) -> None:
        self._started |= burst.keyframe
        if self._sound and self._started:
            self._send(self._sound.packets(burst.sound))

    def play_picture(self, burst: Burst) -> None:
        self._started |= burst.keyframe
        self._can_decode |= burst.keyframe
        if self._video and self._can_decode:
            self._can_decode = self._send(self._video.packets(burst.video))
            # No more is sent again than was sent once: a congested path must not be answered with more traffic.
            self._resends_left = min(self._resends_left + len(burst.video), HISTORY_PACKETS // 2)
        if burst.keyframe:
            for track, timestamp in ((self._video, burst.video_timestamp), (self._sound, burst.sound_timestamp)):
                if track:
                    self._send([track.report(burst.date, timestamp)], rtcp=True)

    def skip_to_keyframe(self) -> None:
        self._can_decode = False

    def resend(self, sequences: Iterable[int]) -> None:
        if self._video and self._can_decode:
            packets = list(islice(filter(None, map(self._video.again, sequences)), self._resends_left))
            self._resends_left -= len(packets)
            self._send(packets)
