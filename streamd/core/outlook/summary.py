"""The verdict's level and first sentence."""

import math

from streamd.core.air.opening import Opening
from streamd.core.air.slot import Slot
from streamd.core.clips import AirKind
from streamd.core.outlook.advice import Advice
from streamd.core.outlook.alarms import Alarms, Reading
from streamd.core.outlook.verdict import Level, Verdict
from streamd.system.durations import format_duration


def judge(slot: Slot, reading: Reading, alarms: Alarms, opening: Opening, advice: Advice | None) -> Verdict:
    level = Level.ATTENTION if advice else Level.OK if reading.has_been_fresh else Level.STARTING
    level = Level.INCIDENT if alarms.incident else Level.WARNING if alarms.at_risk else level
    summary = _summary(slot, reading, alarms, opening, troubled=bool(advice or alarms.at_risk))
    if alarms.ends_in and not advice:
        wait = format_duration(alarms.ends_in)
        return Verdict(level, summary, advice=f"Nothing. The incident ends after another {wait} without trouble.")
    return Verdict(level, summary, *advice or ())


def _summary(slot: Slot, reading: Reading, alarms: Alarms, opening: Opening, *, troubled: bool) -> str:
    seen, empty_in = "reruns" if slot.kind is AirKind.RERUN else "the slate", reading.outlook.empty_in
    draining = troubled and empty_in is not None and empty_in < math.inf
    in_trouble = alarms.incident and not alarms.ends_in
    if opening.pending:
        return f"The channel opens at {opening.needed_seconds:.0f} s of footage, and has {opening.ready_seconds:.0f} s."
    if reading.idle:
        return "Nobody is watching, so the channel is idle."
    if reading.waits_for_money and not troubled:
        return f"The budget limits fresh footage; viewers see {'reruns' if reading.fresh else seen} in between."
    if not reading.has_been_fresh:
        return f"No fresh clip yet; viewers see {seen}."
    if reserve := reading.reserve:
        if reserve.spent and (in_trouble or reading.underrun):
            return (
                "The last of the reserve is on air." if reading.fresh else f"The buffer is empty; viewers see {seen}."
            )
        if draining and empty_in:
            return f"The reserve will be empty in about {format_duration(empty_in)}."
        if in_trouble or (alarms.at_risk and reserve.stalled):
            return "The reserve is spent." if reserve.spent else "Fresh footage is falling behind."
        return "Fresh scenes are spread among planned reruns."
    if not (reading.fresh or reading.underrun):
        return "Fresh footage follows this rerun."
    if not reading.fresh:
        expected = not in_trouble and reading.share < 1
        return f"Viewers see {seen} between fresh clips." if expected else f"The buffer is empty; viewers see {seen}."
    if draining:
        return f"The buffer will be empty in about {format_duration(empty_in or 0)}."
    return "Fresh footage is back." if alarms.incident else "Fresh footage is on air."
