"""What the daemon and a generator's process say to each other. Frames are never in a message."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from streamd.core.values.failures import FailureReason, JobFailed
from streamd.generators.protocol import JobRequest
from streamd.media.footage import MediaFile, RawSource
from streamd.prepare.pieces import MemoryAddress, Pieces


@dataclass(frozen=True)
class Load:
    """The first message. The child answers Loaded or Failed, perhaps after Loading."""

    settings: Any
    max_seconds: float


@dataclass(frozen=True)
class Loading:
    step: str


@dataclass(frozen=True)
class Loaded:
    pass


@dataclass(frozen=True)
class Make:
    """The child's last word on it is Made or Failed. It may write to `file`, `frames` and `pieces`."""

    request: JobRequest
    file: Path
    frames: Path
    pieces: MemoryAddress
    max_bytes: int
    """Of each of the two files."""

    @property
    def receipt(self) -> Path:
        return self.file.with_suffix(".json")


@dataclass(frozen=True)
class Abort:
    job_id: str


@dataclass(frozen=True)
class Checkpoints:
    """The longest that the function has lately run without a checkpoint. None if a whole job had none."""

    longest_gap_seconds: float | None
    usual_wait_seconds: float = 0
    """For the next one, from a moment picked at random."""


@dataclass(frozen=True)
class Paused:
    job_id: str


@dataclass(frozen=True)
class Running:
    """It has begun, or goes on after a pause."""

    job_id: str


@dataclass(frozen=True)
class Playable:
    job_id: str
    source: Pieces


@dataclass(frozen=True)
class Rendered:
    job_id: str


@dataclass(frozen=True)
class HeldUp:
    """The clip is made, but the disk refuses it. The child keeps it, and tries again after `seconds`."""

    job_id: str
    problem: str
    seconds: float = 2.0


@dataclass(frozen=True)
class Made:
    job_id: str
    source: MediaFile | RawSource
    peak_gpu_megabytes: float | None = None


@dataclass(frozen=True)
class Failed:
    job_id: str | None
    failure: JobFailed
    gave_way: bool = False
    """A requested job needed its memory."""


News = Paused | Running | Playable | Rendered | HeldUp | Made | Failed
"""Of one job."""
ABORTED = JobFailed(FailureReason.DEADLINE, "aborted")
