"""What the daemon and a preparing worker say to each other."""

from dataclasses import dataclass
from pathlib import Path

from streamd.core.footage import MediaFile, RawSource
from streamd.prepare.pipeline import Recipe


@dataclass(frozen=True)
class Task:
    source: MediaFile | RawSource
    recipe: Recipe
    destination: Path


@dataclass(frozen=True)
class Progressed:
    """A GOP is done, so the worker is not stuck."""


@dataclass(frozen=True)
class Prepared:
    frames: int
    size_bytes: int


@dataclass(frozen=True)
class Unreadable:
    cause: str


@dataclass(frozen=True)
class CannotWrite:
    cause: str
