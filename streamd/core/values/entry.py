"""A clip's row in the library: its state, its blocks, and how far it has aired."""

from dataclasses import dataclass
from enum import StrEnum

from streamd.core.clips import Clip

MOST_REPORTS = 50
"""About one scene."""
MOST_LIKES, LIKER_BYTES = 1000, 4


class ClipState(StrEnum):
    MAKING = "making"
    PENDING = "pending"
    FRESH = "fresh"
    AIRED = "aired"
    REJECTED = "rejected"
    GONE = "gone"


TRANSITIONS = {
    ClipState.MAKING: {ClipState.PENDING, ClipState.FRESH, ClipState.AIRED, ClipState.REJECTED, ClipState.GONE},
    ClipState.PENDING: {ClipState.FRESH, ClipState.AIRED, ClipState.REJECTED, ClipState.GONE},
    ClipState.FRESH: {ClipState.AIRED, ClipState.REJECTED, ClipState.GONE},
    # The slate can cut a clip in its last GOP, which then airs again.
    ClipState.AIRED: {ClipState.FRESH, ClipState.GONE},
    ClipState.REJECTED: {ClipState.FRESH, ClipState.AIRED, ClipState.GONE},
    ClipState.GONE: set[ClipState](),
}


class Hold(StrEnum):
    """Why a clip is pending or rejected."""

    UNCHECKED = "unchecked"
    APPROVAL = "approval"
    TRIAL = "trial"
    """The operator has asked to see it first."""
    FLAGGED = "flagged"
    DUD = "dud"
    WITHDRAWN = "withdrawn"
    """Its prompt or its scene was stopped before it had passed or aired."""

    @property
    def state(self) -> ClipState:
        return ClipState.PENDING if self in (Hold.UNCHECKED, Hold.APPROVAL, Hold.TRIAL) else ClipState.REJECTED


class BlockReason(StrEnum):
    OPERATOR = "operator"
    BAN = "ban"
    WORD = "word"
    REPORTS = "reports"
    COPY = "copy"
    """It has no file yet in the channel's format."""
    SHELVED = "shelved"
    """A rehearsal clip on a real channel, or filler on one that has no filler folder."""


TAKEDOWNS = (BlockReason.OPERATOR, BlockReason.BAN, BlockReason.WORD, BlockReason.REPORTS)
BLOCK_WORDS = {
    BlockReason.OPERATOR: "it was withheld by an operator",
    BlockReason.BAN: "its sender is banned",
    BlockReason.WORD: "it has a blocked word",
    BlockReason.REPORTS: "viewers reported it",
    BlockReason.COPY: "it waits for a copy in the channel's format",
    BlockReason.SHELVED: "these settings air no such rehearsal or filler",
}


class DiskBudget(StrEnum):
    RERUNS = "reruns"
    WITHHELD = "withheld"
    REJECTED = "rejected"


@dataclass(frozen=True)
class AbuseReport:
    sender: str
    date: float
    reason: str | None = None


@dataclass(frozen=True, slots=True)
class Standing:
    state: ClipState = ClipState.MAKING
    blocks: frozenset[BlockReason] = frozenset()
    hold: Hold | None = None
    flags: tuple[str, ...] = ()
    """The categories that the moderation endpoint named, or what a dud shows."""
    pinned: bool = False
    reports: tuple[AbuseReport, ...] = ()
    """No operator has looked at these."""
    dismissed: tuple[str, ...] = ()
    """The senders whose reports an operator has looked at. Their next ones take nothing off air."""

    @property
    def takedown(self) -> BlockReason | None:
        """Why it is withheld."""
        return next((reason for reason in TAKEDOWNS if reason in self.blocks), None) if self.blocks else None

    @property
    def is_off_air(self) -> bool:
        """By somebody's decision, or for want of one."""
        return bool(self.hold or self.takedown)


@dataclass(eq=False, slots=True, weakref_slot=True)
class Cursor:
    """A place in a clip."""

    clip: Clip
    next_gop: int = 0
    ready_gops: int | None = None
    """How many GOPs exist so far, of a clip that is still being encoded."""

    @property
    def finished(self) -> bool:
        return self.next_gop >= len(self.clip.gops)

    @property
    def seconds_left(self) -> float:
        return self._frames_from(self.next_gop) / self.clip.fps

    @property
    def frames_ready(self) -> int:
        return self._frames_from(self.next_gop) - (0 if self.ready_gops is None else self._frames_from(self.ready_gops))

    def _frames_from(self, gop: int) -> int:
        gops = self.clip.gops
        return self.clip.frames - gops[gop].start if gop < len(gops) else 0


@dataclass(eq=False, slots=True)
class Entry(Cursor):
    """Its place is that of its first airing. Once it is in the library, only `Library` writes it."""

    standing: Standing = Standing()
    plays: int = 0
    aired_order: int = 0
    """At the start. Reruns with a lower one aired longer ago."""
    likers: bytes = b""
    """The end of the hash of each viewer who likes it. Packed, they take 4 KB at most."""

    @property
    def likes(self) -> int:
        return len(self.likers) // LIKER_BYTES

    @property
    def state(self) -> ClipState:
        return self.standing.state

    @property
    def may_air(self) -> bool:
        is_begun = self.state is not ClipState.MAKING or bool(self.ready_gops and not self.finished)
        return is_begun and not (self.standing.blocks or self.standing.hold or self.state is ClipState.GONE)

    @property
    def budgeted_bytes(self) -> int:
        """Filler that is in use has a budget of its own."""
        is_filler = self.clip.filler and BlockReason.SHELVED not in self.standing.blocks
        return 0 if is_filler else self.clip.size_bytes + self.clip.copy_bytes
