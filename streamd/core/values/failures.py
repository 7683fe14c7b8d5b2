"""The ways a job can fail, and whose fault each is."""

import re
from enum import StrEnum

_OUT_OF_MEMORY = re.compile(r"out of memory|MemoryError|(unable to|can't|cannot) allocate", re.IGNORECASE)


class FailureReason(StrEnum):
    CONNECTION = "connection"
    UNAVAILABLE = "unavailable"
    UNAUTHORIZED = "unauthorized"
    LOST = "lost"
    CRASHED = "crashed"
    STORAGE = "storage"
    DEADLINE = "deadline"
    SERVER_ERROR = "server_error"
    BAD_OUTPUT = "bad_output"
    REFUSED = "refused"
    CONTENT = "content"
    NO_BALANCE = "no_balance"
    UNANSWERED = "unanswered"

    @property
    def may_be_the_prompt(self) -> bool:
        """vLLM-Omni reports a request it dislikes and a GPU out of memory alike, so these blame nobody for sure."""
        return self in (
            FailureReason.DEADLINE,
            FailureReason.SERVER_ERROR,
            FailureReason.BAD_OUTPUT,
            FailureReason.REFUSED,
            FailureReason.CONTENT,
        )

    @property
    def is_an_outage(self) -> bool:
        """Any request would have met the same, at no cost."""
        return not self.may_be_the_prompt and self is not FailureReason.UNANSWERED

    @property
    def permanent(self) -> bool:
        """The same request would get the same answer from this generator, or might be paid for twice."""
        return self in (
            FailureReason.REFUSED,
            FailureReason.UNAUTHORIZED,
            FailureReason.CONTENT,
            FailureReason.NO_BALANCE,
            FailureReason.UNANSWERED,
        )


class JobFailed(Exception):
    """A generator could not deliver. The message is for the operator, in plain words."""

    def __init__(
        self,
        reason: FailureReason,
        message: str,
        retry_after: float = 0,
        *,
        unbilled: bool = False,
        unloaded: bool = False,
    ) -> None:
        super().__init__(reason, message)
        self.reason = reason
        self.message = message
        self.retry_after = retry_after
        """The seconds for which the server has asked to be left alone."""
        self.unbilled = unbilled
        """It is certain that the job cost nothing."""
        self.unloaded = unloaded
        """The server has dropped its models, so its next job is cold."""

    @property
    def is_out_of_memory(self) -> bool:
        return bool(_OUT_OF_MEMORY.search(self.message))

    def __str__(self) -> str:
        return self.message
