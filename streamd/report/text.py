"""The report in words, for a terminal."""

import time
from collections.abc import Iterator
from typing import Any

from streamd.system.durations import format_duration
from streamd.system.money import format_money

LISTED = 20
_BARS = " ▁▂▃▄▅▆▇█"
_AIRTIME = {"fresh": "fresh", "rerun": "reruns", "slate": "slate", "held": "slate held", "off": "off air"}


def as_lines(report: dict[str, Any]) -> Iterator[str]:
    if report["fresh_share"] is None:
        yield "Nothing aired in that time."
        return
    yield f"From {_when(report['since'])} to {_when(report['until'])}"
    yield from report["notes"]
    yield ""
    yield from (f"  {label:<11}{value}" for label, value in _figures(report))
    yield from _section("Underruns", report["underruns"], map(_underrun, report["underruns"]["list"][-LISTED:]))
    yield from _section("Incidents and alerts", report["alerts"], map(_alert, report["alerts"]["list"][-LISTED:]))
    yield from _section("Prompts", report["prompts"], map(_prompt, report["prompts"]["list"][-LISTED:]))
    if liked := report["most_liked"]:
        yield from ("", "Most liked", *(f"  {row['likes']:>4}  {row['clip']}  {row['title']}" for row in liked))
    yield from ("", (target := report["target"])["summary"])
    if target["seconds"] and target["seconds"] != target["in_force"]:
        yield f"It is {target['in_force']:g} s now. To change it: streamd set target_seconds={target['seconds']:g}"


def _figures(report: dict[str, Any]) -> Iterator[tuple[str, str]]:
    prompts, jobs, audience = report["prompts"], report["jobs"], report["audience"]
    kinds = (f"{_AIRTIME[kind]} {format_duration(seconds)}" for kind, seconds in report["airtime"].items() if seconds)
    yield "Fresh", f"{report['fresh_share']:.1%} of the time on air ({', '.join(kinds)})"
    if sizes := report["sizes"]:
        yield "Sizes", ", ".join(f"{row['size']} {row['share']:.0%}" for row in sizes)
    yield "Underruns", f"{report['underruns']['count']}, for {format_duration(report['underruns']['seconds'])} in all"
    yield "Prompts", ", ".join(f"{count} {state}" for state, count in prompts["by_state"].items()) or "none"
    for label, key in (("To air", "to_air"), ("To screen", "to_screen")):
        if waits := prompts[key]:
            yield label, "median {median:.1f} s, 95th percentile {p95:.1f} s, of {count}".format(**waits)
    yield "Jobs", "clips: {clips}, retries: {retries}, duds: {duds}".format(**jobs)
    for row in jobs["failures"]:
        reason = f"a dud, with {row['dud']}" if row["dud"] else row["reason"]
        yield "Failed", f"{row['jobs']} on {row['generator']}: {reason}; retried: {row['retried']}"
    if most := audience["most"]:
        yield "Viewers", f"{audience['mean']:g} on average, and {most} at {_when(audience['most_at'])}"
        if len(points := report["series"]["points"]) >= len(_BARS):
            yield "", "".join(_BARS[-(-8 * point["viewers"] // most)] for point in points)
    else:
        yield "Viewers", "none"
    if spending := report["spending"]:
        each = ", ".join(f"{name} {format_money(amount)}" for name, amount in spending["by_generator"].items())
        rate = f"; {format_money(cost)} a fresh minute" if (cost := spending["per_fresh_minute"]) else ""
        yield "Cost", f"{format_money(spending['total'])} ({each}){rate}"
    else:
        yield "Cost", "none recorded; only a generator with a price has one"


def _section(title: str, rows: dict[str, Any], lines: Iterator[str]) -> Iterator[str]:
    if rows["count"]:
        yield from (
            "",
            title + (f", the last {LISTED} of {rows['count']}; --json has more" if rows["count"] > LISTED else ""),
        )
        yield from (f"  {line}" for line in lines)


def _underrun(row: dict[str, Any]) -> str:
    ending = (
        f"It ended after {format_duration(row['seconds'])}, when {row['ending']}." if row["ending"] else "It goes on."
    )
    return f"{_when(row['time'])}  {row['cause']} {ending}"


def _alert(row: dict[str, Any]) -> str:
    ending = (
        "It is still open." if row["open"] else row["ending"] and f"It ended after {format_duration(row['seconds'])}."
    )
    return (
        f"{_when(row['time'])}  {row['severity']:<6}  {' '.join(filter(None, [row['summary'], row['cause'], ending]))}"
    )


def _prompt(row: dict[str, Any]) -> str:
    wait = (
        f"{row['to_screen']:.1f} s to screen"
        if row["to_screen"]
        else f"{row['to_air']:.1f} s to air"
        if row["to_air"]
        else ""
    )
    return f"{_when(row['time'])}  {row['state']:<10}{wait:>17}  {row['text'] or ''}"


def _when(date: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(date))
