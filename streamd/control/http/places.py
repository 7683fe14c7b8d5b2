"""How many connections a listener takes, and how they are shared among addresses."""

import ipaddress
import logging
import resource
from collections import Counter
from collections.abc import Iterable, Iterator
from enum import StrEnum

from streamd.system.clock import Clock
from streamd.system.reports import Metric, Reporter, counter, gauge

log = logging.getLogger(__name__)

OWN_DESCRIPTORS = 192
"""For files, children, generators, and connections that are being refused."""
ADMIN_CONNECTIONS = 256
FEWEST_CONNECTIONS = 16
ALWAYS_ALLOWED = 8
"""To one address, while there is any place. A browser opens six."""
REPORTED_SECONDS = 60


class Refusal(StrEnum):
    FULL = "full"
    ADDRESS = "address"


class Places(Reporter):
    """An address may take a place only while it holds fewer than are free, so none ever holds more than half."""

    def __init__(self, most: int, trusted_proxies: Iterable[str], clock: Clock, *, admin: bool = False) -> None:
        self._most = most
        self._admin = admin
        self._exempt = [ipaddress.ip_network(network) for network in ("127.0.0.0/8", "::1", *trusted_proxies)]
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

    def holder(self, host: str) -> str | None:
        """None for an address that may hold any number. An IPv6 /64 is one household."""
        address = ipaddress.ip_address(host)
        address = getattr(address, "ipv4_mapped", None) or address
        return None if any(address in network for network in self._exempt) else address.packed[:8].hex()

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
        yield counter("connections_refused", "Connections to the viewer port that got 503.", self._refused, "reason")

    def problems(self) -> dict[str, str | None]:
        return {"connections": self._problem if self._clock.now() < self._problem_until else None}

    def _refuse(self, refusal: Refusal, problem: str) -> Refusal:
        if (now := self._clock.now()) >= self._problem_until:
            log.warning("connections to the %s port: %s", "admin" if self._admin else "viewer", problem)
        self._refused[refusal] += 1
        self._problem, self._problem_until = problem, now + REPORTED_SECONDS
        return refusal
