"""How far a job is, in its server's own words."""

from dataclasses import dataclass


@dataclass(frozen=True)
class JobProgress:
    """Each field is None unless the server gives it."""

    done: float | None = None
    """From 0 to 1."""
    step: int | None = None
    steps: int | None = None
    queued: bool | None = None
    """It has not started, because the server is busy with other jobs."""

    @property
    def is_known(self) -> bool:
        return self.done is not None or bool(self.queued)
