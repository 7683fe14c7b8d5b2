"""The channel's format, and the GOP: the unit that is buffered and aired."""

import hashlib
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate, pairwise
from typing import Literal

from streamd.media import h264

SAMPLE_RATE = 48_000
CHANNELS = 2
BYTES_PER_SAMPLE = 2 * CHANNELS
SOUND_KBPS = 128
RATE_BUFFER_SECONDS = 0.25
"""How far the picture may run ahead of its cap on the bit rate, as a keyframe does."""

Profile = Literal["high", "baseline"]
"""Of H.264. Neither has B-frames."""


@dataclass(frozen=True)
class Rendition:
    width: int
    height: int
    max_kbps: int

    @property
    def name(self) -> str:
        return f"{self.height}p"


@dataclass(frozen=True)
class Format:
    """What every clip is conformed to. The first rendition is the full-size one."""

    fps: int
    renditions: tuple[Rendition, ...]
    preset: str
    crf: int
    profile: Profile = "baseline"

    @property
    def name(self) -> str:
        return self.renditions[0].name

    @property
    def width(self) -> int:
        return self.renditions[0].width

    @property
    def height(self) -> int:
        return self.renditions[0].height

    @property
    def samples_per_frame(self) -> int:
        return SAMPLE_RATE // self.fps


@dataclass(frozen=True)
class Gop:
    """A closed group of frames with its sound.

    `video[rendition][frame]` is one H.264 access unit of length-prefixed NAL units; the first of each rendition is an
    IDR with its SPS and PPS. `pcm` is interleaved 16-bit stereo, exactly as long as the frames.
    """

    video: tuple[tuple[bytes, ...], ...]
    pcm: bytes
    missing_frames: int = 0
    """Its last frames, while they are still being encoded. `pcm` and `frames` include them."""

    @property
    def frames(self) -> int:
        return self.encoded_frames + self.missing_frames

    @property
    def encoded_frames(self) -> int:
        return len(self.video[0])

    def first(self, frames: int) -> "Gop":
        return Gop(tuple(each[:frames] for each in self.video), self.pcm[: len(self.pcm) // self.frames * frames])

    def extends(self, earlier: "Gop") -> bool:
        """Whether it starts with the very same frames. Those of two encodes cannot be mixed within a GOP."""
        return tuple(frames[: earlier.encoded_frames] for frames in self.video) == earlier.video

    @property
    def encoding(self) -> str:
        """A name for the encoder and the settings that made it. Only GOPs of one name can be spliced."""
        parameters = b"".join(unit for frames in self.video for unit in h264.parameter_sets(frames[0]))
        return hashlib.sha256(parameters).hexdigest()[:16]

    @property
    def profile(self) -> Profile:
        sps, _ = h264.parameter_sets(self.video[0][0])
        return "high" if sps[1] == h264.HIGH_PROFILE else "baseline"


@lru_cache(maxsize=256)
def split_into_gops(frames: int, fps: int) -> tuple[range, ...]:
    """The frame numbers of each GOP: near-equal, so that no clip ends in a stub of a segment, and at most 1 s."""
    count = -(-frames // fps)
    short, longer = divmod(frames, count)
    edges = accumulate((short + (index < longer) for index in range(count)), initial=0)
    return tuple(range(start, end) for start, end in pairwise(edges))


def part_frames(fps: int) -> int:
    """HLS's part target, near a quarter of a second. Safari stops for good if it ever changes."""
    return round(fps / 4)


def least_segment_frames(fps: int) -> int:
    """Half a second. An HLS segment ends at the first keyframe after that, since a shorter one's length rounds to 0."""
    return -(-fps // 2)
