"""Counts viewers by their pages' heartbeats, which a cache cannot hide, and other HLS players by their requests.

Each page draws a random id. In a large audience only ids that `one_in` divides report, and each stands for that
many viewers, so the heartbeats, and this table, stop growing.
"""

from collections import Counter, OrderedDict
from collections.abc import Iterator
from typing import Any

from streamd.system.reports import Metric, Reporter, gauge

TRANSPORTS = ("hls", "webrtc")
HEARTBEAT_SECONDS = 5
GONE_SECONDS = 12
MOST_REPORTING = 500
MOST_PLAYERS = 5000
MOST_ONE_IN = 2**20


class Audience(Reporter):
    def __init__(self) -> None:
        self.one_in = 1
        self._heard: OrderedDict[int, tuple[float, str, str]] = OrderedDict()
        self._changed = float("-inf")
        self._players: OrderedDict[str, float] = OrderedDict()

    def beat(self, page_id: int, transport: str | None, client: str, now: float) -> None:
        """No transport means that the viewer has left. Whatever its ids, one address is at most MOST_REPORTING."""
        self._heard.pop(page_id, None)
        if transport and page_id % self.one_in == 0:
            claimed = sum(other == client for _, _, other in self._heard.values()) * self.one_in
            if claimed < MOST_REPORTING:
                self._heard[page_id] = now, transport, client
        self._tidy(now)

    def fetched(self, client: str, now: float) -> None:
        """A player other than the page's own has asked for a playlist. Each address counts once."""
        self._players[client] = now
        self._players.move_to_end(client)
        if len(self._players) > MOST_PLAYERS:
            self._players.popitem(last=False)

    def reporting(self, now: float) -> int:
        """How many addresses have a page that reports."""
        self._tidy(now)
        return len({client for _, _, client in self._heard.values()})

    def viewers(self, now: float) -> dict[str, int]:
        self._tidy(now)
        counts = Counter(transport for _, transport, _ in self._heard.values())
        viewers = {transport: counts[transport] * self.one_in for transport in TRANSPORTS}
        # A page that uses the browser's own player makes such requests too.
        pages = {client for _, transport, client in self._heard.values() if transport == "hls"}
        viewers["hls"] += len(self._players) - sum(client in self._players for client in pages)
        return viewers

    def status(self, now: float) -> dict[str, Any]:
        return {"viewers": self.viewers(now)}

    def metrics(self, now: float) -> Iterator[Metric]:
        yield gauge(
            "viewers",
            "Pages and other HLS players that are playing. It is exact up to 500 pages, and sampled beyond.",
            self.viewers(now),
            "transport",
        )

    def _tidy(self, now: float) -> None:
        while self._players and next(iter(self._players.values())) < now - GONE_SECONDS:
            self._players.popitem(last=False)
        while self._heard and next(iter(self._heard.values()))[0] < now - GONE_SECONDS:
            self._heard.popitem(last=False)
        if len(self._heard) > MOST_REPORTING:
            self.one_in, self._changed = min(2 * self.one_in, MOST_ONE_IN), now
            sample = [(page_id, heard) for page_id, heard in self._heard.items() if page_id % self.one_in == 0]
            self._heard = OrderedDict(sample[-MOST_REPORTING:])
        elif len(self._heard) < MOST_REPORTING // 4 and self.one_in > 1 and now > self._changed + GONE_SECONDS:
            self.one_in, self._changed = self.one_in // 2, now
