"""What the daemon and a preparing worker say to each other."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from streamd.media.caption import Caption
from streamd.media.footage import MediaFile, RawSource
from streamd.media.format import Format, Gop
from streamd.media.size import Size

Check = Literal["moving", "still"]
"""The least that footage must show to be no dud."""


@dataclass(frozen=True)
class Recipe:
    format: Format
    loudness_lufs: float
    max_seconds: float
    max_bytes: int
    has_slow_preset: bool = False
    """Only the default preset has a slower one that splices with it."""


@dataclass(frozen=True)
class Task:
    source: MediaFile | RawSource
    recipe: Recipe
    destination: Path
    caption: Caption | None = None
    skip_first_frame: bool = False
    keep_last_frame: bool = False
    hand_over_gops: bool = False
    stretch: float = 1
    tags: Mapping[str, str] = field(default_factory=dict)
    """Written into the clip file."""
    thumbnail: Path | None = None
    is_copy: bool = False
    check: Check | None = None
    fill: bool = False
    """Footage of nearly the channel's shape is cropped, so that no bars come and go as its size changes."""
    spare_seconds: float = 0
    """A clip that is no longer than this takes the slow preset."""

    def takes_slow_preset(self, frames: int) -> bool:
        return self.recipe.has_slow_preset and frames / self.recipe.format.fps <= self.spare_seconds


@dataclass(frozen=True)
class Started:
    """A worker's first message."""

    pid: int


@dataclass(frozen=True)
class Progressed:
    """A GOP or its start is done, of a clip of `frames` in all. After a whole one the worker waits for GoOn or Stop."""

    index: int
    frames: int
    fps: int
    gop: Gop | None
    may_be_a_dud: bool = False
    source_size: Size | None = None

    @property
    def is_whole(self) -> bool:
        return not (self.gop and self.gop.missing_frames)


@dataclass(frozen=True)
class GoOn:
    pass


@dataclass(frozen=True)
class Stop:
    """The worker answers with Stopped, once it has removed what it wrote."""


@dataclass(frozen=True)
class Stopped:
    pass


@dataclass(frozen=True)
class Prepared:
    frames: int
    fps: int
    size_bytes: int
    last_frame: bytes | None = None
    """As a PNG, at the size that it was generated at."""
    notes: tuple[str, ...] = ()
    """For the log: what does not air as it was given."""
    slow: bool = False
    """It took the slow preset."""
    dud: str | None = None
    """What it shows in place of a picture."""
    source_size: Size | None = None


@dataclass(frozen=True)
class Unreadable:
    cause: str
    may_pass: bool = False
    """The read failed, and nothing is known against the footage."""


@dataclass(frozen=True)
class CannotWrite:
    cause: str


Outcome = Prepared | Unreadable | CannotWrite | Stopped
