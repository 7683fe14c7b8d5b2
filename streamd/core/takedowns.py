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
    REJECTED_BY_OPERATOR,
    STOPPED,
    TAKEN_OFF_AIR,
    PromptState,
    RequestedPrompt,
)
from streamd.core.refusals import RefusalReason, Refused

REVIEWED_AT_ONCE = 8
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
        emit: Emit,
    ) -> None:
        self.outdated: dict[str, Clip] = {}
        """The clips that will enter the buffer once they are encoded again. They can be stopped meanwhile."""
        self._prompts = prompts
        self._grounds = grounds
        self._buffer = buffer
        self._director = director
        self._scheduler = scheduler
        self._emit = emit
        self._prompts_to_review: list[RequestedPrompt] = []
        self._clips_to_review: list[str] = []
        """Both are taken from the end."""

    @property
    def is_reviewing(self) -> bool:
        return bool(self._prompts_to_review or self._clips_to_review)

    def restore(self, saved: SavedClip, *, outdated: bool) -> None:
        """Call it after the prompts are restored, and before the clip enters the buffer."""
        clip = saved.clip
        if outdated:
            self.outdated[clip.id] = clip
        # A crash can come between the records of a stopped prompt and of its clip.
        prompt = self._prompts.get(clip.prompt_id) if clip.prompt_id and not saved.has_aired else None
        if saved.withheld or (prompt and prompt.state in STOPPED and not self._grounds.against(clip)):
            self._grounds.set_withheld(clip.id, True)

    def no_longer_outdated(self, clip: Clip) -> None:
        self.outdated.pop(clip.id, None)

    def stop_prompt(self, prompt: RequestedPrompt, state: PromptState, reason: str) -> None:
        """A prompt that has ended keeps its state, and only its clip is withheld."""
        waiting = (clip for clip in self.outdated.values() if clip.prompt_id == prompt.id)
        clip = self._buffer.of_prompt(prompt.id) or next(waiting, None)
        if prompt.state.final and not clip:
            raise Refused(RefusalReason.CONFLICT, f"the prompt is {prompt.state}, and has no clip that could air")
        for scene in {job.scene for job in self._jobs_for(prompt)} | ({clip.scene} if clip else set()):
            self._set_withheld(scene, True)
        if not prompt.state.final:
            self._prompts.move(prompt, state, reason)

    def withhold(self, clip_id: str) -> str:
        """For a clip, or the job that is making it. Returns its title."""
        if job := next((job for job in self._scheduler.jobs if job.id == clip_id), None):
            scene, prompt_id, title = job.scene, job.order.prompt.id, job.order.prompt.text
        else:
            clip = self.outdated.get(clip_id) or self._buffer.require(clip_id)
            scene, prompt_id, title = clip.scene, clip.prompt_id, clip.title
        self._set_withheld(scene, True)
        if prompt := self._prompts.open.get(prompt_id or ""):
            self._prompts.move(prompt, PromptState.CANCELLED, TAKEN_OFF_AIR)
        return title

    def reinstate(self, clip_id: str) -> Clip:
        clip = self.outdated.get(clip_id) or self._buffer.require(clip_id)
        if clip.from_viewer and (ground := self._grounds.against_viewer(clip.sender, clip.author, clip.title)):
            raise Refused(RefusalReason.CONFLICT, _CURES[ground])
        self._set_withheld(clip.scene, False)
        return clip

    def job_came_to_nothing(self, job: Job) -> None:
        self._grounds.forget(job.id)

    def allows(self, clip: Clip) -> bool:
        """While a review is under way, the buffer may still hold clips that it will withhold."""
        return not self._grounds.against(clip)

    def set_block_list(self, is_blocked: Callable[[str], bool]) -> None:
        self._grounds.set_block_list(is_blocked)
        self.begin_review()

    def begin_review(self) -> None:
        """After a start, or a change of the bans or the block list. What is on air, or soon will be, comes first."""
        started_last = sorted(self._prompts.open.values(), key=lambda prompt: prompt.state is not PromptState.QUEUED)
        self._prompts_to_review, self._clips_to_review = started_last, self._buffer.requested_ids()
        self._review_upcoming()

    def go_on_reviewing(self) -> bool:
        """Returns whether there is more."""
        self._review_upcoming()
        for _ in range(REVIEWED_AT_ONCE):
            if self._prompts_to_review:
                self._review_prompt(self._prompts_to_review.pop())
            elif self._clips_to_review:
                self._review_clip(self._clips_to_review.pop())
        return self.is_reviewing

    def _review_upcoming(self) -> None:
        for cursor in list(self._director.upcoming()) if self._clips_to_review else ():
            self._review_clip(cursor.clip.id)

    def _review_prompt(self, prompt: RequestedPrompt) -> None:
        if prompt.operator or prompt.state.final:
            return
        if ground := self._grounds.against_viewer(prompt.sender, prompt.author, prompt.text):
            for job in self._jobs_for(prompt):
                self._scheduler.withdraw(job.scene)
            if clip := self._buffer.of_prompt(prompt.id):
                self._review_clip(clip.id)
            self._prompts.move(prompt, PromptState.REJECTED, _REASONS[ground])

    def _review_clip(self, clip_id: str) -> None:
        if (clip := self._buffer.get(clip_id)) and self._buffer.review(clip):
            self._director.leave(lambda playing: playing.scene == clip.scene)

    def _set_withheld(self, scene: str, withheld: bool) -> None:
        present, outdated = self._buffer.of_scene(scene), [c for c in self.outdated.values() if c.scene == scene]
        jobs = [job for job in self._scheduler.jobs if job.scene == scene]
        for clip_id in [*(clip.id for clip in (*present, *outdated)), *(job.id for job in jobs)]:
            self._grounds.set_withheld(clip_id, withheld)
        for clip in outdated:
            self._emit(ClipWithheld(clip, Ground.OPERATOR if withheld else None, 0))
        if withheld:
            self._scheduler.withdraw(scene)
        if present:
            self._review_clip(present[0].id)

    def _jobs_for(self, prompt: RequestedPrompt) -> list[Job]:
        return [job for job in self._scheduler.jobs if job.order.prompt.id == prompt.id]
