"""The buffer and the director alone, with clips that the test adds."""

from random import Random

from streamd.core.channel import ChannelCore
from streamd.core.clips import AirKind, Clip
from streamd.core.values.entry import ClipState, Entry, Standing
from tests.support.simulation import policy


class Air:
    def __init__(self, rerun_bytes=100, cut_after_seconds=1.5):
        self.events = []
        chosen = policy(rerun_bytes=rerun_bytes, cut_after_seconds=cut_after_seconds)
        core = ChannelCore(
            [], lambda: chosen, fps=24, prepare_workers=1, next_ambient=None, random=Random(0), emit=self.events.append
        )
        self.core, self.buffer, self.director = core, core.buffer, core.director

    def add(self, name, frames=48, size=1, **flags):
        self.core.clips.add(Clip(name, name, frames, 24, size, "test", **flags))

    def grow(self, clip, ready_gops=None):
        """Without `ready_gops`, the clip is whole."""
        entry = self.core.library.get(clip.id) or Entry(clip)
        standing = Standing(ClipState.MAKING if ready_gops else ClipState.FRESH)
        self.core.library.change(entry, standing, clip=clip, ready_gops=ready_gops)

    def get(self, name):
        return (entry := self.core.library.get(name)) and entry.clip

    def pin(self, name, pinned):
        self.core.clips.act("pin" if pinned else "unpin", name, 0)

    def play(self, gops, is_loaded=lambda clip, gop: True):
        """Fresh in capitals, reruns in lower case, the slate as a dash."""
        slots = [self.director.next(is_loaded) for _ in range(gops)]
        return "".join(
            "-" if not s.clip else s.clip.id.upper() if s.kind is AirKind.FRESH else s.clip.id for s in slots
        )
