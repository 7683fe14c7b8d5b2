"""The operator's view of the channel: GET /api/status. What is not yet measured is null."""

import math
from dataclasses import asdict, replace
from typing import Any

from streamd import __version__
from streamd.control.station import Station
from streamd.core.advice import Level, Verdict
from streamd.core.forecast import Outlook
from streamd.core.health import Health
from streamd.core.mind import Mind
from streamd.core.requested import NEXT


def status(station: Station, now: float) -> dict[str, Any]:
    mind, webrtc, tuning = station.mind, station.webrtc, station.tuning
    outlook, generators = mind.forecast.outlook(now), mind.scheduler.generators.values()
    return {
        "version": __version__,
        "channel": station.settings.channel.name,
        "uptime_seconds": round(now - station.started, 1),
        "verdict": asdict(verdict(station, outlook, now)),
        **_buffer(mind),
        **_forecast(mind, outlook),
        **_air(mind, now),
        "retries": sum(generator.retries.total() for generator in generators),
        "dropped_prompts": mind.scheduler.dropped_prompts,
        "generators": [_generator(generator, mind, now) for generator in generators],
        "preparing": {
            "behind": mind.scheduler.preparing_is_behind,
            "unreadable_clips": station.preparer.unreadable,
            "worker_crashes": station.preparer.crashes,
        },
        "prompts": {state: len(mind.prompts.having(state)) for state in NEXT},
        "latency": {group: station.durations.medians(group) for group in ("prompts", "jobs")},
        "mqtt_up": station.broker.up,
        "viewers": station.audience.viewers(now),
        "webrtc": webrtc and {"sessions": webrtc.sessions, "processes": webrtc.running, "restarts": webrtc.restarts},
        "push": [{"name": push.name, "up": push.up, "reconnects": push.reconnects} for push in station.pushes],
        "late_gops": station.playout.late_gops,
        "disk_free_bytes": station.state.free_bytes,
        "settings": {"differences": tuning.differences, "awaiting_restart": tuning.awaiting_restart},
        "problems": problems(station),
    }


def verdict(station: Station, outlook: Outlook, now: float) -> Verdict:
    """The decisions' own, but never "all is well" while something else is wrong."""
    found = station.mind.verdict(outlook, now)
    if found.cause or not (others := problems(station)):
        return found
    level = Level.ATTENTION if found.level is Level.OK else found.level
    return replace(found, level=level, cause=f"{others[0]}.", action="Put that right; the log has more.")


def problems(station: Station) -> list[str]:
    """What an operator should look into, in plain words."""
    found = {f"generator {name}": generator.problem for name, generator in station.mind.scheduler.generators.items()}
    found["filler"] = station.filler.problem if station.filler else None
    found["WebRTC"] = station.webrtc.problem if station.webrtc else None
    found |= {f"push to {push.name}": push.problem for push in station.pushes}
    found |= {"moderation": station.intake.problem, "MQTT": station.broker.problem}
    found["alert webhook"] = station.webhook.problem if station.webhook else None
    found |= {"state directory": station.mind.disk_problem(), "settings file": station.tuning.problem}
    found["stored clips"] = station.mind.buffer.problem or station.reencoder.problem
    return [f"{subject}: {problem}" for subject, problem in found.items() if problem]


def _buffer(mind: Mind) -> dict[str, Any]:
    buffer = mind.buffer
    return {
        "lead_seconds": round(buffer.lead_seconds, 3),
        "target_seconds": mind.scheduler.target_seconds,
        "target_is_auto": mind.policy.target_seconds is None,
        "auto_target": {"seconds": mind.auto_target.seconds, "reason": mind.auto_target.reason},
        "in_flight_seconds": round(mind.scheduler.in_flight_seconds, 3),
        "fresh": [
            {"clip": cursor.clip.id, "title": cursor.clip.title, "seconds_left": round(cursor.seconds_left, 3)}
            | {"prompt": cursor.clip.prompt_id}
            for cursor in buffer.fresh
        ],
        "reruns": {
            "clips": len(buffer.reruns),
            "seconds": round(sum(clip.seconds for clip in buffer.reruns.values()), 3),
            "bytes": sum(clip.size_bytes for clip in buffer.reruns.values()),
        },
    }


def _forecast(mind: Mind, outlook: Outlook) -> dict[str, Any]:
    return {
        "supply": _rounded(outlook.supply, 4),
        "empty_in_seconds": _rounded(outlook.empty_in, 1),
        "keeping_up": None if outlook.empty_in is None else outlook.empty_in == math.inf,
        "bottleneck": outlook.bottleneck,
        "more_servers": outlook.more_servers,
        "more_workers": outlook.more_workers,
        "fresh_share": _rounded(mind.fresh_share.value, 4),
        "expected_fresh_share": mind.policy.expected_fresh_share,
    }


def _air(mind: Mind, now: float) -> dict[str, Any]:
    director, clip, incident = mind.director, mind.director.on_air.clip, mind.alarms.incident
    return {
        "on_air": {
            "kind": director.on_air.kind,
            "clip": clip.id if clip else None,
            "title": clip.title if clip else None,
            "rehearsal": bool(clip and clip.rehearsal),
        },
        "slate_held": director.holding_slate,
        "warning": mind.alarms.warning,
        "incident": incident and {"trouble": incident.trouble, "seconds": round(now - incident.opened, 1)},
        "underruns": director.underruns,
        "aired_seconds": {kind: round(frames / mind.fps, 3) for kind, frames in director.aired_frames.items()},
    }


def _generator(generator: Health, mind: Mind, now: float) -> dict[str, Any]:
    return {
        "name": generator.name,
        "up": generator.up,
        "state": mind.scheduler.activity(generator, now),
        "drained": generator.drained,
        "supply": _rounded(mind.forecast.supply_of(generator, now), 4),
        "last_error": generator.last_error,
        "clips": generator.delivered,
        "clip_seconds": round(mind.forecast.clip_seconds(generator), 3),
        "generation_seconds": _rounded(generator.job_seconds, 3),
        "deadline_seconds": round(generator.deadline_seconds, 1),
        "failures": dict(generator.failures),
        "retries": dict(generator.retries),
        "cancelled": generator.cancelled,
        "wasted_seconds": round(generator.wasted_seconds, 3),
        "jobs": [
            {"id": job.id, "prompt": job.order.prompt.text, "stage": job.stage, "seconds": round(now - job.started, 1)}
            for job in mind.scheduler.jobs_of(generator)
        ],
    }


def _rounded(value: float | None, digits: int) -> float | None:
    """JSON has no infinity."""
    return None if value is None or value == math.inf else round(value, digits)
