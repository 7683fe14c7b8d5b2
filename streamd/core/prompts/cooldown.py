"""Lets each client do something once in so many seconds."""

from collections import OrderedDict

MOST_CLIENTS = 100_000


class Cooldown:
    def __init__(self) -> None:
        self._last: OrderedDict[str, float] = OrderedDict()

    def take(self, client: str, seconds: float, now: float) -> float:
        """0 if the client may go ahead, which starts its next wait. Else the seconds that it has still to wait."""
        while self._last and (len(self._last) >= MOST_CLIENTS or next(iter(self._last.values())) <= now - seconds):
            self._last.popitem(last=False)
        if client in self._last:
            return self._last[client] + seconds - now
        self._last[client] = now
        return 0

    def give_back(self, client: str) -> None:
        """For a turn that came to nothing through no fault of the client's."""
        self._last.pop(client, None)
