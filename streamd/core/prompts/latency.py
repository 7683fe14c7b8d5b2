"""Input-to-air and input-to-screen, on the daemon's one clock. Players' reports are anonymous, so each is checked."""

from collections import OrderedDict

from streamd.core.events import Emit, Event, FirstFrameDue, PlayerStalled, PlayerStarted, PromptOnAir, PromptOnScreen
from streamd.core.prompts.cooldown import Cooldown
from streamd.core.prompts.queue import PromptQueue

MOST_DELIVERY_SECONDS = 10.0
"""No player of ours is further behind than this, so holding a report back cannot add more."""
MOST_SAMPLES_PER_PROMPT = 100
PROMPTS_REMEMBERED = 64


class Latency:
    def __init__(self, queue: PromptQueue, emit: Emit) -> None:
        self._queue = queue
        self._emit = emit
        self._reporters: OrderedDict[str, set[tuple[str, str]]] = OrderedDict()
        self._starts, self._stalls = Cooldown(10), Cooldown(5)

    def on_event(self, event: Event) -> None:
        if isinstance(event, FirstFrameDue) and (prompt := self._queue.get(event.clip.prompt_id)):
            prompt.air_time = event.air_time
            self._reporters[prompt.id] = set()
            if len(self._reporters) > PROMPTS_REMEMBERED:
                self._reporters.popitem(last=False)
            moments = (prompt.received, prompt.started, prompt.generated, prompt.ready, event.air_time)
            names = ("waiting", "generating", "preparing", "waiting_for_air")
            spans = zip(names, moments, moments[1:], strict=False)
            stages = {name: end - start for name, start, end in spans if start is not None and end is not None}
            self._emit(PromptOnAir(prompt, event.air_time - prompt.received, stages))

    def shown(self, prompt_id: str, transport: str, client: str, now: float) -> float | None:
        """A player has shown the first frame. Returns input-to-screen, or None if that cannot be true."""
        prompt = self._queue.get(prompt_id)
        if not prompt or prompt.air_time is None or prompt_id not in self._reporters:
            return None
        if not 0 <= now - prompt.air_time <= MOST_DELIVERY_SECONDS:
            return None
        reporters = self._reporters[prompt_id]
        if (client, transport) not in reporters and len(reporters) < MOST_SAMPLES_PER_PROMPT:
            reporters.add((client, transport))
            self._emit(PromptOnScreen(transport, now - prompt.received, now - prompt.air_time))
        return now - prompt.received

    def player_started(self, transport: str, seconds: float, client: str, now: float) -> None:
        if not self._starts.take(f"{client} {transport}", now):
            self._emit(PlayerStarted(transport, seconds))

    def player_stalled(self, transport: str, client: str, now: float) -> None:
        if not self._stalls.take(client, now):
            self._emit(PlayerStalled(transport))
