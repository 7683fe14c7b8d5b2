"""What a requested clip may not interrupt: speech, and a show's scene of several clips."""

from itertools import dropwhile

from streamd.core.clips import Clip
from streamd.core.library.buffer import Buffer
from streamd.core.values.entry import Cursor


def is_unbroken(clip: Clip, buffer: Buffer) -> bool:
    return bool(clip.subtitles) or (clip.running_order > 0 and len(buffer.of_scene(clip.scene)) > 1)


def unbroken_seconds(playing: Cursor | None, buffer: Buffer) -> float:
    """How much more must air from that place before anything else may."""
    if not (playing and is_unbroken(playing.clip, buffer)):
        return 0
    order = playing.clip.running_order
    later = dropwhile(lambda clip: clip.running_order <= order, buffer.of_scene(playing.clip.scene))
    return playing.seconds_left + sum(clip.seconds for clip in later)


def begun_scene(buffer: Buffer) -> Cursor | None:
    """Where a show's fresh scene goes on that is partly aired, as after a skip, a forced slate or a restart."""
    first = next(buffer.fresh.readable_ambient(), None)
    if not (first and first.clip.running_order and is_unbroken(first.clip, buffer)):
        return None
    return first if first.next_gop or first.clip.scene in buffer.reruns.scenes else None
