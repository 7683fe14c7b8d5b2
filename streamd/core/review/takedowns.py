"""Taking things off air. Whatever its state, a prompt ends, its job is withdrawn, and its clip is cut and blocked."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial

from streamd.core.air.director import Director
from streamd.core.clips import Clip
from streamd.core.jobs.scheduler import Scheduler
from streamd.core.library.blocks import Blocks
from streamd.core.library.table import Library
from streamd.core.policy import CurrentPolicy
from streamd.core.prompts.queue import PromptQueue
from streamd.core.refusals import RefusalReason, Refused
from streamd.core.review.review import Review
from streamd.core.values.ban import Ban
from streamd.core.values.entry import MOST_REPORTS, AbuseReport, BlockReason, ClipState, Entry
from streamd.core.values.requested import (
    BLOCKED_WORD,
    CLIP_REMOVED,
    CLIP_REPORTED,
    REJECTED_BY_OPERATOR,
    TAKEN_OFF_AIR,
    PromptState,
    RequestedPrompt,
)

RECHECKED_AT_ONCE = 8
MOST_REPORTED_CLIPS = 1000
MOST_DISMISSED = 200


class Takedowns:
    def __init__(
        self,
        library: Library,
        blocks: Blocks,
        prompts: PromptQueue,
        director: Director,
        scheduler: Scheduler,
        review: Review,
        policy: CurrentPolicy,
    ) -> None:
        self.reports_received = 0
        self._library = library
        self._blocks = blocks
        self._prompts = prompts
        self._director = director
        self._scheduler = scheduler
        self._review = review
        self._policy = policy
        self._to_recheck: list[str] = []
        """The ids of prompts, each with its clip. They are taken from the end."""

    @property
    def is_rechecking(self) -> bool:
        return bool(self._to_recheck)

    def ban(self, ban: Ban) -> Ban:
        """Returns the earlier ban, if one covers the same sender or name. Follow it with `go_on_rechecking`."""
        ban = self._blocks.bans.add(ban)
        self.begin_recheck()
        return ban

    def lift_ban(self, ban_id: str) -> None:
        self._blocks.bans.lift(ban_id)
        self.begin_recheck()

    def set_block_list(self, is_blocked: Callable[[str], bool], digest: str = "") -> None:
        self._blocks.set_block_list(is_blocked, digest)
        self.begin_recheck()

    def stop_prompt(self, prompt: RequestedPrompt, state: PromptState, reason: str) -> None:
        """A prompt that has ended keeps its state, and only its clip is withheld."""
        entry = self._library.of_prompt(prompt.id)
        if prompt.state.final and not entry:
            raise Refused(RefusalReason.CONFLICT, f"the prompt is {prompt.state}, and has no clip that could air")
        for scene in self._scenes_under_way(prompt) | ({entry.clip.scene} if entry else set()):
            self.set_block(scene, BlockReason.OPERATOR, True)
        self._prompts.end(prompt.id, state, reason)

    def stop_sender(self, sender: str, since: float, reason: str) -> int:
        """Stop their open prompts, and withhold their clips from that date on. Returns how many that is."""
        prompts = [prompt for prompt in self._prompts.open.values() if prompt.sender == sender and not prompt.operator]
        for prompt in prompts:
            self.stop_prompt(prompt, PromptState.REJECTED, reason)
        entries = [entry for entry in self._library.having("sender", sender) if (entry.clip.date or 0) >= since]
        meant = [e for e in entries if not (e.standing.hold or BlockReason.OPERATOR in e.standing.blocks)]
        for entry in meant:
            self.set_block(entry.clip.scene, BlockReason.OPERATOR, True)
        return len(prompts) + len(meant)

    def withhold(self, clip_id: str) -> str:
        """For a clip, or the job that is making it. Returns its title."""
        if job := self._scheduler.find(clip_id):
            scene, prompt_id, title = job.scene, job.order.prompt.id, job.order.prompt.text
        else:
            clip = self._library.require(clip_id).clip
            scene, prompt_id, title = clip.scene, clip.prompt_id, clip.title
        self.decide(scene, withheld=True)
        self._prompts.end(prompt_id, PromptState.CANCELLED, TAKEN_OFF_AIR)
        return title

    def decide(self, scene: str, *, withheld: bool) -> None:
        """An operator has looked at the scene, which answers its reports. It holds for all clips of the same file."""
        contents = {entry.clip.content for entry in self._library.of_scene(scene)}
        same = {entry.clip.scene for content in contents for entry in self._library.having("content", content)}
        for each in same | {scene}:
            self.set_block(each, BlockReason.OPERATOR, withheld)
            self.dismiss_reports(each)

    def remove(self, clip: Clip) -> None:
        if not self._library.require(clip.id).finished:
            self._prompts.clip_lost(clip, CLIP_REMOVED)
        self.drop(clip, for_good=True)
        if not self._library.having("content", clip.content):
            self._blocks.bar(clip.content, True)
        self._director.leave(lambda playing: playing.id == clip.id)

    def drop(self, clip: Clip, *, for_good: bool = False) -> None:
        if clip.id in self._library.shelves.pending:
            self._scheduler.scenes.refused(clip)
        self._library.drop(clip, for_good=for_good)
        # The reports about it may have been all that kept the rest of its scene off air.
        if not any(entry.standing.reports for entry in self._library.of_scene(clip.scene)):
            self.set_block(clip.scene, BlockReason.REPORTS, False)

    def report(self, entry: Entry, report: AbuseReport) -> None:
        scene, standing = self._library.of_scene(entry.clip.scene), entry.standing
        senders = {each.sender for other in scene for each in other.standing.reports}
        if len(senders) >= MOST_REPORTS or any(each.sender == report.sender for each in standing.reports):
            return
        if not standing.reports and len(self._library.reported) >= MOST_REPORTED_CLIPS:
            raise Refused(RefusalReason.UNAVAILABLE, "too many reports are waiting for the operator; try later")
        self.reports_received += 1
        self._library.change(entry, replace(standing, reports=(*standing.reports, report)))
        counted = (senders | {report.sender}).difference(*(other.standing.dismissed for other in scene))
        if 0 < self._policy().reports_to_withhold <= len(counted):
            self.set_block(entry.clip.scene, BlockReason.REPORTS, True)
            self._prompts.end(entry.clip.prompt_id, PromptState.CANCELLED, CLIP_REPORTED)

    def dismiss_reports(self, scene: str) -> None:
        for entry in (entry for entry in self._library.of_scene(scene) if entry.standing.reports):
            senders = dict.fromkeys([*entry.standing.dismissed, *(each.sender for each in entry.standing.reports)])
            self._library.change(entry, replace(entry.standing, reports=(), dismissed=(*senders,)[-MOST_DISMISSED:]))
        self.set_block(scene, BlockReason.REPORTS, False)

    def set_block(self, scene: str, reason: BlockReason, blocked: bool) -> None:
        """For the blocks that hold for a whole scene: an operator's, and that of reports."""
        stops_it = blocked and reason is BlockReason.OPERATOR
        if stops_it:
            for job in self._scheduler.jobs:
                if job.scene == scene and job.id not in self._library.entries:
                    self._library.change(
                        entry := Entry(job.clip(job.order.prompt.text, self._director.fps, self._director.fps, 0)),
                        entry.standing,
                    )
            self._scheduler.withdraw(scene)
        entries = self._library.of_scene(scene)
        has_begun = any(entry.next_gop for entry in entries)
        for entry in entries:
            if stops_it and entry.state is ClipState.PENDING:
                self._review.withdraw(entry)
            elif blocked != (reason in entry.standing.blocks) and not (blocked and entry.standing.hold):
                # A show's scene that has begun can come back only whole, and so as a rerun.
                next_gop = len(entry.clip.gops) if blocked and has_begun and entry.clip.running_order else None
                standing = replace(entry.standing, blocks=entry.standing.blocks ^ {reason})
                self._library.change(entry, standing, next_gop=next_gop)
                self._blocks.bar(entry.clip.content, entry.standing.takedown is not None)
        if blocked:
            self._director.leave(lambda playing: playing.scene == scene)

    def allows(self, clip: Clip) -> bool:
        """While a recheck is under way, the buffer may still hold clips that it will block."""
        if not (entry := self._library.entries.get(clip.id)) or self._blocks.unchecked_texts(entry):
            return False
        return not self._blocks.checked(entry, entry.standing).blocks

    def begin_recheck(self) -> None:
        """After a start, or a change of the bans or the block list. What is on air, or soon will be, comes first."""
        started_last = sorted(self._prompts.open.values(), key=lambda prompt: prompt.state is not PromptState.QUEUED)
        self._to_recheck = [*self._library.requested_prompts(), *(prompt.id for prompt in started_last)]
        self._blocks.announce_list(is_applied=not self._to_recheck)

    def texts_to_recheck(self) -> list[str]:
        """What the next step will ask the block list about."""
        ids = [*self._upcoming(), *self._to_recheck[-RECHECKED_AT_ONCE:]]
        prompts = filter(None, map(self._prompts.open.get, ids))
        entries = (entry for prompt_id in ids for entry in self._library.having("prompt_id", prompt_id))
        asked = (text for prompt in prompts for text in (prompt.text, prompt.author) if text)
        return [*asked, *(text for entry in entries for text in self._blocks.unchecked_texts(entry))]

    def go_on_rechecking(self) -> bool:
        """Applies the bans and the block list to some more prompts and clips. Returns whether any are left."""
        batch, self._to_recheck[-RECHECKED_AT_ONCE:] = self._to_recheck[-RECHECKED_AT_ONCE:], []
        self._recheck([*self._upcoming(), *batch[::-1]] if batch else [])
        if batch and not self.is_rechecking:
            self._blocks.announce_list(is_applied=True)
        return self.is_rechecking

    def _upcoming(self) -> list[str]:
        return [cursor.clip.prompt_id for cursor in self._director.upcoming() if cursor.clip.prompt_id]

    def _recheck(self, prompt_ids: Iterable[str]) -> None:
        for prompt_id in prompt_ids:
            if prompt := self._prompts.open.get(prompt_id):
                self._recheck_prompt(prompt)
            for entry in self._library.having("prompt_id", prompt_id):
                if (standing := self._blocks.checked(entry, entry.standing)) != entry.standing:
                    self._library.change(entry, standing)
                    self._director.leave(partial(_is_blocked, entry))

    def _recheck_prompt(self, prompt: RequestedPrompt) -> None:
        is_viewers = prompt.sender or not prompt.operator
        reason = self._blocks.against_viewer(prompt.sender, prompt.author, prompt.text) if is_viewers else None
        # A ban holds for a viewer's prompt that the operator has typed too, and the block list does not.
        if reason is BlockReason.BAN or (reason and not prompt.operator):
            for scene in self._scenes_under_way(prompt):
                self._scheduler.withdraw(scene)
            words = REJECTED_BY_OPERATOR if reason is BlockReason.BAN else BLOCKED_WORD
            self._prompts.move(prompt, PromptState.REJECTED, words)

    def _scenes_under_way(self, prompt: RequestedPrompt) -> set[str]:
        return {job.scene for job in self._scheduler.jobs if job.order.prompt.id == prompt.id}


def _is_blocked(entry: Entry, playing: Clip) -> bool:
    return playing.id == entry.clip.id and not entry.may_air
