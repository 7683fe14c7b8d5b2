"""Reads long shows once the channel is on air. Until then it airs what it has, and starts no job."""

import asyncio
import logging
from collections.abc import Mapping

from streamd.core.values.shows import ShowMemory
from streamd.prompts.screening import Screener
from streamd.prompts.shows.lineup import Lineup
from streamd.settings.inputs import Inputs, read_shows
from streamd.settings.loading import BadSettings, Mistake
from streamd.settings.model import Settings
from streamd.system.supervisor import Loop

log = logging.getLogger(__name__)


class LongShows:
    def __init__(
        self, settings: Settings, inputs: Inputs, lineup: Lineup, screener: Screener, memories: Mapping[str, ShowMemory]
    ) -> None:
        self._settings = settings
        self._workflows = inputs.workflows
        self._lineup = lineup
        self._screener = screener
        self._memories = memories
        self._are_read = asyncio.Event()
        if all(show.scenes for show in inputs.shows.values()):
            self._are_read.set()

    async def read(self) -> None:
        """Raises BadSettings."""
        if self._are_read.is_set():
            return
        log.info("reading the shows' scenes; jobs start after that")
        mistakes: list[Mistake] = []
        shows = await asyncio.to_thread(read_shows, self._settings, self._workflows, mistakes)
        if mistakes:
            raise BadSettings(mistakes)
        self._lineup.replace(shows, self._lineup.timetable)
        self._lineup.restore(self._memories, self._screener.blocks)
        self._are_read.set()

    async def then(self, loop: Loop) -> None:
        await self._are_read.wait()
        await loop()
