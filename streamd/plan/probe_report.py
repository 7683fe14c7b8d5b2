"""A probe's trials as a report: data for JSON, and the same as a table."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from statistics import fmean, median
from typing import Any

from streamd.core.forecast.sizing import round_share, size_channel, stretch_to_keep_up
from streamd.core.values.spec import Price
from streamd.generators.profile_check import ProfileCheck
from streamd.plan import probe_sizes
from streamd.plan.probe import ProbeSpec, Trial
from streamd.system.money import format_money

TRACE_FORMAT = 1
_PROFILE_CHECKS = {
    ProfileCheck.MATCH: "confirmed",
    ProfileCheck.MISMATCH: "does not match the server",
    ProfileCheck.UNKNOWN: "not confirmed, because the request that tests it failed",
}


def summarize(
    subject: dict[str, Any],
    spec: ProbeSpec,
    trials: Sequence[Trial],
    host_megabytes: float | None,
    profile_check: ProfileCheck | None = None,
    faults: Sequence[str] = (),
) -> dict[str, Any]:
    """Every figure is measured, or null."""

    def good(phase: str) -> list[Trial]:
        return [trial for trial in trials if trial.phase == phase and trial.completed is not None and not trial.error]

    warm = [trial for trial in good("warm") if trial.prepared]
    report = {
        "format": TRACE_FORMAT,
        **subject,
        "cold_seconds": next((trial.completed for trial in good("cold")), None),
        "warm_seconds": _spread(_column(warm, "completed")),
        "first_playable_seconds": _spread(_column(warm, "playable")),
        "peak_gpu_megabytes": max(_column(trials, "peak_gpu_megabytes"), default=None),
        "peak_host_megabytes": host_megabytes,
        "queued_seconds": sorted(_column(good("queued"), "completed")) if len(good("queued")) == 2 else None,
        "co_batch": None,
        "profile_check": profile_check,
        "failures": [*faults, *(trial.error for trial in trials if trial.error)],
        "verdict": None,
        "trace": [asdict(trial) for trial in trials],
    }
    if spec.sizes:
        report |= probe_sizes.summarize(subject, spec, trials)
    elif warm:
        clip_seconds, completed = fmean(_column(warm, "clip_seconds")), _column(warm, "completed")
        preparing = fmean(_column(warm, "prepared")) - fmean(completed)
        verdict = size_channel(clip_seconds, [max(seconds, 0.001) for seconds in _column(warm, "rendered")], preparing)
        report["verdict"] = {
            **asdict(verdict),
            "supply": round(verdict.supply, 4),
            "clip_seconds": round(clip_seconds, 3),
            "expected_fresh_share": min(1, round_share(verdict.supply)),
            "max_stretch": stretch_to_keep_up(verdict.supply),
        }
        if price := subject.get("price"):
            cost = Price(**price).of(fmean(_column(warm, "rendered")))
            report["verdict"]["cost_per_fresh_minute"] = round(60 * cost / clip_seconds, 4)
        if spec.co_batch and len(batch := good("co-batch")) == spec.co_batch:
            report["co_batch"] = _co_batch(batch, spec, fmean(completed))
    return report


def _column(trials: Sequence[Trial], name: str) -> list[float]:
    return [value for trial in trials if (value := getattr(trial, name)) is not None]


def _spread(values: Sequence[float]) -> dict[str, float] | None:
    return {"median": round(median(values), 3), "least": min(values), "most": max(values)} if values else None


def _co_batch(batch: Sequence[Trial], spec: ProbeSpec, warm_seconds: float) -> dict[str, Any]:
    latencies = _column(batch, "completed")
    ends = [trial.submitted + latency for trial, latency in zip(batch, latencies, strict=True)]
    # The same arrivals served one after another, worked out from the warm time.
    free_at, waits = 0.0, []
    for index in range(len(batch)):
        free_at = max(free_at, index * spec.stagger_seconds) + warm_seconds
        waits.append(free_at - index * spec.stagger_seconds)
    return {
        "requests": len(batch),
        "stagger_seconds": spec.stagger_seconds,
        "total_seconds": round(max(ends) - batch[0].submitted, 3),
        "mean_latency_seconds": round(fmean(latencies), 3),
        "in_turn_total_seconds": round(free_at, 3),
        "in_turn_mean_latency_seconds": round(fmean(waits), 3),
    }


def as_text(report: dict[str, Any]) -> str:
    size = "" if "sizes" in report else f", {report['width']}x{report['height']}"
    shape = f"{report['task']}{size}, {report['frames']} frames"
    steps = f", {report['steps']} steps" if report["steps"] else ""
    lines = [f"{report['generator']}: {shape}{steps}"]
    if report["simulated"]:
        lines.append("A rehearsal: the generation times are replayed, not a model's.")
    if "sizes" in report and report["profile_check"] != ProfileCheck.MISMATCH:
        return "\n".join([*lines, "", *probe_sizes.as_lines(report)])
    lines += ["", *(f"  {label:<28}{value}" for label, value in _rows(report)), ""]
    mismatch = report["profile_check"] == ProfileCheck.MISMATCH
    return "\n".join([*lines, *(_mismatch(report) if mismatch else _verdict(report["verdict"]))])


def _rows(report: dict[str, Any]) -> Iterator[tuple[str, str]]:
    def spread(values: dict[str, float] | None) -> str:
        return "{median:.2f} s  ({least:.2f} to {most:.2f})".format(**values) if values else "not measured"

    cold, queued = report["cold_seconds"], report["queued_seconds"]
    gpu, host = report["peak_gpu_megabytes"], report["peak_host_megabytes"]
    if check := report["profile_check"]:
        yield "Profile", f"{report['profile']}: {_PROFILE_CHECKS[check]}"
    yield "First (cold) request", "not measured" if cold is None else f"{cold:.2f} s"
    yield "Warm request", spread(report["warm_seconds"])
    yield "First playable media", spread(report["first_playable_seconds"])
    yield "Second, queued request", f"{queued[1]:.2f} s  (the first took {queued[0]:.2f})" if queued else "not measured"
    if batch := report["co_batch"]:
        together = "{total_seconds:.2f} s in all, mean latency {mean_latency_seconds:.2f} s"
        in_turn = "{in_turn_total_seconds:.2f} s in all, mean latency {in_turn_mean_latency_seconds:.2f} s"
        yield "{requests} requests, {stagger_seconds:g} s apart".format(**batch), together.format(**batch)
        yield "  in turn, by arithmetic", in_turn.format(**batch)
    yield "Peak GPU memory", f"{gpu:,.0f} MiB, as the generator reports it" if gpu else "not reported"
    yield (
        "Peak host memory",
        f"{host:,.0f} MiB" if host else "unknown (for a server on this machine, give --server-pid)",
    )
    for failure in report["failures"]:
        yield "Failed", failure


def _mismatch(report: dict[str, Any]) -> Iterator[str]:
    profile, steps = report["profile"], report["steps"]
    yield f'No verdict: the server was not launched as "{profile}", which would refuse any step count but {steps}.'
    yield f"Base H3 gives a poor picture in {steps} steps, and no error."
    yield f'Launch the server for "{profile}" as docs/how-to/connect-a-server.md shows, or set the profile to "h3".'


def _verdict(verdict: dict[str, Any] | None) -> Iterator[str]:
    if not verdict:
        yield "No verdict: no warm request gave a clip."
        return
    servers = verdict["servers"]
    yield f"Supply is {verdict['supply']:.3g}: seconds of footage made each second."
    if cost := verdict.get("cost_per_fresh_minute"):
        yield f"A fresh minute costs {format_money(cost)}, and a whole fresh day {format_money(1440 * cost)}."
    need = "One such server keeps" if servers == 1 else f"It takes {servers} such servers to keep"
    yield f"{need} a live channel fresh; one more lets you lose any."
    yield f"For this one alone, and the jobs seen here, the recommended target is {verdict['target_seconds']:g} s."
    if (share := verdict["expected_fresh_share"]) < 1:
        yield f"With this one alone, set buffer.expected_fresh_share = {share:g}, which paces it among reruns."
    if stretch := verdict["max_stretch"]:
        yield f"Or set buffer.max_stretch = {stretch:g}, and slow motion closes the gap."
    if verdict["prepare_workers"] > 1:
        yield f"Preparing is slower than real time here: it needs {verdict['prepare_workers']} workers and their cores."
    yield "This holds for this task, shape and machine only."
