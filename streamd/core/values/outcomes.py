"""The ways in which a job can end."""

from dataclasses import dataclass

from streamd.core.clips import Clip
from streamd.core.values.failures import JobFailed


@dataclass(frozen=True)
class Made:
    """Its clip is stored whole, with `Review.first_hold_of`. One that `will_be_continued` needs `last_frame`."""

    clip: Clip
    last_frame: bytes | None = None
    took_slow_preset: bool = False


@dataclass(frozen=True)
class Dud:
    """Its clip is stored, but shows `what` in place of a picture."""

    clip: Clip
    what: str
    failure: JobFailed


@dataclass(frozen=True)
class Removed:
    """The operator stopped the preparing of its clip. That is no failure, and it is not tried again."""


Outcome = Made | Dud | Removed | JobFailed
"""A job that core has cancelled ends in a JobFailed too, which then counts as no failure."""
