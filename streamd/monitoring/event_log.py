"""Writes the events that an operator would look for to the log."""

import logging

from streamd.core.clips import AirKind
from streamd.core.events import (
    AlertRaised,
    AttemptFailed,
    ClipAdvanced,
    ClipChanged,
    ClipsEvicted,
    Event,
    FreshResumed,
    GeneratorChanged,
    IdleChanged,
    OperatorActed,
    PromptChanged,
    ShowChanged,
    SupplyLearnt,
    Underrun,
)
from streamd.core.values.entry import ClipState, DiskBudget, Hold, Standing
from streamd.core.values.learnt_supply import LearntSupply
from streamd.core.values.requested import PromptState

log = logging.getLogger(__name__)

_ALERT_LEVELS = {"ticket": logging.WARNING, "page": logging.ERROR}
_BUDGETS = {DiskBudget.RERUNS: "reruns", DiskBudget.WITHHELD: "withheld clips", DiskBudget.REJECTED: "rejected clips"}


def log_event(event: Event) -> None:
    match event:
        case ClipChanged():
            _log_change(event)
        case ClipAdvanced(clip, kind, 1):
            log.log(logging.INFO if kind is AirKind.FRESH else logging.DEBUG, "on air (%s): %s", kind, clip.title)
        case ClipsEvicted(budget, clips):
            level, ids = (
                logging.INFO if budget is DiskBudget.RERUNS else logging.WARNING,
                " ".join(clip.id for clip in clips),
            )
            log.log(level, "evicted to fit the budget for %s: %s", _BUDGETS[budget], ids)
        case PromptChanged(prompt, PromptState.AIRED):
            log.info("prompt %s: aired", prompt.id)
        case PromptChanged(prompt, state):
            level = logging.INFO if state.final else logging.DEBUG
            log.log(level, "prompt %s: %s%s", prompt.id, state, f" ({prompt.reason})" if prompt.reason else "")
        case Underrun(fell_to):
            log.warning(
                "underrun: fresh footage ran out; airing %s", "reruns" if fell_to is AirKind.RERUN else "the slate"
            )
        case AlertRaised(alert):
            log.log(_ALERT_LEVELS.get(alert.severity, logging.INFO), "%s: %s", alert.name.replace("_", " "), alert.text)
        case OperatorActed(via, action, detail):
            log.info("operator (%s): %s %s", via, action, detail)
        case ShowChanged(show):
            log.info("now on: %s", f"the show {show}" if show else "the channel's own programme")
        case IdleChanged(idle):
            log.info("nobody is watching; idling" if idle else "somebody is watching; no longer idle")
        case SupplyLearnt(LearntSupply(supply)):
            log.info("learnt a supply of %.2g; to learn it again: streamd set expected_fresh_share=auto", supply)
        case FreshResumed(dry_seconds):
            log.info("fresh footage is back after %.0f s", dry_seconds)
        case AttemptFailed(generator, failure, will_retry):
            outcome = "will retry" if will_retry else "not retried"
            log.warning("job on %s failed (%s, %s): %s", generator, failure.reason, outcome, failure)
        case GeneratorChanged(generator, True, _):
            log.info("generator %s is up", generator)
        case GeneratorChanged(generator, False, problem):
            log.error("generator %s is down: %s", generator, problem)


def _log_change(event: ClipChanged) -> None:
    clip, before, after = event.entry.clip, event.before or Standing(), event.after
    if before.state is ClipState.MAKING and after.state is not ClipState.MAKING:
        log.debug("ready: %.1f s from %s: %s", clip.seconds, clip.generator, clip.title)
    if after.takedown is not before.takedown:
        log.info("clip %s is %s", clip.id, f"withheld ({after.takedown})" if after.takedown else "no longer withheld")
    if event.new_hold is Hold.FLAGGED:
        log.warning("the review has flagged clip %s (%s); it is kept apart", clip.id, ", ".join(after.flags))
    elif event.new_hold in (Hold.APPROVAL, Hold.TRIAL):
        log.info("clip %s waits for approval", clip.id)
    if len(after.reports) > len(before.reports):
        log.warning("a viewer has reported clip %s; reports so far: %d", clip.id, len(after.reports))
