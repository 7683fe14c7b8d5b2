"""Taking things off air. Whatever its state, a prompt ends, its job is withdrawn, and its clip is cut and withheld."""

from collections.abc import Callable

from streamd.core.air.buffer import Buffer
from streamd.core.air.director import Director
from streamd.core.air.grounds import Grounds
from streamd.core.clips import Clip, Ground, SavedClip
from streamd.core.events import ClipWithheld, Emit
from streamd.core.jobs.job import Job
from streamd.core.jobs.scheduler import Scheduler
from streamd.core.prompts.queue import PromptQueue
from streamd.core.prompts.requested import (
    BLOCKED_WORD,
    CLIP_REPORTED,
    REJECTED_BY_OPERATOR,
    STOPPED,
    TAKEN_OFF_AIR,
    PromptState,
    RequestedPrompt,
)
from streamd.core.refusals import RefusalReason, Refused
from streamd.core.review.complaint import Complaint
from streamd.core.review.complaints import Complaints
from streamd.core.review.held_clips import HeldClips
from streamd.core.review.review import Review

RECHECKED_AT_ONCE = 8
_REASONS = {Ground.BAN: REJECTED_BY_OPERATOR, Ground.WORD: BLOCKED_WORD}
_CURES = {
    Ground.BAN: "its sender is banned; lift the ban to put it back",
    Ground.WORD: "it has a blocked word in it; take the word off the block list to put it back",
}


class Takedowns:
    def __init__(
        self,
        prompts: PromptQueue,
        grounds: Grounds,
        buffer: Buffer,
        director: Director,
        scheduler: Scheduler,
        held: HeldClips,
        review: Review,
        complaints: Complaints,
        emit: Emit,
    ) -> None:
        self.outdated: dict[str, Clip] = {}
        """The clips that will enter the buffer once they are encoded again. They can be stopped meanwhile."""
        self._prompts = prompts
        self._grounds = grounds
        self._buffer = buffer
        self._director = director
        self._scheduler = scheduler
        self._held = held
        self._review = review
        self._complaints = complaints
        self._emit = emit
        self._prompts_to_recheck: list[RequestedPrompt] = []
        self._clips_to_recheck: list[str] = []
        """Both are taken from the end."""

    @property
    def is_rechecking(self) -> bool:
        return bool(self._prompts_to_recheck or self._clips_to_recheck)

    def restore(self, saved: SavedClip, *, outdated: bool) -> None:
        """Call it after the prompts are restored, and before the clip enters the buffer."""
        clip = saved.clip
        if outdated:
            self.outdated[clip.id] = clip
        if saved.complaints:
            self._complaints.restore(clip, saved.complaints)
        # A crash can come between the records of a stopped prompt and of its clip.
        prompt = self._prompts.get(clip.prompt_id) if clip.prompt_id and not saved.has_aired else None
        if saved.withheld or (prompt and prompt.state in STOPPED and not self._grounds.against(clip)):
            self._grounds.set_withheld(clip.id, True)

    def no_longer_outdated(self, clip: Clip) -> None:
        self.outdated.pop(clip.id, None)

    def stop_prompt(self, prompt: RequestedPrompt, state: PromptState, reason: str) -> None:
        """A prompt that has ended keeps its state, and only its clip is withheld."""
        waiting = (clip for clip in self.outdated.values() if clip.prompt_id == prompt.id)
        held = self._held.of_prompt(prompt.id)
        clip = self._buffer.of_prompt(prompt.id) or (held.clip if held else next(waiting, None))
        if prompt.state.final and not clip:
            raise Refused(RefusalReason.CONFLICT, f"the prompt is {prompt.state}, and has no clip that could air")
        for scene in {job.scene for job in self._jobs_for(prompt)} | ({clip.scene} if clip else set()):
            self._set_withheld(scene, True)
        if not prompt.state.final:
            self._prompts.move(prompt, state, reason)

    def stop_sender(self, sender: str, since: float, reason: str) -> int:
        """Stop their open prompts, and withhold their clips from that date on. Returns how many that is."""
        prompts = [prompt for prompt in self._prompts.open.values() if prompt.sender == sender and not prompt.operator]
        for prompt in prompts:
            self.stop_prompt(prompt, PromptState.REJECTED, reason)
        clips = [*self._buffer.of_sender(sender), *(clip for clip in self.outdated.values() if clip.sender == sender)]
        meant = [c for c in clips if (c.date or 0) >= since and self._grounds.known_against(c) is not Ground.OPERATOR]
        for clip in meant:
            self._set_withheld(clip.scene, True)
        return len(prompts) + len(meant)

    def complain(self, clip_id: str, complaint: Complaint) -> None:
        self._complaints.add(clip := self._buffer.require(clip_id), complaint)
        if clip.scene in self._complaints.scenes:
            self._recheck_clip(clip.id)
            if prompt := self._prompts.open.get(clip.prompt_id or ""):
                self._prompts.move(prompt, PromptState.CANCELLED, CLIP_REPORTED)

    def dismiss_complaints(self, clip_id: str) -> Clip:
        if (clip := self._require(clip_id)).id not in self._complaints.open:
            raise Refused(RefusalReason.CONFLICT, "it has no reports to dismiss")
        self._complaints.dismiss(clip)
        self._recheck_clip(clip_id)
        return clip

    def clip_removed(self, clip: Clip) -> None:
        """Complaints about it may have been all that kept the rest of its scene off air."""
        for other in self._buffer.of_scene(clip.scene)[:1]:
            self._recheck_clip(other.id)

    def withhold(self, clip_id: str) -> str:
        """For a clip, or the job that is making it. Returns its title."""
        if job := self._scheduler.find(clip_id):
            scene, prompt_id, title = job.scene, job.order.prompt.id, job.order.prompt.text
        else:
            clip = self._require(clip_id)
            scene, prompt_id, title = clip.scene, clip.prompt_id, clip.title
        self._decide(scene, withheld=True)
        if prompt := self._prompts.open.get(prompt_id or ""):
            self._prompts.move(prompt, PromptState.CANCELLED, TAKEN_OFF_AIR)
        return title

    def reinstate(self, clip_id: str) -> Clip:
        if self._held.get(clip_id):
            raise Refused(RefusalReason.CONFLICT, "it has not passed review; watch it, and release it")
        clip = self._require(clip_id)
        if clip.from_viewer and (ground := self._grounds.against_viewer(clip.sender, clip.author, clip.title)):
            raise Refused(RefusalReason.CONFLICT, _CURES[ground])
        self._decide(clip.scene, withheld=False)
        return clip

    def job_came_to_nothing(self, job: Job) -> None:
        self._grounds.forget(job.id)
        self._review.forget(job)

    def allows(self, clip: Clip) -> bool:
        """While a recheck is under way, the buffer may still hold clips that it will withhold."""
        return not self._grounds.against(clip)

    def set_block_list(self, is_blocked: Callable[[str], bool]) -> None:
        self._grounds.set_block_list(is_blocked)
        self.begin_recheck()

    def begin_recheck(self) -> None:
        """After a start, or a change of the bans or the block list. What is on air, or soon will be, comes first."""
        started_last = sorted(self._prompts.open.values(), key=lambda prompt: prompt.state is not PromptState.QUEUED)
        self._prompts_to_recheck, self._clips_to_recheck = started_last, self._buffer.requested_ids()
        self._recheck_upcoming()

    def go_on_rechecking(self) -> bool:
        """Returns whether there is more."""
        self._recheck_upcoming()
        for _ in range(RECHECKED_AT_ONCE):
            if self._prompts_to_recheck:
                self._recheck_prompt(self._prompts_to_recheck.pop())
            elif self._clips_to_recheck:
                self._recheck_clip(self._clips_to_recheck.pop())
        return self.is_rechecking

    def _recheck_upcoming(self) -> None:
        for cursor in list(self._director.upcoming()) if self._clips_to_recheck else ():
            self._recheck_clip(cursor.clip.id)

    def _recheck_prompt(self, prompt: RequestedPrompt) -> None:
        if prompt.operator or prompt.state.final:
            return
        if ground := self._grounds.against_viewer(prompt.sender, prompt.author, prompt.text):
            for job in self._jobs_for(prompt):
                self._scheduler.withdraw(job.scene)
            if clip := self._buffer.of_prompt(prompt.id):
                self._recheck_clip(clip.id)
            if held := self._held.of_prompt(prompt.id):
                self._review.withdraw(held.clip.id)
            self._prompts.move(prompt, PromptState.REJECTED, _REASONS[ground])

    def _recheck_clip(self, clip_id: str) -> None:
        if (clip := self._buffer.get(clip_id)) and self._buffer.apply_grounds(clip):
            self._director.leave(lambda playing: playing.scene == clip.scene)

    def _decide(self, scene: str, *, withheld: bool) -> None:
        """Only an operator's decision about the clip itself answers viewers' complaints."""
        for clip in self._buffer.of_scene(scene):
            self._complaints.dismiss(clip)
        self._set_withheld(scene, withheld)

    def _set_withheld(self, scene: str, withheld: bool) -> None:
        present, outdated = self._buffer.of_scene(scene), [c for c in self.outdated.values() if c.scene == scene]
        jobs = [job for job in self._scheduler.jobs if job.scene == scene]
        for clip_id in [*(clip.id for clip in (*present, *outdated)), *(job.id for job in jobs)]:
            self._grounds.set_withheld(clip_id, withheld)
        for clip in outdated:
            self._emit(ClipWithheld(clip, Ground.OPERATOR if withheld else None, 0))
        if withheld:
            self._scheduler.withdraw(scene)
            for held in [held for held in self._held.waiting.values() if held.clip.scene == scene]:
                self._review.withdraw(held.clip.id)
        if present:
            self._recheck_clip(present[0].id)

    def _require(self, clip_id: str) -> Clip:
        held = self._held.get(clip_id)
        return held.clip if held else self.outdated.get(clip_id) or self._buffer.require(clip_id)

    def _jobs_for(self, prompt: RequestedPrompt) -> list[Job]:
        return [job for job in self._scheduler.jobs if job.order.prompt.id == prompt.id]
