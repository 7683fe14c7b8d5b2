"""Turns core's order into a generator's request."""

from collections.abc import Collection

from streamd.core.pool.job import Order
from streamd.generators.protocol import JobRequest, ResumedJob
from streamd.h3.prompt_format import description_of
from streamd.media.size import Size
from streamd.prompts.scripts import script_for
from streamd.prompts.shows.lineup import Lineup
from streamd.settings.live import LiveSettings


class JobRequests:
    def __init__(self, live: LiveSettings, lineup: Lineup, reference_takers: Collection[str]) -> None:
        self._live = live
        self._lineup = lineup
        self._reference_takers = reference_takers
        generators = live.current.named_generators.items()
        self._picture_needers = {name for name, section in generators if section.needs_picture}

    def make(
        self, job_id: str, order: Order, generator: str, size: Size | None, seed: int, resumed: ResumedJob | None
    ) -> JobRequest:
        prompt, link = order.prompt, order.link
        script = script_for(
            prompt,
            self._lineup.shows.get(prompt.show or ""),
            self._live.current.prompts.script_style,
            from_first_frame=link is not None,
            references=generator in self._reference_takers,
            needs_picture=generator in self._picture_needers,
        )
        plan = prompt.plan if prompt.scene_id else None  # A scene's title says nothing of one of its clips.
        idea = description_of(plan.prompt or plan.action) if plan else prompt.text
        frame = link.first_frame if link else None
        return JobRequest(
            job_id,
            idea,
            script.text,
            seed,
            frame,
            resumed,
            awaited=bool(prompt.id),
            references=script.references,
            size=size,
        )
