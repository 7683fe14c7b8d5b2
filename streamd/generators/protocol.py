"""What the job runner asks of every generator."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from streamd.core.values.progress import JobProgress
from streamd.core.values.spec import GeneratorSpec
from streamd.h3.plan import Reference
from streamd.media.footage import Footage
from streamd.media.size import Size


@dataclass(frozen=True)
class ResumedJob:
    """What is known of a job that an earlier run started: its Unix time, and the server's id for it."""

    date: float
    remote_job_id: str | None


@dataclass(frozen=True)
class JobRequest:
    """One clip to make. `script` is `idea`, perhaps expanded, in H3's prompt format."""

    job_id: str
    idea: str
    script: str
    seed: int
    first_frame: bytes | None = None
    """A PNG that the clip must start with."""
    resumed: ResumedJob | None = None
    steps: int | None = None
    """In place of the generator's own."""
    awaited: bool = False
    """Somebody is waiting to see it."""
    references: tuple[Reference, ...] = ()
    """In the order of the script's labels. They never come with a first frame."""
    size: Size | None = None
    """In place of the generator's largest."""


class Progress(Protocol):
    def accepted(self, remote_job_id: str | None = None) -> None:
        """The generator has taken the job, and its server knows it as `remote_job_id`."""

    def advanced(self, progress: JobProgress) -> None:
        """The server has said how far the job is."""

    def loading(self, step: str) -> None:
        """It waits for the model to load, and has not begun. `step` says how far that is, for the operator."""

    def paused(self, paused: bool) -> None:
        """Whether it waits while another job has the GPU. That time is not the job's own."""

    def gave_way(self) -> None:
        """It is about to fail only because a requested job needs its memory."""

    def playable(self, footage: Footage) -> None:
        """Its first pieces are in hand, and the rest should come in time to air from now. `footage` follows them."""

    def rendered(self) -> None:
        """The GPU is free for the next job, though the clip may still have to be fetched."""

    def held_up(self, problem: str | None, seconds: float) -> None:
        """A fault of this machine makes the job wait so long, through no fault of its server. None ends that."""

    def is_kept(self) -> bool:
        """Asked of a cancelled job: whether only this run is ending, and the next will go on with it."""


Announce = Callable[[bool, str | None], None]
"""Says whether a generator that takes no prompts has a clip to give, and what is wrong with it, if anything."""


class Generator(Protocol):
    spec: GeneratorSpec

    async def run(self, announce: Announce) -> None:
        """Upkeep in the background, for as long as `generate` may be called."""

    async def generate(self, request: JobRequest, progress: Progress) -> Footage:
        """Make one clip, or raise JobFailed. When cancelled, stop the work wherever it runs.

        A job that `progress.is_kept` is the exception: a server that holds it goes on.
        Given `request.resumed`, use what is left of that work before doing any of it again.
        """
