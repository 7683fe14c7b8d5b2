"""Reads a YouTube live chat with an API key, no more often than lets the day's quota last."""

import asyncio
import math
from collections.abc import Awaitable, Callable

from streamd.prompts.chat.events import ChatEvent
from streamd.prompts.chat.quota import Quotas
from streamd.prompts.chat.removals import Removals
from streamd.prompts.chat.state import ChatState, Connection
from streamd.prompts.chat.youtube_api import ApiFailed, YouTubeApi
from streamd.settings.chat import YouTubeSettings
from streamd.system.clock import Clock

SEARCH_UNITS, VIDEO_UNITS = 100, 1
LEAST_POLL_SECONDS, MOST_POLL_SECONDS = 1, 300
"""The bounds on what YouTube may ask for."""
QUIET_PAGES, QUIET_FACTOR = 5, 1.5
"""After so many empty pages the calls are spaced out, which saves units for when the chat is busy."""
FIRST_LOOK_SECONDS = 60
MOST_LOOK_SECONDS = {"search": 3600, "video": 60}
MOST_BACKOFF_SECONDS = 300
STALE_SECONDS = 900
"""After a gap this long, what was written meanwhile is history."""
RENEWAL_MARGIN_SECONDS = 60
_ENDED = ("liveChatEnded", "liveChatNotFound", "liveChatDisabled")
_OUT_OF_QUOTA = ("quotaExceeded", "dailyLimitExceeded")


class _OutOfUnits(Exception):
    pass


class YouTubeReader:
    def __init__(
        self,
        settings: YouTubeSettings,
        key: str,
        quotas: Quotas,
        removals: Removals,
        state: ChatState,
        hear: Callable[[ChatEvent], Awaitable[None]],
        clock: Clock,
    ) -> None:
        self._settings = settings
        self._api = YouTubeApi(settings.url, key)
        self._quotas = quotas
        self._removals = removals
        self._state = state
        self._hear = hear
        self._clock = clock
        self._chat: str | None = None
        self._token: str | None = None
        self._last_read = -math.inf
        self._looks = self._empty_pages = self._failures = 0

    async def run(self) -> None:
        while True:
            wait = await self._step()
            self._state.set_quota(self._units_left, wait if self._state.connection is Connection.CONNECTED else None)
            await asyncio.sleep(wait)

    @property
    def _units_left(self) -> int:
        return max(0, self._settings.daily_units - self._quotas.spent(self._settings.name))

    async def _step(self) -> float:
        """Returns the seconds until the next."""
        cost = self._settings.units_per_call if self._chat or self._settings.video else SEARCH_UNITS
        try:
            wait = await (self._read(self._chat) if self._chat else self._look_for_the_chat())
        except _OutOfUnits:
            return self._wait_for_units()
        except ApiFailed as error:
            if error.reason in _OUT_OF_QUOTA:
                return self._wait_for_units()
            if error.reason in _ENDED:
                return self._no_broadcast("its chat is switched off" if error.reason == "liveChatDisabled" else None)
            if error.reason == "pageTokenInvalid":
                self._token = None
            self._failures += 1
            self._state.set_connection(Connection.DOWN, str(error))
            # A call that fails is charged all the same.
            return max(min(2.0 ** min(self._failures, 10), MOST_BACKOFF_SECONDS), self._affordable_seconds(cost))
        self._failures = 0
        return wait

    async def _look_for_the_chat(self) -> float:
        video = self._settings.video
        if channel := self._settings.channel:
            self._spend(SEARCH_UNITS)
            video = await self._api.live_video(channel)
        if video:
            self._spend(VIDEO_UNITS)
            self._chat = await self._api.chat_of(video)
        return 0 if self._chat else self._no_broadcast()

    def _no_broadcast(self, cause: str | None = None) -> float:
        meant = "the channel has no broadcast" if self._settings.channel else "that video is no broadcast"
        problem = cause or f"{meant} with an open chat; streamd keeps looking"
        self._state.set_connection(Connection.NO_BROADCAST, problem)
        self._chat, self._token, self._looks = None, None, self._looks + 1
        most = MOST_LOOK_SECONDS["search" if self._settings.channel else "video"]
        return float(min(FIRST_LOOK_SECONDS * 2 ** min(self._looks - 1, 10), most))

    async def _read(self, chat: str) -> float:
        usual = self._affordable_seconds(self._settings.units_per_call)
        if self._clock.now() - self._last_read > max(STALE_SECONDS, 4 * usual):
            self._token = None
        self._spend(self._settings.units_per_call)
        page, is_history = await self._api.page(chat, self._token), self._token is None
        self._token, self._last_read = page.next_token, self._clock.now()
        for event in filter(self._removals.is_due, page.events) if is_history else page.events:
            await self._hear(event)
        self._removals.note(page.events)
        if page.is_last:
            return self._no_broadcast()
        self._state.set_connection(Connection.CONNECTED)
        self._looks, self._empty_pages = 0, 0 if page.events else self._empty_pages + 1
        asked = min(max(page.least_wait_seconds, LEAST_POLL_SECONDS), MOST_POLL_SECONDS)
        return max(asked, usual * (QUIET_FACTOR if self._empty_pages >= QUIET_PAGES else 1))

    def _affordable_seconds(self, cost: int) -> float:
        """Between calls of that cost, if the units are to last until they are renewed."""
        return (self._quotas.seconds_until_renewal + 1) / max(self._units_left // cost, 1)

    def _spend(self, units: int) -> None:
        if units > self._units_left:
            raise _OutOfUnits
        self._quotas.spend(self._settings.name, units)

    def _wait_for_units(self) -> float:
        fix = "if that is early, raise units_per_call or lower daily_units"
        self._state.set_connection(
            Connection.OUT_OF_QUOTA, f"the day's quota is spent until midnight Pacific time; {fix}"
        )
        return self._quotas.seconds_until_renewal + RENEWAL_MARGIN_SECONDS
