"""Input-to-air and input-to-screen, on the daemon's one clock. Players' reports are anonymous, so each is checked."""

from collections import OrderedDict

from streamd.core.events import Emit, PlayerStalled, PlayerStarted, PromptOnAir, PromptOnScreen
from streamd.core.prompts.cooldown import Cooldown
from streamd.core.prompts.queue import PromptQueue
from streamd.core.refusals import RefusalReason, Refused
from streamd.core.stages import PromptStage
from streamd.core.values.requested import STOPPED

MOST_DELIVERY_SECONDS = 10.0
"""No player of ours is further behind than this, so holding a report back cannot add more."""
MOST_SAMPLES_PER_PROMPT = 100
PROMPTS_REMEMBERED = 64
START_REPORT_SECONDS, STALL_REPORT_SECONDS = 10, 5
"""One client's reports count only this often."""


class Latency:
    def __init__(self, queue: PromptQueue, emit: Emit) -> None:
        self._queue = queue
        self._emit = emit
        self._reported_by: OrderedDict[str, set[tuple[str, str]]] = OrderedDict()
        self._starts, self._stalls = Cooldown(), Cooldown()

    def first_frame_due(self, prompt_id: str, air_time: float) -> None:
        if not (prompt := self._queue.get(prompt_id)) or prompt.state in STOPPED or prompt_id in self._reported_by:
            return  # A clip that is cut within its first GOP starts again.
        if prompt.is_trial:
            return  # Its wait is the operator's own.
        self._queue.note_air_time(prompt, air_time)
        self._reported_by[prompt.id] = set()
        if len(self._reported_by) > PROMPTS_REMEMBERED:
            self._reported_by.popitem(last=False)
        moments = (prompt.received, prompt.started, prompt.generated, prompt.ready, air_time)
        spans = zip(PromptStage, moments, moments[1:], strict=False)
        stages = {stage: end - start for stage, start, end in spans if start is not None and end is not None}
        self._emit(PromptOnAir(prompt, air_time - prompt.received, stages))

    def shown(self, prompt_id: str, transport: str, client: str, now: float) -> float:
        """A player has shown the first frame of a prompt's clip. Returns input-to-screen."""
        prompt = self._queue.get(prompt_id) if prompt_id in self._reported_by else None
        if not prompt or prompt.air_time is None or not 0 <= now - prompt.air_time <= MOST_DELIVERY_SECONDS:
            raise Refused(RefusalReason.CONFLICT, "that prompt's clip has not just gone on air")
        clients = self._reported_by[prompt_id]
        if (client, transport) not in clients and len(clients) < MOST_SAMPLES_PER_PROMPT:
            clients.add((client, transport))
            self._emit(PromptOnScreen(transport, now - prompt.received, now - prompt.air_time, prompt.id))
        return now - prompt.received

    def player_started(self, transport: str, seconds: float, client: str, now: float) -> None:
        if not self._starts.take(f"{client} {transport}", START_REPORT_SECONDS, now):
            self._emit(PlayerStarted(transport, seconds))

    def player_stalled(self, transport: str, client: str, now: float) -> None:
        if not self._stalls.take(client, STALL_REPORT_SECONDS, now):
            self._emit(PlayerStalled(transport, client))
