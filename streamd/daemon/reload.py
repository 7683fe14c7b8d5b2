"""Reads the settings file, its lists and its shows again, on SIGHUP."""

import asyncio
import logging
import time
from collections.abc import Callable, Iterator, Sequence

from streamd.core.channel import ChannelCore
from streamd.core.events import Emit, OperatorActed
from streamd.prompts.ambient import AmbientPrompts
from streamd.prompts.blocklist import BlockList
from streamd.prompts.screening import Screener
from streamd.prompts.shows.lineup import Lineup
from streamd.settings.inputs import Inputs, read_inputs
from streamd.settings.live import LiveSettings
from streamd.settings.loading import BadSettings
from streamd.settings.model import Settings

log = logging.getLogger(__name__)

ENTRIES_AT_ONCE = 20_000
PAUSE_SECONDS = 0.03
"""Long enough to encode a GOP's sound."""


def _with_pauses(entries: Sequence[str]) -> Iterator[str]:
    """Blocks. Building a long block list would otherwise leave playout too little of the GIL."""
    for start in range(0, len(entries), ENTRIES_AT_ONCE):
        if start:
            time.sleep(PAUSE_SECONDS)
        yield from entries[start : start + ENTRIES_AT_ONCE]


class Reloader:
    def __init__(
        self,
        live: LiveSettings,
        in_use: Inputs,
        core: ChannelCore,
        ambient: AmbientPrompts,
        lineup: Lineup,
        screener: Screener,
        emit: Emit,
    ) -> None:
        self._live = live
        self._in_use = in_use
        self._core = core
        self._ambient = ambient
        self._lineup = lineup
        self._screener = screener
        self._emit = emit

    async def reload(self, read_settings: Callable[[], Settings]) -> None:
        """With any mistake in the file or its lists, nothing changes."""
        live = self._live
        try:
            settings = await asyncio.to_thread(read_settings)
            inputs = await asyncio.to_thread(read_inputs, settings)
            block_list = await asyncio.to_thread(BlockList, _with_pauses(inputs.blocked))
            first = ["the first show's music and HLS subtitles"] if inputs.shows and not self._in_use.shows else []
            live.reload(settings, [*inputs.changes_for_a_restart(self._in_use), *first])
        except BadSettings as error:
            live.reload_failed(error)
            return
        shows = {each.name: inputs.shows[each.name] for each in live.current.shows if each.name in inputs.shows}
        for name in shows.keys() - self._lineup.names:
            self._core.library.add_show(name)
        self._lineup.replace(shows, live.current.timetable)
        await self._screener.replace_block_list(block_list)
        self._ambient.replace(inputs.ambient)
        self._emit(OperatorActed("SIGHUP", "reload", "the settings file"))
        if live.awaiting_restart:
            log.warning("these settings need a restart: %s", ", ".join(live.awaiting_restart))
        if overridden := [difference["key"] for difference in live.differences]:
            log.warning("these were changed live, and win over the file until it is edited: %s", ", ".join(overridden))
