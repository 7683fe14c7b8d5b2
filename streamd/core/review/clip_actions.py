"""How clips that no job has just made enter the library, and what an operator can do with any clip."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from streamd.core.clips import Clip
from streamd.core.jobs.scheduler import Scheduler
from streamd.core.library.blocks import Blocks
from streamd.core.library.table import Library
from streamd.core.policy import CurrentPolicy
from streamd.core.prompts.queue import PromptQueue
from streamd.core.refusals import RefusalReason, Refused
from streamd.core.review.review import Review
from streamd.core.review.takedowns import Takedowns
from streamd.core.values.entry import BlockReason, ClipState, Entry, Standing
from streamd.core.values.requested import STOPPED

ClipAction = Literal["withhold", "reinstate", "release", "dismiss", "pin", "unpin", "remove"]
_CURES = {
    BlockReason.BAN: "its sender is banned; lift the ban to put it back",
    BlockReason.WORD: "it has a blocked word in it; take the word off the block list to put it back",
}


class ClipActions:
    def __init__(
        self,
        library: Library,
        blocks: Blocks,
        prompts: PromptQueue,
        scheduler: Scheduler,
        review: Review,
        takedowns: Takedowns,
        policy: CurrentPolicy,
    ) -> None:
        self._library = library
        self._blocks = blocks
        self._prompts = prompts
        self._scheduler = scheduler
        self._review = review
        self._takedowns = takedowns
        self._policy = policy

    def add(self, clip: Clip, next_gop: int = 0) -> None:
        """For a new clip that no job has made."""
        self._library.change(entry := Entry(clip, next_gop), self._blocks.on_arrival(entry, Standing(ClipState.FRESH)))

    def take_back(self, entries: Sequence[Entry], now: float, *, at_start: bool = False) -> None:
        """For stored clips, oldest first. They push none out. At the start, the recheck applies the block list."""
        for entry in entries:
            standing = self._blocks.on_arrival(entry, entry.standing, quickly=at_start)
            self._library.change(entry, standing, restoring=at_start)
        for entry in entries:
            prompt, is_unaired = self._prompts.get(entry.clip.prompt_id), not entry.finished
            # A crash can come between the records of a stopped prompt and of its clip.
            if prompt and prompt.state in STOPPED and is_unaired and entry.state is not ClipState.REJECTED:
                self._takedowns.set_block(entry.clip.scene, BlockReason.OPERATOR, True)
            elif entry.state is ClipState.PENDING or entry.standing.flags:
                self._review.resume(entry, now)
            elif BlockReason.OPERATOR in entry.standing.blocks:
                self._blocks.bar(entry.clip.content, True)
        self._library.shelves.make_room(sum(entry.budgeted_bytes for entry in entries))

    def use_copy(self, entry: Entry, frames: int, fps: int, size_bytes: int) -> None:
        standing = replace(entry.standing, blocks=entry.standing.blocks - {BlockReason.COPY})
        self._library.change(entry, standing, clip=replace(entry.clip, frames=frames, fps=fps, copy_bytes=size_bytes))
        self._library.shelves.make_room(size_bytes)

    def lose_copy(self, clip_id: str) -> None:
        if entry := self._library.get(clip_id):
            standing = replace(entry.standing, blocks=entry.standing.blocks | {BlockReason.COPY})
            self._library.change(entry, standing, clip=replace(entry.clip, copy_bytes=0))

    def act(self, action: ClipAction, clip_id: str, now: float) -> str:
        """An operator's action. Returns the title. A job can be withheld or removed too, which stops it."""
        self.check(action, clip_id)
        if action == "withhold" or (action == "remove" and self._scheduler.find(clip_id)):
            return self._takedowns.withhold(clip_id)
        clip = (entry := self._library.require(clip_id)).clip
        match action:
            case "reinstate":
                self._takedowns.decide(clip.scene, withheld=False)
            case "release":
                self._review.release(entry, now)
            case "dismiss":
                self._takedowns.dismiss_reports(clip.scene)
            case "remove":
                self._takedowns.remove(clip)
            case "pin" | "unpin":
                for each in self._library.of_scene(clip.scene):
                    self._library.change(each, replace(each.standing, pinned=action == "pin"))
                self._library.evict()
        return clip.title

    def check(self, action: ClipAction, clip_id: str) -> None:
        """Raises Refused if the action would be."""
        if action in ("withhold", "remove") and self._scheduler.find(clip_id):
            return
        entry, refusal = self._library.require(clip_id), None
        standing, scene = entry.standing, self._library.of_scene(entry.clip.scene)
        if action == "reinstate" and standing.hold:
            refusal = "it has not passed review; watch it, and release it"
        elif action == "reinstate":
            refusal = next((cure for reason, cure in _CURES.items() if reason in standing.blocks), None)
        elif action == "release" and not standing.hold:
            refusal = "that clip is not held for review"
        elif action == "dismiss" and not any(each.standing.reports for each in scene):
            refusal = "it has no reports to dismiss"
        elif action == "pin":
            pinned = [
                e
                for each in self._library.buffer.reruns.pinned | {entry.clip.scene}
                for e in self._library.of_scene(each)
            ]
            if sum(each.budgeted_bytes for each in pinned) > self._policy().rerun_bytes:
                refusal = "the pinned scenes would not fit in the rerun budget; unpin some, or raise rerun_megabytes"
        if refusal:
            raise Refused(RefusalReason.CONFLICT, refusal)

    def rerun(self, clip_id: str) -> Clip | None:
        """None unless the clip has aired, and is among the reruns."""
        entry = self._library.get(clip_id)
        is_rerun = entry and entry.plays and entry.state is ClipState.AIRED
        return entry.clip if entry and is_rerun and self._takedowns.allows(entry.clip) else None
