"""The operator's choices that the decisions follow. Any of them may change while the channel runs."""

from collections.abc import Callable
from dataclasses import dataclass

SHARE_THRESHOLD = 0.9


@dataclass(frozen=True, kw_only=True)
class Policy:
    target_seconds: float | None
    """None leaves it to `BufferTarget`, within `target_bounds`."""
    target_bounds: tuple[float, float]
    expected_fresh_share: float
    rerun_bytes: int
    queue_limit: int
    cut_after_seconds: float | None
    """How long an ambient clip airs before a requested one may cut into it. With None, nothing is cut."""
    cancel_ambient: bool
    warning_seconds: float
    recovery_seconds: float
    first_clip_seconds: float

    @property
    def least_fresh_share(self) -> float:
        """A measured share under this is reported as low."""
        return SHARE_THRESHOLD * self.expected_fresh_share

    @property
    def least_supply(self) -> float:
        """A supply under this is reported as short. A channel that must always be fresh has no allowance."""
        return 1 if self.expected_fresh_share == 1 else self.least_fresh_share


CurrentPolicy = Callable[[], Policy]
"""Parts call this at each use and keep no copy, so a live change needs no code to pass it on."""
