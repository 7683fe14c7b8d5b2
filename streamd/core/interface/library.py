"""The stored clips, and what can be done with them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Literal

from streamd.core.air.buffer import Buffer
from streamd.core.clips import Clip
from streamd.core.jobs.scheduler import Scheduler
from streamd.core.library.blocks import Blocks
from streamd.core.library.entry import AbuseReport, BlockReason, Budget, ClipState, Entry, Standing
from streamd.core.library.table import Library
from streamd.core.policy import CurrentPolicy
from streamd.core.prompts.queue import PromptQueue
from streamd.core.prompts.requested import STOPPED
from streamd.core.refusals import RefusalReason, Refused
from streamd.core.review.review import Review
from streamd.core.takedowns import Takedowns

ClipAction = Literal["withhold", "reinstate", "release", "dismiss", "pin", "unpin", "remove"]
_CURES = {
    BlockReason.BAN: "its sender is banned; lift the ban to put it back",
    BlockReason.WORD: "it has a blocked word in it; take the word off the block list to put it back",
}


class LibraryInterface:
    def __init__(
        self,
        library: Library,
        blocks: Blocks,
        buffer: Buffer,
        prompts: PromptQueue,
        scheduler: Scheduler,
        review: Review,
        takedowns: Takedowns,
        policy: CurrentPolicy,
    ) -> None:
        self.get, self.require, self.of_prompt = library.entries.get, library.require, library.of_prompt
        self.confirm_cut = library.shelves.confirm_cut
        self.waiting_cut = library.shelves.waiting_cut
        self.mark_unreadable, self.mark_all_readable = buffer.mark_unreadable, buffer.mark_all_readable
        self.drop = takedowns.drop
        self._library = library
        self._blocks = blocks
        self._buffer = buffer
        self._prompts = prompts
        self._scheduler = scheduler
        self._review = review
        self._takedowns = takedowns
        self._policy = policy

    # Commands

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

    def evict(self) -> bool:
        """Delete some of what is over the budgets. Returns whether there is more."""
        return self._library.evict()

    def use_copy(self, entry: Entry, frames: int, fps: int, size_bytes: int) -> None:
        standing = replace(entry.standing, blocks=entry.standing.blocks - {BlockReason.COPY})
        self._library.change(entry, standing, clip=replace(entry.clip, frames=frames, fps=fps, copy_bytes=size_bytes))
        self._library.shelves.make_room(size_bytes)

    def lose_copy(self, clip_id: str) -> None:
        if entry := self.get(clip_id):
            standing = replace(entry.standing, blocks=entry.standing.blocks | {BlockReason.COPY})
            self._library.change(entry, standing, clip=replace(entry.clip, copy_bytes=0))

    def report(self, clip_id: str, report: AbuseReport) -> None:
        self._takedowns.report(self.require(clip_id), report)

    def act(self, action: ClipAction, clip_id: str, now: float) -> str:
        """An operator's action. Returns the title. A job can be withheld or removed too, which stops it."""
        self.check(action, clip_id)
        if action == "withhold" or (action == "remove" and self._scheduler.find(clip_id)):
            return self._takedowns.withhold(clip_id)
        clip = (entry := self.require(clip_id)).clip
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
                self.evict()
        return clip.title

    # Queries

    def check(self, action: ClipAction, clip_id: str) -> None:
        """Raises Refused if the action would be."""
        if action in ("withhold", "remove") and self._scheduler.find(clip_id):
            return
        entry, refusal = self.require(clip_id), None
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
                e for each in self._buffer.reruns.pinned | {entry.clip.scene} for e in self._library.of_scene(each)
            ]
            if sum(each.budgeted_bytes for each in pinned) > self._policy().rerun_bytes:
                refusal = "the pinned scenes would not fit in the rerun budget; unpin some, or raise rerun_megabytes"
        if refusal:
            raise Refused(RefusalReason.CONFLICT, refusal)

    def entries(self) -> list[Entry]:
        """Oldest first."""
        return list(self._library.entries.values())

    def of_scene(self, scene: str) -> Sequence[Entry]:
        return self._library.of_scene(scene)

    def fresh(self) -> list[Entry]:
        """Those that may air, in the order in which they would."""
        return list(self._buffer.fresh)

    def withheld(self) -> list[Entry]:
        return list(self._library.shelves.withheld.values())

    def held(self) -> list[Entry]:
        return [*self._library.shelves.pending.values(), *self._library.shelves.rejected.values()]

    def reported(self) -> list[Entry]:
        return list(self._library.reported.values())

    def rerun(self, clip_id: str) -> Clip | None:
        """None unless the clip has aired, and is among the reruns."""
        entry = self.get(clip_id)
        is_rerun = entry and entry.plays and entry.state is ClipState.AIRED
        return entry.clip if entry and is_rerun and self._takedowns.allows(entry.clip) else None

    def preview_cut(self) -> Iterator[tuple[Budget, list[Entry]]]:
        """The scenes that `confirm_cut` would have deleted. The library may change while this is read."""
        return ((budget, scene) for budget in Budget for scene in self._library.shelves.overflow(budget, preview=True))
