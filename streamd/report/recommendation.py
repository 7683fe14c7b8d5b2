"""The one target that a report ends with."""

from typing import Any

from streamd.plan.replay import Replay
from streamd.plan.sources import NoTimes
from streamd.store.period import Period
from streamd.system.durations import format_duration


def recommend(period: Period) -> dict[str, Any]:
    """Blocks. The figures of the two replays are simulated."""
    try:
        replay = Replay(period)
    except NoTimes as error:
        return {"seconds": None, "summary": f"No target can be recommended, because {error}."}
    as_it_was = replay.run()
    target, instead = replay.recommend(as_it_was)
    in_force, really = replay.target_in_force, len(replay.period.underruns())
    span = f"the last {format_duration(replay.period.until - replay.period.since)}"
    # Of the replay's own underruns, so that no error of the replay is credited to the target.
    spared = min(really, as_it_was.underruns - instead.underruns)
    if instead is as_it_was:
        effect = f"It is in force, and {as_it_was.recommended_seconds:g} s would have done worse in {span}."
    elif spared > 0:
        share = "the one underrun" if really == 1 else f"{spared} of the {really} underruns"
        effect = f"At {target:g} s, {share} of {span} would not have happened."
    elif really:
        effect = f"It would not have prevented the underruns of {span}; see their causes."
    else:
        effect = f"There was no underrun in {span}, and it covers the lead's deepest dip with a margin."
    return {
        "seconds": target,
        "in_force": in_force,
        "summary": f"The recommended target is {target:g} s. {effect}",
        "replayed_since": replay.period.since,
        "real_underruns": really,
        "replay": {
            name: {"underruns": each.underruns, "fresh_share": each.fresh_share}
            for name, each in (("in_force", as_it_was), ("recommended", instead))
        },
    }
