"""What the director hands to playout."""

from collections.abc import Callable
from dataclasses import dataclass

from streamd.core.clips import AirKind, Clip
from streamd.media.subtitles import Cue, cues_within


@dataclass(frozen=True)
class Slot:
    """One GOP's place on air, unless a cut ends it early. `continues` is false at a seam."""

    kind: AirKind
    clip: Clip | None
    gop: int
    frames: int
    continues: bool
    is_forced: bool = False
    """The slate, because the operator asked for it."""
    starts_scene: bool = False
    """It follows another scene, or the slate. That includes a scene that resumes after a cut."""
    ends_scene: bool = False

    @property
    def first_frame_of(self) -> str | None:
        """The requested prompt whose very first frame this is."""
        return self.clip.prompt_id if self.clip and self.kind is AirKind.FRESH and self.gop == 0 else None

    @property
    def from_seconds(self) -> float:
        """Where it starts in its clip."""
        return self.clip.gops[self.gop].start / self.clip.fps if self.clip else 0

    @property
    def subtitles(self) -> tuple[Cue, ...]:
        """From its own start."""
        if not (self.clip and self.clip.subtitles):
            return ()
        return cues_within(self.clip.subtitles, self.from_seconds, self.from_seconds + self.frames / self.clip.fps)


@dataclass(frozen=True)
class Upcoming:
    """A place in a clip that may air next. GOPs from `readable_gops` on cannot be read yet."""

    clip: Clip
    next_gop: int
    readable_gops: int


IsLoaded = Callable[[Clip, int], bool]
