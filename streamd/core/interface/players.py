"""What viewers' players tell of themselves."""

from streamd.core.air.idling import Idling
from streamd.core.audience import Audience
from streamd.core.prompts.latency import Latency
from streamd.core.refusals import RefusalReason, Refused


class PlayersInterface:
    def __init__(self, idling: Idling, latency: Latency, audience: Audience) -> None:
        self._idling = idling
        self._latency = latency
        self._audience = audience

    def audience_seen(self) -> None:
        """Somebody is watching, by whatever means."""
        self._idling.wake()

    def showed(self, prompt_id: str, transport: str, client: str, now: float) -> float:
        """A player has shown the first frame of a prompt's clip. Returns input-to-screen."""
        if (seconds := self._latency.shown(prompt_id, transport, client, now)) is None:
            raise Refused(RefusalReason.CONFLICT, "that prompt's clip has not just gone on air")
        return seconds

    def started(self, transport: str, seconds: float, client: str, now: float) -> None:
        self._latency.player_started(transport, seconds, client, now)

    def stalled(self, transport: str, client: str, now: float) -> None:
        self._latency.player_stalled(transport, client, now)

    def heartbeat(self, page_id: int, transport: str | None, client: str, now: float) -> None:
        self._audience.beat(page_id, transport, client, now)

    @property
    def heartbeat_one_in(self) -> int:
        """Only pages whose id this divides are to send heartbeats."""
        return self._audience.one_in
