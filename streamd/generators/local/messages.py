"""What the daemon and a generator's process say to each other. Frames go by a spool file, never in a message."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from streamd.core.values.failures import JobFailed
from streamd.generators.protocol import JobRequest
from streamd.media.footage import MediaFile, RawSource


@dataclass(frozen=True)
class Load:
    """The first message. The child answers Loaded or Failed."""

    settings: Any
    max_seconds: float


@dataclass(frozen=True)
class Loaded:
    pass


@dataclass(frozen=True)
class Make:
    """The child answers Made or Failed, perhaps after Rendered and HeldUp. It may write to `file` and `frames`."""

    request: JobRequest
    file: Path
    frames: Path

    @property
    def receipt(self) -> Path:
        return self.file.with_suffix(".json")


@dataclass(frozen=True)
class Abort:
    job_id: str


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
