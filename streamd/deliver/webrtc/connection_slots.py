"""Who gets one of the WebRTC places, and what the operator is told of those who do not."""

from collections import Counter
from enum import StrEnum

from streamd.settings.network import WebRtcSettings

PROBLEM_SECONDS = 60.0


class Shortage(StrEnum):
    FULL = "full"
    ADDRESS = "address"


class ConnectionSlots:
    """A slot is held from the offer on, since one that never connects holds a port as well.

    The address is None for loopback and trusted proxies, which may hold any number.
    """

    def __init__(self, settings: WebRtcSettings) -> None:
        self.refusals = dict.fromkeys(Shortage, 0)
        self._count, ports = settings.max_viewers, settings.udp_ports
        # A small range of ports runs out first. The process that binds them says so, once it has read the offer.
        self._shared = min(self._count, ports[1] - ports[0] + 1) if ports else self._count
        self._taken = 0
        self._held: Counter[str] = Counter()
        self._last_refusal: dict[Shortage, float] = {}

    def take(self, address: str | None, now: float) -> Shortage | None:
        """Past its first, an address holds no more than it leaves free: half when alone, and less in a crowd."""
        held = 0 if address is None else self._held[address]
        is_full, left = self._taken >= self._count, self._shared - self._taken - 1
        if is_full or (held and held + 1 > left):
            shortage = Shortage.FULL if is_full else Shortage.ADDRESS
            self.refusals[shortage] += 1
            self._last_refusal[shortage] = now
            return shortage
        self._taken += 1
        if address is not None:
            self._held[address] += 1
        return None

    def give_back(self, address: str | None) -> None:
        self._taken -= 1
        if address is not None:
            self._held[address] -= 1
            if not self._held[address]:
                del self._held[address]

    def problem(self, now: float) -> str | None:
        recent = {shortage for shortage, last in self._last_refusal.items() if now < last + PROBLEM_SECONDS}
        if Shortage.FULL in recent:
            return f"viewers were refused because all {self._count} were taken; raise webrtc.max_viewers"
        if Shortage.ADDRESS in recent:
            return (
                f"an address was refused more than its share of the {self._shared}; "
                "if it is your proxy, list it in http.trusted_proxies"
            )
        return None
