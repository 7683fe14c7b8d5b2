"""What core takes over from an earlier run."""

from collections.abc import Sequence
from dataclasses import dataclass

from streamd.core.events import JobMeasured
from streamd.core.values.alerts import Incident
from streamd.core.values.ban import Ban
from streamd.core.values.charge import Charge
from streamd.core.values.entry import Entry
from streamd.core.values.learnt_supply import LearntSupply
from streamd.core.values.requested import RequestedPrompt
from streamd.core.values.shows import OpenScene


@dataclass(frozen=True, kw_only=True)
class SavedState:
    slate_held: bool
    drained: Sequence[str]
    bans: Sequence[Ban]
    opened: bool
    learnt_supply: LearntSupply | None
    dips: Sequence[float]
    jobs: Sequence[JobMeasured]
    """The last ones of each generator whose settings have not changed since, oldest first."""
    charges: Sequence[Charge]
    aired: Sequence[tuple[float, bool]]
    """The last hour of airtime, oldest first: the seconds of each item, and whether it was fresh."""
    incident: Incident | None
    clips: Sequence[Entry]
    """Oldest first."""
    prompts: Sequence[RequestedPrompt]
    barred_content: Sequence[str] = ()
    applied_block_list: str | None = None
    open_scenes: Sequence[OpenScene] = ()
    chosen_show: str | None = None
    show_on_air: str | None = None
