"""Prompts, and the clips that are made from them."""

from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property

from streamd.h3.plan import ClipPlan
from streamd.h3.prompt_format import has_speech
from streamd.media.format import split_into_gops
from streamd.media.size import Size
from streamd.media.subtitles import Cue


class AirKind(StrEnum):
    FRESH = "fresh"
    RERUN = "rerun"
    SLATE = "slate"


@dataclass(frozen=True)
class Prompt:
    text: str
    id: str | None = None
    """Set for a requested prompt, and None for an ambient one."""
    description: str | None = None
    """What the model is given in place of the text, if that was expanded or is a script's title."""
    votes: int = 0
    from_viewer: bool = False
    sender: str | None = None
    author: str | None = None
    show: str | None = None
    plan: ClipPlan | None = None
    """What the model is given in place of the text and the description."""
    scene_id: str | None = None
    running_order: int = 0
    """Both are set for a clip of a show's scene."""
    is_trial: bool = False

    @property
    def is_script(self) -> bool:
        """Whether its description is in H3's own format. Only the operator's ambient list may give one."""
        return self.id is None and self.description is not None

    @property
    def own_plan(self) -> ClipPlan | None:
        """None for a plain idea."""
        return ClipPlan(prompt=self.description, by_operator=True) if self.is_script and self.description else self.plan

    @property
    def has_speech(self) -> bool:
        if plan := self.own_plan:
            return bool(plan.line) or has_speech(plan.prompt or "")
        return has_speech(self.text, self.description or "")


@dataclass(frozen=True)
class Clip:
    """A prepared clip. One that is still being encoded has a `size_bytes` of 0.

    Its first file is its master. If it airs from a copy, `frames` and `fps` are the copy's.
    """

    id: str
    title: str
    frames: int
    fps: int
    size_bytes: int
    generator: str
    filler: bool = False
    rehearsal: bool = False
    follows: str | None = None
    """The clip whose last frame this one starts from."""
    prompt_id: str | None = None
    scene_id: str | None = None
    """A show's scene has an id of its own. A chain has that of its first clip, for which this is None."""
    stretch: float = 1
    """Its length over the length that was generated."""
    votes: int = 0
    """For its prompt, the sender's own included."""
    from_viewer: bool = False
    """Bans and the block list apply to it. It keeps its sender and their name, because it outlives its prompt."""
    sender: str | None = None
    author: str | None = None
    date: float | None = None
    """When it was made, in Unix time. Formats 1 and 2 did not record that."""
    show: str | None = None
    running_order: int = 0
    """For a clip of a show's scene, its place among all such clips, which are made in any order. Otherwise 0."""
    subtitles: tuple[Cue, ...] = ()
    content: str | None = None
    """The fingerprint of the file that it was made from, if that was a folder's."""
    marked: bool | None = None
    """Whether its master has the notice burnt in. Formats 1 to 3 did not record that."""
    generated_size: Size | None = None
    """Before it was scaled to the channel's. Formats 1 to 3 did not record that."""
    copy_bytes: int = 0

    @property
    def scene(self) -> str:
        return self.scene_id or self.id

    @property
    def seconds(self) -> float:
        return self.frames / self.fps

    def comes_after(self, other: "Clip") -> bool:
        """In the same scene."""
        return self.follows == other.id or (self.scene == other.scene and self.running_order > other.running_order)

    @cached_property
    def gops(self) -> tuple[range, ...]:
        return split_into_gops(self.frames, self.fps)
