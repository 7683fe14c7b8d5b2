"""The report as data. It takes seconds of CPU, so the daemon has it made in a process of its own."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean, median
from typing import Any

from streamd.core.clips import AirKind
from streamd.core.values.alerts import AlertName
from streamd.report.recommendation import recommend
from streamd.store.period import Period, Row, open_period
from streamd.system.durations import format_duration
from streamd.system.helper import serve

MOST_POINTS, MOST_LISTED, MOST_LIKED = 96, 500, 10
STEPS = (60, 300, 900, 1800, 3600, 3 * 3600, 6 * 3600, 12 * 3600, 86_400, 7 * 86_400)
_STARTS = (AlertName.INCIDENT_STARTED, AlertName.PROBLEM_STARTED)
_ENDS = (AlertName.INCIDENT_ENDED, AlertName.PROBLEM_ENDED)
NICENESS = 15
GAP_SECONDS = 120
"""A running channel writes its records more often than this."""


def make_report(database: Path, since: float, *, replay: bool = True) -> dict[str, Any]:
    """Blocks. Raises DatabaseFailed. Each list has the last `MOST_LISTED`, oldest first."""
    with open_period(database, since, math.inf) as period:
        span = max(0, period.until - period.since)
        step = next((step for step in STEPS if span <= MOST_POINTS * step), STEPS[-1])
        airtime, underruns, conditions = period.airtime(step), period.underruns(), period.conditions()
        prompts, spending, alerts = period.prompts(), period.spending(step), _alerts(period)
        seconds = _sums(airtime, "kind", "seconds")
        return {
            "since": period.since,
            "until": period.since + span,
            "notes": _notes(period, conditions),
            "airtime": {kind: round(seconds.get(kind, 0), 1) for kind in (*AirKind, "held", "off")},
            "fresh_share": fresh_share(seconds),
            "sizes": _sizes(airtime),
            "underruns": {
                "count": len(underruns),
                "seconds": sum(row["seconds"] for row in underruns),
                "list": underruns[-MOST_LISTED:],
            },
            "alerts": {"count": len(alerts), "list": alerts[-MOST_LISTED:]},
            "prompts": _prompts(prompts),
            "jobs": _jobs(period.job_counts()),
            "audience": _audience(conditions),
            "most_liked": period.most_liked(MOST_LIKED),
            "spending": _spending(spending, seconds.get(AirKind.FRESH, 0)),
            "series": _series(period, step, airtime, underruns, conditions, spending),
            "target": recommend(period) if replay else None,
        }


def fresh_share(seconds: dict[str, float]) -> float | None:
    """Of the time on air, less what an operator held the slate for."""
    aired = sum(seconds.get(kind, 0) for kind in AirKind)
    return round(seconds.get(AirKind.FRESH, 0) / aired, 4) if aired else None


def _notes(period: Period, conditions: Sequence[Row]) -> list[str]:
    """A version before 0.3 recorded only what aired."""
    begins = conditions[0]["time"] if conditions else period.until
    if begins - period.since < GAP_SECONDS or period.has_conditions_before(begins):
        return []
    return [f"For the first {format_duration(begins - period.since)}, only the airtime and the cost were recorded."]


def _sums(rows: Sequence[Row], key: str, value: str) -> dict[Any, float]:
    """Largest first."""
    sums = defaultdict[Any, float](float)
    for row in rows:
        sums[row[key]] += row[value]
    return dict(sorted(sums.items(), key=lambda item: -item[1]))


def _sizes(airtime: Sequence[Row]) -> list[Row]:
    seconds = _sums([row for row in airtime if row["kind"] == AirKind.FRESH and row["size"]], "size", "seconds")
    return [{"size": size, "share": round(each / sum(seconds.values()), 4)} for size, each in seconds.items() if each]


def _alerts(period: Period) -> list[Row]:
    """Each with its end, if it is of a kind that has one."""
    found, still_open = list[Row](), dict[str, Row]()
    for row in period.alerts():
        if row["event"] in _ENDS:
            if started := still_open.pop(row["subject"], None):
                started |= {"open": False, "seconds": row["time"] - started["time"], "ending": row["summary"]}
        elif row["event"] in _STARTS or row["time"] >= period.since:
            found.append(row := row | {"open": row["event"] in _STARTS, "seconds": None, "ending": None})
            still_open[row["subject"]] = row
    return found


def _prompts(prompts: Sequence[Row]) -> Row:
    def spread(key: str) -> Row | None:
        if not (waits := sorted(row[key] for row in prompts if row[key] is not None)):
            return None
        return {
            "count": len(waits),
            "median": round(median(waits), 2),
            "p95": round(waits[len(waits) * 95 // 100], 2),
        }

    return {
        "count": len(prompts),
        "by_state": dict(Counter(row["state"] for row in prompts).most_common()),
        "to_air": spread("to_air"),
        "to_screen": spread("to_screen"),
        "list": [
            {key: row[key] for key in ("id", "time", "text", "state", "to_air", "to_screen")}
            for row in prompts[-MOST_LISTED:]
        ],
    }


def _jobs(counts: Sequence[Row]) -> Row:
    failures = [row for row in counts if row["reason"]]
    return {
        "clips": sum(row["jobs"] for row in counts if not row["reason"]),
        "retries": sum(row["retried"] for row in failures),
        "duds": sum(row["jobs"] for row in failures if row["dud"]),
        "failures": failures,
    }


def _audience(conditions: Sequence[Row]) -> Row:
    most = max(conditions, key=lambda row: row["viewers"], default=None)
    if not (most and most["viewers"]):
        return {"most": 0, "most_at": None, "mean": 0}
    return {
        "most": most["viewers"],
        "most_at": most["time"],
        "mean": round(fmean(row["viewers"] for row in conditions), 1),
    }


def _spending(rows: Sequence[Row], fresh_seconds: float) -> Row | None:
    if not (by_generator := _sums(rows, "generator", "amount")):
        return None
    total = sum(by_generator.values())
    return {
        "total": round(total, 4),
        "per_fresh_minute": round(60 * total / fresh_seconds, 4) if fresh_seconds else None,
        "by_generator": {name: round(amount, 4) for name, amount in by_generator.items()},
    }


def _series(
    period: Period,
    step: int,
    airtime: Sequence[Row],
    underruns: Sequence[Row],
    conditions: Sequence[Row],
    spending: Sequence[Row],
) -> Row:
    points = [
        {"time": period.since + bucket * step, "underruns": 0, "viewers": 0, "spent": 0.0}
        | dict.fromkeys((*AirKind, "held", "off"), 0.0)
        for bucket in range(math.ceil((period.until - period.since) / step))
    ]

    def point(bucket: float) -> Row:
        return points[min(int(bucket), len(points) - 1)] if points else defaultdict(int)

    for row in airtime:
        point(row["bucket"])[row["kind"]] += round(row["seconds"], 1)
    for row in spending:
        point(row["bucket"])["spent"] += row["amount"]
    for row in underruns:
        point((row["time"] - period.since) / step)["underruns"] += 1
    for row in conditions:
        each = point((row["time"] - period.since) / step)
        each["viewers"] = max(each["viewers"], row["viewers"])
    return {"step": step, "points": points}


if __name__ == "__main__":
    serve(make_report, NICENESS)
