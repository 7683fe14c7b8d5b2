"""A show's scene that is being made."""

from dataclasses import dataclass

from streamd.core.clips import Prompt
from streamd.h3.plan import ScenePlan


@dataclass(frozen=True)
class OpenScene:
    """Part of the state format."""

    id: str
    show: str
    plan: ScenePlan
    first: int
    """The running order of its first clip."""
    lost: tuple[int, ...] = ()
    """The running order of each clip that has failed for good."""

    @property
    def prompts(self) -> list[Prompt]:
        return [
            Prompt(self.plan.title, show=self.show, plan=clip, scene_id=self.id, running_order=number)
            for number, clip in enumerate(self.plan.clips, self.first)
        ]
