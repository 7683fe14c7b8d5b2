"""The operator's view of the channel: GET /api/status. What is not yet measured is null."""

from typing import Any

from streamd import __version__
from streamd.control.station import Station
from streamd.core.health import Health
from streamd.core.requested import NEXT
from streamd.core.scheduler import Scheduler


def status(station: Station, now: float) -> dict[str, Any]:
    buffer, director, scheduler = station.buffer, station.director, station.scheduler
    on_air, fps, webrtc = director.on_air, station.settings.channel.fps, station.webrtc
    return {
        "version": __version__,
        "uptime_seconds": round(now - station.started, 1),
        "lead_seconds": round(buffer.lead_seconds, 3),
        "target_seconds": scheduler.target_seconds,
        "in_flight_seconds": round(scheduler.in_flight_seconds, 3),
        "on_air": {
            "kind": on_air.kind,
            "clip": on_air.clip.id if on_air.clip else None,
            "title": on_air.clip.title if on_air.clip else None,
            "rehearsal": bool(on_air.clip and on_air.clip.rehearsal),
        },
        "underruns": director.underruns,
        "aired_seconds": {kind: round(frames / fps, 3) for kind, frames in director.aired_frames.items()},
        "fresh": [
            {"clip": cursor.clip.id, "title": cursor.clip.title, "seconds_left": round(cursor.seconds_left, 3)}
            for cursor in buffer.fresh
        ],
        "reruns": {
            "clips": len(buffer.reruns),
            "seconds": round(sum(clip.seconds for clip in buffer.reruns.values()), 3),
            "bytes": sum(clip.size_bytes for clip in buffer.reruns.values()),
        },
        "retries": sum(generator.retries.total() for generator in scheduler.generators.values()),
        "dropped_prompts": scheduler.dropped_prompts,
        "generators": [_generator(generator, scheduler, now) for generator in scheduler.generators.values()],
        "preparing": {
            "behind": scheduler.preparing_is_behind,
            "unreadable_clips": station.preparer.unreadable,
            "worker_crashes": station.preparer.crashes,
        },
        "prompts": {state: len(station.prompts.having(state)) for state in NEXT},
        "mqtt_up": station.broker.up,
        "viewers": station.audience.viewers(now),
        "webrtc": {"sessions": webrtc.sessions, "processes": webrtc.running, "restarts": webrtc.restarts}
        if webrtc
        else None,
        "push": [{"name": push.name, "up": push.up, "reconnects": push.reconnects} for push in station.pushes],
        "late_gops": station.playout.late_gops,
        "problems": problems(station),
    }


def problems(station: Station) -> list[str]:
    """What an operator should look into, in plain words."""
    found = {f"generator {name}": generator.problem for name, generator in station.scheduler.generators.items()}
    found["filler"] = station.filler.problem if station.filler else None
    found["WebRTC"] = station.webrtc.problem if station.webrtc else None
    found |= {f"push to {push.name}": push.problem for push in station.pushes}
    found |= {"moderation": station.intake.problem, "MQTT": station.broker.problem}
    found["state directory"] = station.disk_problem
    return [f"{subject}: {problem}" for subject, problem in found.items() if problem]


def _generator(generator: Health, scheduler: Scheduler, now: float) -> dict[str, Any]:
    return {
        "name": generator.name,
        "up": generator.up,
        "state": scheduler.activity(generator, now),
        "last_error": generator.last_error,
        "clips": generator.delivered,
        "generation_seconds": None if generator.job_seconds is None else round(generator.job_seconds, 3),
        "deadline_seconds": round(generator.deadline_seconds, 1),
        "failures": dict(generator.failures),
        "retries": dict(generator.retries),
        "cancelled": generator.cancelled,
        "wasted_seconds": round(generator.wasted_seconds, 3),
        "jobs": [
            {"id": job.id, "prompt": job.order.prompt.text, "stage": job.stage, "seconds": round(now - job.started, 1)}
            for job in scheduler.jobs_of(generator)
        ],
    }
