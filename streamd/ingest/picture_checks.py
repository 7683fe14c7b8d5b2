"""Asks the moderation endpoint about each new clip's pictures, and again for as long as it gives no verdict."""

import asyncio
import contextlib
import logging
from collections.abc import Awaitable
from pathlib import Path

from streamd.core.channel import ChannelCore
from streamd.core.events import ClipChanged, Event
from streamd.core.pool.job import Job
from streamd.core.values.entry import Hold
from streamd.media.footage import Footage, MediaFile, RawSource
from streamd.prepare.samples import take_samples
from streamd.prepare.tasks import Recipe
from streamd.prompts.endpoint import EndpointBusy, EndpointFailed, OpenAiEndpoint
from streamd.store.clips import ClipStore
from streamd.system.clock import Clock
from streamd.system.helper import Helper, HelperFailed
from streamd.system.tasks import BackgroundTasks

log = logging.getLogger(__name__)

REQUESTS_AT_ONCE = 20
"""Enough for H3's longest clip."""
BACKOFF_SECONDS = (1, 2, 5, 10)
MOST_FLAGS = 8
HEAD_START_SECONDS = 1


class PictureChecks:
    def __init__(
        self,
        endpoint: OpenAiEndpoint,
        sample_seconds: float,
        recipe: Recipe,
        core: ChannelCore,
        clip_store: ClipStore,
        clock: Clock,
    ) -> None:
        self._endpoint = endpoint
        self._sample_seconds = sample_seconds
        self._recipe = recipe
        self._core = core
        self._clip_store = clip_store
        self._clock = clock
        self._sampler = Helper(take_samples, seconds=60, most_waiting=512, stays=True)
        self._tasks = BackgroundTasks()
        self._begun: set[str] = set()
        """The clips that are being checked from their footage. It has at most one for each job and held clip."""
        self._to_check: dict[str, None] = {}
        """The held ones, in turn."""
        self._changed = asyncio.Event()
        self._failing = False
        self._at_once = REQUESTS_AT_ONCE
        self._one_clip = asyncio.Lock()
        """Clips take turns while the endpoint is known to have a limit."""
        self._passed: dict[str, set[int]] = {}
        """Of each clip that has no verdict yet, the hashes of the pictures that have passed."""

    async def begin(self, job: Job, footage: Footage) -> None:
        """Check the footage while it is encoded. A folder's file may change meanwhile, so it is checked once stored."""
        if job.generator.spec.takes_prompts:
            self._begun.add(job.id)
            sampling = self._tasks.start(self._sample(footage.source))
            self._tasks.start(self._check_footage(job.id, sampling))
            # Beside the encoder, sampling takes several times as long. That catches up while the endpoint is asked.
            await asyncio.wait([sampling], timeout=HEAD_START_SECONDS)

    def on_event(self, event: Event) -> None:
        if isinstance(event, ClipChanged) and event.after.hold is Hold.UNCHECKED:
            self._to_check[event.entry.clip.id] = None
            self._changed.set()
        elif isinstance(event, ClipChanged):
            self._to_check.pop(event.entry.clip.id, None)

    async def run(self) -> None:
        async with asyncio.TaskGroup() as group:
            group.create_task(self._sampler.run())
            group.create_task(self._tasks.run())
            await self._check_stored_clips()

    async def _sample(self, source: MediaFile | RawSource | Path) -> list[bytes]:
        return await self._sampler.call(source, self._recipe, self._sample_seconds)

    async def _check_footage(self, clip_id: str, sampling: Awaitable[list[bytes]]) -> None:
        try:
            with contextlib.suppress(HelperFailed):  # Its stored clip is sampled instead.
                await self._check(clip_id, await sampling)
        finally:
            self._begun.discard(clip_id)
            self._changed.set()

    async def _check_stored_clips(self) -> None:
        """One at a time, so an outage costs few requests. One that fails goes to the back."""
        failures = 0
        while True:
            self._changed.clear()
            self._passed = {
                key: each for key, each in self._passed.items() if key in self._begun or key in self._to_check
            }
            if not (clip_id := next((each for each in self._to_check if each not in self._begun), None)):
                await self._changed.wait()
                continue
            del self._to_check[clip_id]
            if self._is_unchecked(clip_id):
                try:
                    await self._check(clip_id, await self._sample(self._clip_store.path_of(clip_id)))
                except HelperFailed as error:
                    self._failed(clip_id, f"no pictures could be taken from clip {clip_id}: {error}")
            if not self._is_unchecked(clip_id):
                failures = 0
                await asyncio.sleep(0)
                continue
            self._to_check[clip_id] = None
            await asyncio.sleep(BACKOFF_SECONDS[min(failures, len(BACKOFF_SECONDS) - 1)])
            failures += 1

    def _is_unchecked(self, clip_id: str) -> bool:
        return (entry := self._core.library.get(clip_id)) is not None and entry.standing.hold is Hold.UNCHECKED

    async def _check(self, clip_id: str, pictures: list[bytes]) -> None:
        """A clip passes only if every picture has, but one flagged picture is enough."""
        passed = self._passed.setdefault(clip_id, set())
        flags: list[str] = []
        while not flags and (left := [picture for picture in pictures if hash(picture) not in passed][: self._at_once]):
            async with self._one_clip if self._at_once < REQUESTS_AT_ONCE else contextlib.nullcontext():
                answers = await asyncio.gather(*map(self._ask, left))
            passed.update(hash(picture) for picture, answer in zip(left, answers, strict=True) if answer == [])
            flags = sorted({flag for answer in answers if isinstance(answer, list) for flag in answer})
            errors = [answer for answer in answers if isinstance(answer, EndpointFailed)]
            if any(isinstance(error, EndpointBusy) for error in errors):
                self._at_once = max(1, min(self._at_once, len(left) - len(errors) or len(left) // 2))
            if len(errors) == len(left):
                self._failed(clip_id, f"the endpoint fails ({errors[0]})")
                return
        del self._passed[clip_id]
        self._at_once = min(self._at_once + 1, REQUESTS_AT_ONCE)
        if self._failing:
            log.info("clips can be checked again")
        self._failing = False
        self._core.review.checked(clip_id, flags[:MOST_FLAGS], self._clock.now())

    async def _ask(self, picture: bytes) -> list[str] | EndpointFailed:
        try:
            return await self._endpoint.flags_of_picture(picture)
        except EndpointFailed as error:
            return error

    def _failed(self, clip_id: str, cause: str) -> None:
        if not self._failing:
            log.error("clips are held because they cannot be checked: %s", cause)
        self._failing = True
        self._core.review.not_checked(clip_id, cause)
