"""How many connections a listener takes, and how they are shared among addresses."""

import logging
import resource
from collections import Counter
from collections.abc import Iterator
from enum import StrEnum

from streamd.control.http.clients import Clients
from streamd.system.clock import Clock
from streamd.system.reports import Metric, Reporter, counter, gauge

log = logging.getLogger(__name__)

OWN_DESCRIPTORS = 192
"""For files, children, generators, and connections that are being refused."""
ADMIN_CONNECTIONS = 256
FEWEST_CONNECTIONS = 16
ALWAYS_ALLOWED = 8
"""To one address, while there is any slot. A browser opens six."""
REPORTED_SECONDS = 60


class Refusal(StrEnum):
    FULL = "full"
    ADDRESS = "address"


class ConnectionSlots(Reporter):
    """Counts the open connections. One address can use at most half of the slots."""

    def __init__(self, most: int, clients: Clients, clock: Clock, *, admin: bool = False) -> None:
        self.holder = clients.limited_peer
        self._most = most
        self._admin = admin
        self._clock = clock
        self._held: Counter[str | None] = Counter()
        self._taken = 0
        self._refused: Counter[Refusal] = Counter(dict.fromkeys(Refusal, 0))
        self._problem, self._problem_until = "", float("-inf")

    @property
    def cap(self) -> int:
        """Connections must leave descriptors for the clips and the database."""
        limit, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
        for_admin = min(ADMIN_CONNECTIONS, limit // 8)
        room = for_admin if self._admin else limit - for_admin - OWN_DESCRIPTORS
        return self._most if limit == resource.RLIM_INFINITY else min(self._most, max(room, FEWEST_CONNECTIONS))

    def take(self, holder: str | None) -> Refusal | None:
        cap = self.cap
        if self._taken >= cap:
            fix = "http.max_connections" if cap == self._most else "the limit on open files (LimitNOFILE)"
            return self._refuse(Refusal.FULL, f"all {cap} are in use, and more are refused; raise {fix}")
        if holder and self._held[holder] >= max(ALWAYS_ALLOWED, cap - self._taken):
            fix = "if it is your proxy, add it to http.trusted_proxies"
            return self._refuse(Refusal.ADDRESS, f"one address holds {self._held[holder]}, and is refused more; {fix}")
        self._held[holder] += 1
        self._taken += 1
        return None

    def release(self, holder: str | None) -> None:
        self._held[holder] -= 1
        self._taken -= 1
        if not self._held[holder]:
            del self._held[holder]

    def metrics(self, now: float) -> Iterator[Metric]:
        yield gauge("connections", "Open connections to the viewer port.", self._taken)
        yield gauge("connection_limit", "The most connections that the viewer port takes.", self.cap)
        yield counter(
            "connections_refused",
            "Connections that got 503: full, or address for one that holds its share.",
            self._refused,
            "reason",
        )

    def problems(self) -> dict[str, str | None]:
        return {"connections": self._problem if self._clock.now() < self._problem_until else None}

    def _refuse(self, refusal: Refusal, problem: str) -> Refusal:
        if (now := self._clock.now()) >= self._problem_until:
            log.warning("connections to the %s port: %s", "admin" if self._admin else "viewer", problem)
        self._refused[refusal] += 1
        self._problem, self._problem_until = problem, now + REPORTED_SECONDS
        return refusal
