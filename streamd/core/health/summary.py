"""The verdict's level and first sentence."""

import math

from streamd.core.air.opening import Opening
from streamd.core.clips import AirKind
from streamd.core.health.alarms import Alarms
from streamd.core.health.view import Cause, View
from streamd.core.values.verdict import Advice, Level, Remedy, Verdict
from streamd.system.durations import format_duration


def judge(view: View, alarms: Alarms, opening: Opening, advice: Advice | None) -> Verdict:
    if view.has(Cause.FORCED_SLATE):
        return _under_the_slate(alarms, advice)
    level = Level.ATTENTION if advice else Level.OK if view.has_been_fresh else Level.STARTING
    level = Level.INCIDENT if alarms.incident else Level.WARNING if alarms.at_risk else level
    summary = _summary(view, alarms, opening, has_a_problem=bool(advice or alarms.at_risk))
    if alarms.ends_in and not advice:
        wait = format_duration(alarms.ends_in)
        return Verdict(level, summary, advice=f"Nothing. The incident ends after another {wait} without trouble.")
    return Verdict(level, summary, *advice or ())


def _under_the_slate(alarms: Alarms, fault: Advice | None) -> Verdict:
    """The slate must not hide a fault that the operator would go back on air into."""
    back = (Remedy("Go back on air", "slate_off"),)
    if not fault:
        return Verdict(Level.SLATE, "The slate is on air.", "An operator asked for it.", remedies=back)
    level = Level.INCIDENT if alarms.incident else Level.SLATE
    return Verdict(level, "An operator holds the slate on air.", fault.cause, fault.action, back)


def _summary(view: View, alarms: Alarms, opening: Opening, *, has_a_problem: bool) -> str:
    seen, empty_in = "reruns" if view.on_air is AirKind.RERUN else "the slate", view.forecast.empty_in
    is_draining = has_a_problem and empty_in is not None and empty_in < math.inf
    in_incident, empty = alarms.incident and not alarms.ends_in, f"The buffer is empty; viewers see {seen}."
    if view.has(Cause.OPENING):
        return f"The channel opens at {opening.needed_seconds:.0f} s of footage, and has {opening.ready_seconds:.0f} s."
    if view.has(Cause.IDLE):
        return "Nobody is watching, so the channel is idle."
    if view.has(Cause.BUDGET) and not has_a_problem:
        return f"The budget limits fresh footage; viewers see {'reruns' if view.is_fresh else seen} in between."
    if not view.has_been_fresh:
        return f"No fresh clip yet; viewers see {seen}."
    if reserve := view.reserve:
        if reserve.spent and (in_incident or view.underrun):
            return "The last of the reserve is on air." if view.is_fresh else empty
        if is_draining and empty_in:
            return f"The reserve will be empty in about {format_duration(empty_in)}."
        if in_incident or (alarms.at_risk and view.is_starved):
            return "The reserve is spent." if reserve.spent else "Fresh footage is falling behind."
        return "Fresh scenes are spread among planned reruns."
    if not view.is_fresh and view.underrun and view.share < 1 and not in_incident:
        return f"Viewers see {seen} between fresh clips."
    if not view.is_fresh:
        return empty if view.underrun and not view.lead_seconds else "Fresh footage follows this rerun."
    if is_draining:
        return f"The buffer will be empty in about {format_duration(empty_in or 0)}."
    return "Fresh footage is back." if alarms.incident else "Fresh footage is on air."
