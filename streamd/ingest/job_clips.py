"""Turns a job's footage into a stored clip."""

import contextlib
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from streamd.core.channel import ChannelCore
from streamd.core.pool.job import Job
from streamd.core.values.entry import Hold
from streamd.core.values.failures import FailureReason, JobFailed
from streamd.core.values.outcomes import Dud, Made
from streamd.h3.rules import FPS
from streamd.ingest.growing_clip import GrowingClip
from streamd.ingest.picture_checks import PictureChecks
from streamd.media.footage import Footage
from streamd.prepare.attempt import Priority
from streamd.prepare.duds import USUAL_CAUSES
from streamd.prepare.errors import BadFootage, Cancelled
from streamd.prepare.preparer import Preparer
from streamd.settings.live import LiveSettings
from streamd.settings.marks import Marks
from streamd.store.clip_tags import tags_for
from streamd.store.clips import ClipStore
from streamd.system.clock import Clock


class JobClips:
    def __init__(
        self,
        core: ChannelCore,
        preparer: Preparer,
        checks: PictureChecks | None,
        clip_store: ClipStore,
        live: LiveSettings,
        marks: Marks,
        clock: Clock,
    ) -> None:
        self._core = core
        self._preparer = preparer
        self._checks = checks
        self._clip_store = clip_store
        self._live = live
        self._marks = marks
        self._clock = clock

    async def make(self, job: Job, footage: Footage, *, speech: bool, on_start: Callable[[], None]) -> Made | Dud:
        """Returns once the clip is stored. Raises JobFailed or Cancelled."""
        title = job.order.prompt.text if job.order.prompt.scene_id else footage.title
        stretch = self._core.jobs.choose_stretch(job, has_speech=speech)
        caption = self._marks.caption(job.generator.name, title, job.order.prompt, rehearsal=footage.rehearsal)
        clip_of = partial(job.clip, title, rehearsal=footage.rehearsal, stretch=stretch, date=self._clock.date())
        clip_of = partial(clip_of, content=footage.content, marked=self._marks.burns_notice)
        clip_of = partial(clip_of, subtitles_burnt=caption.subtitles is not None)
        hold, expected = (
            self._core.review.first_hold_of(job),
            clip_of(round(job.generator.times.clip_seconds * FPS), FPS, 0),
        )
        section = self._live.current.named_generators[job.generator.name]
        if self._checks and hold is Hold.UNCHECKED:
            await self._checks.begin(job, footage)
        with contextlib.closing(GrowingClip(job, self._core, self._clip_store, self._clock, clip_of)) as growing:
            try:
                made = await self._preparer.prepare(
                    footage,
                    self._clip_store.path_of(job.id),
                    Priority.REQUESTED if job.order.prompt.id else Priority.FRESH,
                    check=section.check,
                    caption=caption,
                    skip_first_frame=job.order.link is not None,  # It is a near copy of the frame that aired before it.
                    keep_last_frame=job.will_be_continued,
                    stretch=stretch,
                    fill=bool(section.listed_sizes),
                    tags=tags_for(expected, footage.source_key, to_review=hold is not None),
                    thumbnail=self._clip_store.thumbnail_of(job.id),
                    spare_seconds=self._core.spare_seconds,
                    on_start=on_start,
                    on_gop=growing.on_gop,
                )
            except Cancelled:
                raise
            except BadFootage as error:
                raise JobFailed(FailureReason.BAD_OUTPUT, f"its clip cannot be used: {error}") from error
            clip = clip_of(made.frames, made.fps, made.size_bytes, generated_size=made.source_size)
            if made.dud:  # It is in no scene, whose place a retry will take.
                clip, hold = replace(clip, scene_id=None, follows=None, running_order=0), Hold.DUD
            await self._clip_store.add(clip, footage.source_key, hold)
        if not made.dud:
            return Made(clip, made.last_frame, made.slow)
        causes = f". {USUAL_CAUSES}" if job.generator.spec.takes_prompts else ""
        cause = f"its clip is a dud, with {made.dud}; it is kept as rejected clip {clip.id}{causes}"
        return Dud(clip, made.dud, JobFailed(FailureReason.BAD_OUTPUT, cause))
