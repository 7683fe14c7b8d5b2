"""When a function's pieces arrive, and so from when its clip can air without ever waiting for one."""

from collections import deque
from itertools import pairwise
from typing import NamedTuple

from streamd.media.size import Size

SAFETY = 1.25
IN_THE_ENCODER_SECONDS = 0.75
"""Frames go to air in parts of a quarter of a second, and the encoder holds back up to a dozen more."""
FOR_THE_SOUND_SECONDS = 1.1
"""A GOP's sound must be whole before its first frame airs."""
AT_THE_END_SECONDS = 1.5
"""The last GOP airs only once the clip is stored."""


class Arrival(NamedTuple):
    footage: float
    """The seconds of the clip that are then in hand."""
    time: float


class PieceTimes:
    def __init__(self, frames_asked: int) -> None:
        self._lengths = deque([frames_asked], maxlen=2)
        self._last: dict[Size, list[Arrival]] = {}

    @property
    def expected_frames(self) -> int | None:
        """A clip's GOPs are laid out before its first airs, so one of unknown length cannot air early."""
        return self._lengths[0] if self._lengths[0] == self._lengths[-1] else None

    def record(self, size: Size, arrivals: list[Arrival], frames: int) -> None:
        """Of a whole clip. Its last arrival is the function's end."""
        self._lengths.append(frames)
        self._last[size] = arrivals

    def is_in_time(self, size: Size, arrivals: list[Arrival], seconds: float, *, has_all_sound: bool) -> bool:
        """Whether a clip of so many `seconds` may air from its latest arrival, by its own pace and the last clip's."""
        margin = IN_THE_ENCODER_SECONDS if has_all_sound else FOR_THE_SOUND_SECONDS
        waits = [*_at_its_pace(arrivals, seconds), *_as_before(self._last.get(size, []), arrivals[-1].footage)]
        return bool(waits) and all(
            SAFETY * wait <= min(in_hand - margin, seconds - AT_THE_END_SECONDS) for in_hand, wait in waits
        )


def _at_its_pace(arrivals: list[Arrival], seconds: float) -> list[tuple[float, float]]:
    """For the next piece and the last: the footage that is in hand before it, and the wait until it comes."""
    if len(arrivals) < 2 or (latest := arrivals[-1]).footage >= seconds:
        return []
    pace = max((latest.time - each.time) / (latest.footage - each.footage) for each in (arrivals[0], arrivals[-2]))
    piece, left = latest.footage - arrivals[-2].footage, seconds - latest.footage
    return [(latest.footage, pace * min(piece, left)), (max(latest.footage, seconds - piece), pace * left)]


def _as_before(earlier: list[Arrival], footage: float) -> list[tuple[float, float]]:
    """The same for every later piece of an earlier clip."""
    if not (passed := [each for each in earlier[:-1] if each.footage <= footage]):
        return []
    rest = earlier[len(passed) - 1 :]
    return [(before.footage, after.time - passed[-1].time) for before, after in pairwise(rest)]
