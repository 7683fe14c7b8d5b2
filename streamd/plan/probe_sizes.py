"""The part of a probe's report that compares sizes, and the settings line that follows from it."""

import json
from collections.abc import Iterator, Sequence
from statistics import fmean, median
from typing import Any

from streamd.plan.probe import ProbeSpec, Trial

AMPLE_SUPPLY = 1.1
"""It refills the buffer even though some jobs fail, so no smaller size is needed."""


def summarize(subject: dict[str, Any], spec: ProbeSpec, trials: Sequence[Trial]) -> dict[str, Any]:
    """The figures for one size alone do not apply."""
    rows = [_row(str(size), [trial for trial in trials if trial.size == str(size)]) for size in spec.sizes]
    timed = [row for row in rows if row["supply"]]
    ample = next((place for place, row in enumerate(timed) if row["supply"] >= AMPLE_SUPPLY), len(timed))
    names = [subject.get("resolutions", {}).get(row["size"], row["size"]) for row in timed[: ample + 1]]
    verdict = timed and {"settings": f"sizes = {json.dumps(names)}", "supply": timed[: ample + 1][-1]["supply"]}
    return {"sizes": rows, "verdict": verdict or None, "warm_seconds": None, "first_playable_seconds": None}


def _row(size: str, trials: Sequence[Trial]) -> dict[str, Any]:
    cold = next((trial.completed for trial in trials if trial.phase == "cold" and not trial.error), None)
    warm = [trial for trial in trials if trial.phase == "warm" and not trial.error]
    if not warm:
        return {"size": size, "cold_seconds": cold, "warm_seconds": None, "supply": None}
    seconds = median(trial.completed or 0 for trial in warm)
    supply = fmean(trial.clip_seconds or 0 for trial in warm) / max(fmean(trial.rendered or 0 for trial in warm), 0.001)
    return {"size": size, "cold_seconds": cold, "warm_seconds": round(seconds, 3), "supply": round(supply, 4)}


def as_lines(report: dict[str, Any]) -> Iterator[str]:
    def figure(value: float | None, unit: str = " s") -> str:
        return "failed" if value is None else f"{value:.2f}{unit}"

    line = "  {:<11}{:>15}{:>14}{:>9}".format
    yield line("Size", "First request", "Warm request", "Supply")
    for row in report["sizes"]:
        yield line(row["size"], figure(row["cold_seconds"]), figure(row["warm_seconds"]), figure(row["supply"], ""))
    yield from (f"  Failed: {failure}" for failure in report["failures"])
    yield ""
    if not (verdict := report["verdict"]):
        yield "No verdict: no warm request gave a clip."
        return
    yield "Judge the pictures in contact-sheet.jpg, and leave out any size that is not good enough."
    reach = "keeps a channel fresh" if verdict["supply"] > 1 else f"makes {verdict['supply']:.0%} of airtime fresh"
    yield f"With this line in its settings, one such generator {reach}:"
    yield ""
    yield verdict["settings"]
