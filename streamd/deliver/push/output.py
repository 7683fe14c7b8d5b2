"""The daemon's side of the push targets."""

import asyncio
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from streamd.deliver.push.messages import Broke, Target
from streamd.media.format import Format
from streamd.playout.feed import Feed
from streamd.settings.network import PushSettings
from streamd.system.children import supervise
from streamd.system.clock import Clock
from streamd.system.connection import ChildDied, Connection
from streamd.system.reports import Metric, Problem, Reporter, counter, gauge

QUEUE_DEPTH = 8
STALE_SECONDS = 5.0


class PushOutputs(Reporter):
    def __init__(self, targets: Sequence[PushSettings], keys: Mapping[str, str | None], format: Format) -> None:
        self._pushes = [_Push(target, keys[target.name], format) for target in targets]

    async def run(self, feed: Feed, clock: Clock) -> None:
        async with asyncio.TaskGroup() as tasks:
            for push in self._pushes:
                tasks.create_task(push.run(feed, clock))

    def may_reach_youtube(self) -> bool:
        """Whether a push is up that goes there, or to a relay that might."""
        return any(push.up and push.platform != "Twitch" for push in self._pushes)

    def status(self, now: float) -> dict[str, Any]:
        return {"push": [{"name": push.name, "up": push.up, "reconnects": push.reconnects} for push in self._pushes]}

    def metrics(self, now: float) -> Iterator[Metric]:
        up = {push.name: push.up for push in self._pushes}
        yield gauge(
            "push_up",
            "1 while a push target takes the stream. It does not prove that a platform shows a broadcast.",
            up,
            "target",
        )
        reconnects = {push.name: push.reconnects for push in self._pushes}
        yield counter("push_reconnects", "Push connections that failed or broke.", reconnects, "target")

    def problems(self) -> dict[str, str | None]:
        return {f"push to {push.name}": push.problem for push in self._pushes}

    def problems_to_alert(self, now: float) -> Iterator[Problem]:
        for push in (push for push in self._pushes if push.problem):
            summary, cause = f"The push to {push.name} is down.", f"The last error: {push.problem}."
            action = "Check the target and its stream key. streamd keeps reconnecting."
            yield Problem(f"push to {push.name}", summary, cause, action, "push_down", 60, pages=True)


class _Push:
    def __init__(self, settings: PushSettings, key: str | None, format: Format) -> None:
        self.name, self.platform = settings.name, settings.platform
        self.up: bool | None = None
        self.problem: str | None = None
        self.reconnects = 0
        self._stall_seconds = settings.stall_seconds
        self._rendition = [rendition.name for rendition in format.renditions].index(settings.rendition or format.name)
        picture = format.renditions[self._rendition]
        url = f"{settings.url.rstrip('/')}/{key}" if key else settings.url
        ca_file = str(settings.ca_file) if settings.ca_file else None
        kbps = settings.padded_kbps(picture.max_kbps)
        self._target = Target(url, ca_file, settings.sound, format.fps, picture.width, picture.height, kbps)

    async def run(self, feed: Feed, clock: Clock) -> None:
        await supervise(
            f"push to {self.name}", "streamd.deliver.push.worker", partial(self._serve, feed, clock), self._broke
        )

    async def _serve(self, feed: Feed, clock: Clock, connection: Connection) -> None:
        try:
            await connection.send(self._target)
            await connection.receive()
            # Subscribing only now means that each connection starts at a keyframe that has yet to air.
            with feed.subscribe(f"push-{self.name}", QUEUE_DEPTH) as chunks:
                stale = False
                while True:
                    chunk = await chunks.get()
                    if stale := chunk.air_time < clock.now() - STALE_SECONDS or (stale and not chunk.starts_gop):
                        continue
                    async with asyncio.timeout(self._stall_seconds):
                        await connection.send(replace(chunk, video=(chunk.video[self._rendition],)))
                        reply = await connection.receive()
                    if isinstance(reply, Broke):
                        raise ChildDied(reply.cause)
                    self.up, self.problem = True, None
        except TimeoutError:
            raise ChildDied(f"the target took nothing for {self._stall_seconds:g} s") from None

    def _broke(self, cause: str) -> None:
        self.up, self.problem = False, cause
        self.reconnects += 1
