"""What a generator hands to preparing: a small description of where the pictures are, never the pictures."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from numpy.typing import NDArray


@dataclass(frozen=True)
class MediaFile:
    path: Path
    untagged_matrix: str = "bt601"


class Arriving(Protocol):
    """The rest of a clip whose pieces are still being generated. Its waits block."""

    @property
    def sound(self) -> NDArray[Any] | None:
        """So far."""

    @property
    def defect(self) -> str | None:
        """Of any piece so far."""

    def wait_for_sound(self, seconds: float) -> float:
        """Until there is so much, or no more will come. Returns how much there is."""

    def wait_until_whole(self) -> None: ...


@dataclass(frozen=True)
class RawVideo:
    """Frames in memory. Each is RGB as (H, W, 3) or (3, H, W), or yuv420p as (H * 3 / 2, W)."""

    frames: Sequence[NDArray[Any]] | NDArray[Any]
    fps: float
    sound: NDArray[Any] | None = None
    sample_rate: int = 32_000
    defect: str | None = None
    """What was wrong with its floats, which converting them has hidden."""
    arriving: Arriving | None = None
    """With it, `frames` has the length that is expected, and waits for each frame."""


class RawSource(Protocol):
    """Frames that the preparing worker can get at by itself. It is pickled, so it must be small."""

    def open(self) -> RawVideo: ...


def _ignore(error: Exception | None) -> None:
    pass


@dataclass(frozen=True)
class Footage:
    source: MediaFile | RawSource
    title: str
    label: str
    """What the log calls it: a path, or a generator's job."""
    spooled: tuple[Path, ...] = ()
    """Files of our own that can go once the clip is prepared."""
    source_key: str | None = None
    """Set for a file from a folder, which must be fresh only once."""
    content: str | None = None
    """That file's fingerprint, which a takedown follows."""
    rehearsal: bool = False
    peak_gpu_megabytes: float | None = None
    on_outcome: Callable[[Exception | None], None] = _ignore
    """Is told why preparing failed, or None if it ended otherwise. A folder may then offer the file again."""
    free_memory: Callable[[], None] | None = None
    """For footage that is held in memory, once the clip is prepared. It blocks."""
