"""How long each stage has taken lately, for the console."""

from collections import defaultdict, deque
from statistics import median
from typing import Any

from streamd.core.events import Event, PromptOnAir, PromptOnScreen, StageEnded
from streamd.core.stages import PromptStage
from streamd.system.reports import Reporter

DURATIONS_KEPT = 50


class StageTimes(Reporter):
    def __init__(self) -> None:
        self._durations: defaultdict[tuple[str, str], deque[float]] = defaultdict(lambda: deque(maxlen=DURATIONS_KEPT))

    def status(self, now: float) -> dict[str, Any]:
        """The medians of the last DURATIONS_KEPT."""
        medians: dict[str, dict[str, float]] = {"prompts": {}, "jobs": {}}
        for (group, stage), kept in self._durations.items():
            medians[group][stage] = round(median(kept), 3)
        return {"latency": medians}

    def on_event(self, event: Event) -> None:
        match event:
            case StageEnded(stage, seconds):
                self._durations["jobs", stage].append(seconds)
            case PromptOnAir(_, seconds, stages):
                for part, spent in stages.items():
                    self._durations["prompts", part].append(spent)
                self._durations["prompts", "input_to_air"].append(seconds)
            case PromptOnScreen(_, seconds, delivery_seconds):
                self._durations["prompts", PromptStage.DELIVERY].append(delivery_seconds)
                self._durations["prompts", "input_to_screen"].append(seconds)
