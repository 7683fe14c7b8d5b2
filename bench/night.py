"""A night in miniature: an hour of faults on a real daemon under a supervisor, with a mock model and a mock server."""

import contextlib
import json
import os
import signal
import threading
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from bench.common import row, scratch, verdict
from tests.support.channel import HEIGHT, SMALL, WIDTH, Channel, generator
from tests.support.client import fetch
from tests.support.omni import OmniServer
from tests.support.paths import ROOT
from tests.support.receiver import receiver

SECONDS = float(os.environ.get("STREAMD_NIGHT_SECONDS", 3600))
JOB_SECONDS, FRAMES = 14, 243
"""Each generator makes 0.7 s of footage a second, so the channel needs both."""
PROMPT_SECONDS, LOADING_SECONDS = 90, 20
EVIDENCE = {
    "a poisoned model": "CUDA error",
    "a dead server": "cannot reach",
    "duds": "a dud",
    "a server that hangs": "restarted server, and it made a clip",
    "kill -9": "back after a crash",
    "a model that hangs": "model is overdue",
    "a model that leaks": "MemoryError",
}
"""Each fault, in order, with the words that tell of it."""


def settings(folder: Path, server: OmniServer, hook: str, heartbeat: str) -> str:
    text = f'{SMALL}[buffer]\ntarget_seconds = 20\n[alerts]\nwebhook_url = "{hook}"\nheartbeat_url = "{heartbeat}"\n'
    text += "recovery_seconds = 60\n"
    restart = {"restart_command": ["touch", f"{folder}/restart"], "restart_wait_seconds": 3 * LOADING_SECONDS}
    text += server.table(name="server", frames=FRAMES, **restart)
    model = {"function": "moody_model:make", "path": ROOT / "tests/support", "width": WIDTH, "height": HEIGHT}
    text += generator("python", name="model", frames=FRAMES, check_output=True, **model)
    return text + f'options = {{ seconds = {JOB_SECONDS}, folder = "{folder}" }}\n'


def supervise(folder: Path, channel: Channel, server: OmniServer, morning: threading.Event) -> None:
    """As systemd would: the daemon comes back by itself, and the server when it is told to."""
    while not morning.wait(0.5):
        if channel.process.poll() is not None:
            channel.start()
        if (folder / "restart").exists():
            (folder / "restart").unlink()
            server.kill()
            threading.Timer(LOADING_SECONDS, server.start).start()


def faults(folder: Path, channel: Channel, server: OmniServer) -> dict[str, Callable[[], object]]:
    def spoil(fault: str) -> Callable[[], object]:
        return lambda: (folder / "next").write_text(fault) and (folder / "next").rename(folder / "fault")

    causes = (
        spoil("poison"),
        server.kill,
        spoil("duds"),
        lambda: fetch(f"{server.url}/v1/videos", data=b"prompt=(hang)&aspect_ratio=16:9"),
        lambda: channel.process.send_signal(signal.SIGKILL),
        spoil("hang"),
        spoil("leak"),
    )
    return dict(zip(EVIDENCE, causes, strict=True))


def live_through(
    folder: Path, channel: Channel, server: OmniServer
) -> tuple[list[str], dict[str, tuple[float, float]]]:
    """The prompts that were accepted, and the span of time that each fault had to itself."""
    prompts, spans, began, turn = [], {}, time.time(), SECONDS / (len(EVIDENCE) + 1)
    agenda = [
        (turn * (n + 0.6), name, cause) for n, (name, cause) in enumerate(faults(folder, channel, server).items())
    ]
    asking = range(PROMPT_SECONDS, int(SECONDS) - 2 * PROMPT_SECONDS, PROMPT_SECONDS)
    agenda += [(at, "", lambda at=at: prompts.append(channel.ask(f"A lake at {at}"))) for at in asking]
    for at, name, act in sorted(agenda, key=lambda entry: entry[0]):
        time.sleep(max(0, began + at - time.time()))
        with contextlib.suppress(OSError):  # A viewer who comes while the daemon is dead gets no answer.
            act()
        spans |= {name: (began + at, began + at + turn)} if name else {}
    time.sleep(max(0, began + SECONDS - time.time()))
    return prompts, spans


def main() -> None:
    with (
        scratch() as folder,
        OmniServer(folder, seconds=JOB_SECONDS) as server,
        receiver() as (hook, alerts),
        receiver() as (heartbeat, beats),
        Channel(folder, settings(folder, server, hook, heartbeat)) as channel,
    ):
        supervisor = threading.Thread(target=supervise, args=(folder, channel, server, morning := threading.Event()))
        supervisor.start()
        try:
            prompts, spans = live_through(folder, channel, server)
        finally:
            morning.set()
            supervisor.join()
        status, stored = channel.status(), channel.clips()
        states = Counter(channel.prompt(each)["state"] for each in prompts)
        aired = {item["clip"] for item in channel.admin("GET", "/api/as-run?limit=1000")["items"]} - {None}
        channel.stop()
        report = channel.command("report", "--json")
        print(channel.command("report"), channel.command("state", "check"), sep="\n", flush=True)

    for name, (start, end) in spans.items():
        lists = alerts, [*report["alerts"]["list"], *report["underruns"]["list"]]
        told = [
            any(start <= each["time"] < end and EVIDENCE[name] in json.dumps(each) for each in found) for found in lists
        ]
        row(f"{name}: in the alerts, and in the report", ", ".join("yes" if each else "NO" for each in told))
    row("in the morning", f"{status['verdict']['level']}, with {len(status['alerts']['open'])} alerts open")
    row("prompts that were accepted", ", ".join(f"{count} {state}" for state, count in states.items()))
    verdict("clips that aired and are no longer stored", len(aired - stored.keys()), "", at_most=0)
    row("heartbeats", f"{len(beats)} in {SECONDS / 60:.0f} minutes")
    really, replayed = report["underruns"]["count"], report["target"]["replay"]["in_force"]
    row("underruns: real, and replayed", f"{really}, {replayed['underruns']}")
    row("fresh share: real, and replayed", f"{report['fresh_share']:.1%}, {replayed['fresh_share']:.1%}")
    verdict("the replay's error in underruns", abs(really - replayed["underruns"]), "", at_most=1)
    verdict("in the fresh share", 100 * abs(report["fresh_share"] - replayed["fresh_share"]), " points", at_most=2)
