"""Keeps a few scenes of each writer, and a few expanded ambient prompts, ready. No job ever waits for these."""

import asyncio
import logging
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from streamd.h3.plan import ClipPlan
from streamd.prompts.ambient import AmbientPrompts
from streamd.prompts.endpoint import EndpointFailed, OpenAiEndpoint
from streamd.prompts.screening import Screener
from streamd.prompts.shows.answers import BadAnswer
from streamd.prompts.shows.lineup import Lineup, text_of
from streamd.prompts.shows.writer import write_scene
from streamd.settings.live import LiveSettings
from streamd.system.plain_text import one_line
from streamd.system.reports import Metric, Reporter, counter

log = logging.getLogger(__name__)

AHEAD = 2
LOOK_SECONDS = 0.5
LONGEST_BACKOFF_SECONDS = 300
FAILURES_TO_REPORT = 3
_AMBIENT = "ambient expansion"


class WritingAhead(Reporter):
    def __init__(
        self, lineup: Lineup, ambient: AmbientPrompts, endpoint: OpenAiEndpoint, screener: Screener, live: LiveSettings
    ) -> None:
        self._lineup = lineup
        self._ambient = ambient
        self._endpoint = endpoint
        self._screener = screener
        self._live = live
        self._faults: dict[str, EndpointFailed] = {}
        self._failures_in_a_row = Counter[str]()
        self._answers = Counter({(show, outcome): 0 for show in lineup.names for outcome in ("used", "failed")})

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            if (expansion := self._live.current.prompts.expansion) and expansion.ambient:
                tasks.create_task(self._repeat(_AMBIENT, self._expand))
            begun = 0
            while True:  # A reload may add a show.
                for show in self._lineup.names[begun:]:
                    tasks.create_task(self._repeat(_writer_of(show), partial(self._write, show)))
                begun = len(self._lineup.names)
                await asyncio.sleep(LOOK_SECONDS)

    def status(self, now: float) -> dict[str, Any]:
        writers = {
            name: {"ready": len(self._lineup.memories[name].written)}
            | {outcome: self._answers[name, outcome] for outcome in ("used", "failed")}
            for name, show in self._lineup.shows.items()
            if show.writer
        }
        return {"shows": {"writers": writers}} if self._lineup.names else {}

    def metrics(self, now: float) -> Iterator[Metric]:
        yield counter(
            "show_writer_answers",
            "Requests to a show's writer for a scene: used or failed.",
            self._answers,
            "show",
            "outcome",
        )

    def problems(self) -> dict[str, str | None]:
        return {
            subject: f"{'prompts go unexpanded' if subject == _AMBIENT else 'only scenes of the file air'}: {fault}"
            for subject, fault in self._faults.items()
            if self._failures_in_a_row[subject] >= FAILURES_TO_REPORT
        }

    async def _repeat(self, subject: str, step: Callable[[], Awaitable[bool]]) -> None:
        """`step` returns False if nothing is wanted."""
        while True:
            try:
                wait = 0 if await step() else LOOK_SECONDS
            except EndpointFailed as error:
                log.warning("%s failed: %s", subject, error)
                self._faults[subject] = error
                self._failures_in_a_row[subject] += 1
                wait = min(2 ** min(self._failures_in_a_row[subject] - 1, 10), LONGEST_BACKOFF_SECONDS)
            else:
                self._faults.pop(subject, None)
                self._failures_in_a_row[subject] = 0
            await asyncio.sleep(wait)

    async def _write(self, name: str) -> bool:
        show, memory, fault = self._lineup.shows[name], self._lineup.memories[name], self._faults.get(_writer_of(name))
        if not show.writer or len(memory.written) >= AHEAD:
            return False
        try:
            last_fault = str(fault) if isinstance(fault, BadAnswer) else None
            scene, summary = await write_scene(self._endpoint, show, show.writer, memory, last_fault)
            await self._screener.check_answer(f"{text_of(scene)}\n{summary}")
        except EndpointFailed:
            self._answers[name, "failed"] += 1
            raise
        if show is self._lineup.shows[name]:  # Otherwise a reload has come in between.
            self._answers[name, "used"] += 1
            self._lineup.add_written(name, scene, summary)
        return True

    async def _expand(self) -> bool:
        if len(self._ambient.ready) >= AHEAD or self._lineup.fills_the_week:
            return False
        if not (prompt := self._ambient.draw()).is_script:
            answer = one_line(await self._endpoint.expand(prompt.text, self._live.current.prompts.style))
            await self._screener.check_answer(answer)
            prompt = replace(prompt, plan=ClipPlan(answer))
        self._ambient.add_ready(prompt)
        return True


def _writer_of(show: str) -> str:
    return f"the writer of {show}"
