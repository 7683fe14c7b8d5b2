"""How long each stage has taken lately, for the console."""

from collections import defaultdict, deque
from statistics import median

from streamd.core.events import Event, PromptOnAir, PromptOnScreen, StageEnded

DURATIONS_KEPT = 50


class Durations:
    def __init__(self) -> None:
        self._durations: defaultdict[tuple[str, str], deque[float]] = defaultdict(lambda: deque(maxlen=DURATIONS_KEPT))

    def medians(self, group: str) -> dict[str, float]:
        """Of the last DURATIONS_KEPT, by stage. `group` is "jobs" or "prompts"."""
        return {stage: round(median(kept), 3) for (own, stage), kept in self._durations.items() if own == group}

    def on_event(self, event: Event) -> None:
        match event:
            case StageEnded(stage, seconds):
                self._durations["jobs", stage].append(seconds)
            case PromptOnAir(_, seconds, stages):
                for stage, spent in {**stages, "input_to_air": seconds}.items():
                    self._durations["prompts", stage].append(spent)
            case PromptOnScreen(_, seconds, delivery_seconds):
                self._durations["prompts", "delivery"].append(delivery_seconds)
                self._durations["prompts", "input_to_screen"].append(seconds)
