"""The operator's choices that the decisions follow. Any of them may change while the channel runs."""

from collections.abc import Callable
from dataclasses import dataclass

MOST_STRETCH = 2
"""Sound that keeps its pitch rings when it is slower than this."""


@dataclass(frozen=True, kw_only=True)
class Policy:
    target_seconds: float | None
    """None leaves it to `BufferTarget`, within `target_bounds`."""
    target_bounds: tuple[float, float]
    expected_fresh_share: float | None
    """None leaves it to `ExpectedShare` to learn."""
    pacing: bool
    max_stretch: float
    open_after_seconds: float
    idle_after_seconds: float | None
    rerun_bytes: int
    queue_limit: int
    cut_after_seconds: float | None
    """How long an ambient clip airs before a requested one may cut into it. With None, nothing is cut."""
    cancel_ambient: bool
    wait_seconds: float
    """A requested clip takes the largest size that is on air so soon after its prompt."""
    warning_seconds: float
    recovery_seconds: float
    first_clip_seconds: float
    per_day: float | None
    """The most that any 24 hours may cost."""
    kept_for_prompts: float
    """A share of `per_day`."""
    paid_fills_gap: bool
    paid_answers_prompts: bool
    """Even where a free generator could, but later."""
    checks_pictures: bool
    approves_clips: bool
    most_pending: int
    """No job starts while this many clips wait for review."""
    flagged_bytes: int
    reports_to_withhold: int
    """With 0, reports take nothing off air."""


CurrentPolicy = Callable[[], Policy]
"""Parts call this at each use and keep no copy, so a live change needs no code to pass it on."""
