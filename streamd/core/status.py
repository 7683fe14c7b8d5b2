"""The operator's view of the channel: GET /api/status. What is not yet measured is null."""

import math
from dataclasses import asdict, replace
from typing import Any

from streamd import __version__
from streamd.control.station import Station
from streamd.core.channel import ChannelCore
from streamd.core.jobs.generator_state import GeneratorState
from streamd.core.outlook.advice import Level, Verdict
from streamd.core.outlook.forecast import Outlook
from streamd.core.prompts.requested import NEXT


def status(station: Station, now: float) -> dict[str, Any]:
    core, webrtc, live = station.core, station.webrtc, station.live
    outlook, generators = core.forecast.outlook(now), core.scheduler.generators.values()
    return {
        "version": __version__,
        "channel": station.settings.channel.name,
        "uptime_seconds": round(now - station.started, 1),
        "verdict": asdict(verdict(station, outlook, now)),
        **_buffer(core),
        **_forecast(core, outlook),
        **_air(core, now),
        "retries": sum(generator.retries.total() for generator in generators),
        "dropped_prompts": core.scheduler.dropped_prompts,
        "generators": [_generator(generator, core, now) for generator in generators],
        "preparing": {
            "behind": core.scheduler.preparing_is_behind,
            "unreadable_clips": station.preparer.unreadable,
            "worker_crashes": station.preparer.crashes,
        },
        "prompts": {state: len(core.prompts.having(state)) for state in NEXT},
        "latency": {group: station.durations.medians(group) for group in ("prompts", "jobs")},
        "mqtt_up": station.broker.up,
        "viewers": station.audience.viewers(now),
        "webrtc": webrtc and {"sessions": webrtc.sessions, "processes": webrtc.running, "restarts": webrtc.restarts},
        "push": [{"name": push.name, "up": push.up, "reconnects": push.reconnects} for push in station.pushes],
        "late_gops": station.playout.late_gops,
        "disk_free_bytes": station.state.free_bytes,
        "settings": {"differences": live.differences, "awaiting_restart": live.awaiting_restart},
        "problems": problems(station),
    }


def verdict(station: Station, outlook: Outlook, now: float) -> Verdict:
    """The decisions' own, but never "all is well" while something else is wrong."""
    found = station.core.verdict(outlook, now)
    if found.cause or not (others := problems(station)):
        return found
    level = Level.ATTENTION if found.level is Level.OK else found.level
    return replace(found, level=level, cause=f"{others[0]}.", action="Put that right; the log has more.")


def problems(station: Station) -> list[str]:
    """What an operator should look into, in plain words."""
    found = {f"generator {name}": generator.problem for name, generator in station.core.scheduler.generators.items()}
    found["filler"] = station.filler.problem if station.filler else None
    found["WebRTC"] = station.webrtc.problem if station.webrtc else None
    found |= {f"push to {push.name}": push.problem for push in station.pushes}
    found |= {"moderation": station.intake.problem, "MQTT": station.broker.problem}
    found["alert webhook"] = station.webhook.problem if station.webhook else None
    found |= {"state directory": station.core.disk_problem(), "settings file": station.live.problem}
    found["stored clips"] = station.core.buffer.problem or station.reencoder.problem
    return [f"{subject}: {problem}" for subject, problem in found.items() if problem]


def _buffer(core: ChannelCore) -> dict[str, Any]:
    buffer = core.buffer
    return {
        "lead_seconds": round(buffer.lead_seconds, 3),
        "target_seconds": core.scheduler.target_seconds,
        "target_is_auto": core.policy.target_seconds is None,
        "auto_target": {"seconds": core.auto_target.seconds, "reason": core.auto_target.reason},
        "in_flight_seconds": round(core.scheduler.in_flight_seconds, 3),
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


def _forecast(core: ChannelCore, outlook: Outlook) -> dict[str, Any]:
    return {
        "supply": _rounded(outlook.supply, 4),
        "empty_in_seconds": _rounded(outlook.empty_in, 1),
        "keeping_up": None if outlook.empty_in is None else outlook.empty_in == math.inf,
        "bottleneck": outlook.bottleneck,
        "more_servers": outlook.more_servers,
        "more_workers": outlook.more_workers,
        "fresh_share": _rounded(core.fresh_share.value, 4),
        "expected_fresh_share": core.policy.expected_fresh_share,
    }


def _air(core: ChannelCore, now: float) -> dict[str, Any]:
    director, clip, incident = core.director, core.director.on_air.clip, core.alarms.incident
    return {
        "on_air": {
            "kind": director.on_air.kind,
            "clip": clip.id if clip else None,
            "title": clip.title if clip else None,
            "rehearsal": bool(clip and clip.rehearsal),
        },
        "slate_held": director.holding_slate,
        "warning": core.alarms.warning,
        "incident": incident and {"trouble": incident.trouble, "seconds": round(now - incident.opened, 1)},
        "underruns": director.underruns,
        "aired_seconds": {kind: round(frames / core.fps, 3) for kind, frames in director.aired_frames.items()},
    }


def _generator(generator: GeneratorState, core: ChannelCore, now: float) -> dict[str, Any]:
    return {
        "name": generator.name,
        "up": generator.up,
        "state": core.scheduler.activity(generator, now),
        "drained": generator.drained,
        "supply": _rounded(core.forecast.supply_of(generator, now), 4),
        "last_error": generator.last_error,
        "clips": generator.delivered,
        "clip_seconds": round(core.forecast.clip_seconds(generator), 3),
        "generation_seconds": _rounded(generator.job_seconds, 3),
        "deadline_seconds": round(generator.deadline_seconds, 1),
        "failures": dict(generator.failures),
        "retries": dict(generator.retries),
        "cancelled": generator.cancelled,
        "wasted_seconds": round(generator.wasted_seconds, 3),
        "jobs": [
            {"id": job.id, "prompt": job.order.prompt.text, "stage": job.stage, "seconds": round(now - job.started, 1)}
            for job in core.scheduler.jobs_of(generator)
        ],
    }


def _rounded(value: float | None, digits: int) -> float | None:
    """JSON has no infinity."""
    return None if value is None or value == math.inf else round(value, digits)
