"""Where a GOP is divided: into chunks, which playout commits one at a time, and into the HLS parts that they fill."""

from functools import cache
from itertools import pairwise

from streamd.media.format import least_segment_frames, part_frames


def split_into_parts(frames: int, fps: int) -> list[range]:
    """The remainder comes first, where the rules allow a short part and players stall least on it."""
    step = part_frames(fps)
    edges = [0, *range(frames % step or step, frames + 1, step)]
    return [range(start, end) for start, end in pairwise(edges)]


@cache
def split_into_chunks(frames: int, fps: int) -> tuple[range, ...]:
    """Halves of parts, so that a part is whole by its air time. The first is never less, since a cut may follow it."""
    half = -(-part_frames(fps) // 2)
    inner = {edge for part in split_into_parts(frames, fps) for edge in (part.start, part.stop - half) if edge >= half}
    return tuple(range(start, end) for start, end in pairwise([0, *sorted(inner), frames]))


@cache
def cut_points(frames: int, fps: int) -> frozenset[int]:
    """The edges of chunks at which a GOP may be cut.

    Only a part with a keyframe, or a segment's last, may be short. So the others stay whole until a segment can end.
    """
    parts = split_into_parts(frames, fps)
    edges, part_edges = (span.start for span in split_into_chunks(frames, fps)[1:]), {part.start for part in parts}
    return frozenset(e for e in edges if e in part_edges or e in parts[0] or e >= least_segment_frames(fps))
