"""The only way from a job to the buffer: past the moderation endpoint and a person, where the settings ask for them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from streamd.core.clips import Clip
from streamd.core.jobs.scheduler import Scheduler
from streamd.core.library.blocks import Blocks
from streamd.core.library.table import Library
from streamd.core.policy import CurrentPolicy
from streamd.core.pool.job import Job
from streamd.core.prompts.queue import PromptQueue
from streamd.core.review.pending import PendingClips
from streamd.core.values.entry import BlockReason, ClipState, Entry, Hold, Standing
from streamd.core.values.requested import CLIP_FLAGGED, PromptState


class Review:
    def __init__(
        self,
        library: Library,
        blocks: Blocks,
        pending: PendingClips,
        prompts: PromptQueue,
        scheduler: Scheduler,
        policy: CurrentPolicy,
    ) -> None:
        self.results: Counter[str] = Counter(passed=0, flagged=0, error=0)
        self._library = library
        self._blocks = blocks
        self._pending = pending
        self._prompts = prompts
        self._scheduler = scheduler
        self._policy = policy
        self._early: dict[str, Sequence[str]] = {}
        """By job: what the endpoint found, if it answered before the clip was whole."""

    @property
    def first_hold(self) -> Hold | None:
        """What a new clip waits for. None without review."""
        return Hold.UNCHECKED if self._policy().checks_pictures else self._hold_after(())

    def first_hold_of(self, job: Job) -> Hold | None:
        return Hold.TRIAL if job.order.prompt.is_trial else self.first_hold

    def grow(self, job: Job, clip: Clip, ready_gops: int, now: float) -> None:
        """Its first GOPs may air while the rest is encoded, if it has passed."""
        if not (job.withdrawn or self._hold_of(job)):
            self._prompts.note_playable(clip.prompt_id, now)
            entry = self._library.entries.get(clip.id) or Entry(clip)
            self._library.change(entry, self._blocks.on_arrival(entry, entry.standing), ready_gops=ready_gops)

    def take(self, job: Job, clip: Clip, now: float) -> None:
        """The job's clip is whole, and stored with `first_hold_of`."""
        entry, hold = self._library.entries.get(clip.id) or Entry(clip), self._hold_of(job)
        flags = self._early.pop(job.id, ())
        is_withheld = entry.plays or BlockReason.OPERATOR in entry.standing.blocks
        if job.withdrawn and not flags and (hold or (clip.prompt_id and not is_withheld)):
            hold = Hold.WITHDRAWN
        self._move(entry, hold, flags, now, clip)

    def take_dud(self, clip: Clip, what: str) -> None:
        """Its job has failed. It is kept so that the operator can see for themselves."""
        standing = Standing(ClipState.REJECTED, hold=Hold.DUD, flags=(what,))
        entry = self._library.entries.get(clip.id) or Entry(clip)
        self._library.change(entry, self._blocks.on_arrival(entry, standing), clip=clip)

    def forget(self, job: Job) -> None:
        """It has come to nothing."""
        self._early.pop(job.id, None)
        if (entry := self._library.entries.get(job.id)) and entry.state is ClipState.MAKING:
            self._library.drop(entry.clip)

    def resume(self, entry: Entry, now: float) -> None:
        """For a clip that an earlier run left pending or flagged. Other settings never let it air."""
        hold, policy = entry.standing.hold, self._policy()
        if hold is Hold.UNCHECKED and (prompt := self._prompts.get(entry.clip.prompt_id)) and prompt.is_trial:
            hold = Hold.TRIAL  # Its file says only that it was held.
        if hold is Hold.UNCHECKED and policy.approves_clips and not policy.checks_pictures:
            hold = Hold.APPROVAL
        self._move(entry, hold, entry.standing.flags, now)

    def checked(self, clip_id: str, flags: Sequence[str], now: float) -> None:
        """The endpoint's answer, for a clip or for the job that is preparing it. Without flags, it has passed."""
        self.results["flagged" if flags else "passed"] += 1
        self._pending.flagged_in_a_row = self._pending.flagged_in_a_row + 1 if flags else 0
        if self._scheduler.find(clip_id):
            self._early[clip_id] = flags
        elif (entry := self._library.entries.get(clip_id)) and entry.standing.hold is Hold.UNCHECKED:
            self._move(entry, self._hold_after(flags), flags, now)

    def not_checked(self, clip_id: str, cause: str) -> None:
        self.results["error"] += 1
        self._pending.note_failure(clip_id, cause)

    def release(self, entry: Entry, now: float) -> None:
        """An operator vouches for it, whatever it was held for. Its blocks stay."""
        self._move(entry, None, (), now)

    def withdraw(self, entry: Entry) -> None:
        """Nobody waits for it any more, so it must not hold up generation."""
        self._move(entry, Hold.WITHDRAWN, (), 0)

    def _hold_of(self, job: Job) -> Hold | None:
        return self._hold_after(self._early[job.id]) if job.id in self._early else self.first_hold_of(job)

    def _hold_after(self, flags: Sequence[str]) -> Hold | None:
        return Hold.FLAGGED if flags else Hold.APPROVAL if self._policy().approves_clips else None

    def _move(
        self, entry: Entry, hold: Hold | None, flags: Sequence[str], now: float, whole: Clip | None = None
    ) -> None:
        clip, scenes, next_gop = whole or entry.clip, self._scheduler.scenes, None
        standing = replace(entry.standing, state=hold.state if hold else ClipState.FRESH, hold=hold, flags=tuple(flags))
        if hold and entry.state is ClipState.MAKING:
            # The hold takes the place of the block that stopped its job, so one release is enough.
            standing = replace(standing, blocks=standing.blocks - {BlockReason.OPERATOR})
        elif not hold:
            self._prompts.note_playable(clip.prompt_id, now)
        if not hold and entry.standing.hold and clip.running_order:
            scene = [each for each in self._library.of_scene(clip.scene) if not each.standing.hold]
            if any(each.clip.running_order == clip.running_order for each in scene):
                return self._library.drop(clip)  # Another take has its place in the scene.
            next_gop = len(clip.gops) if any(each.next_gop for each in scene) else None
        self._library.change(entry, self._blocks.on_arrival(entry, standing), clip=clip, next_gop=next_gop)
        if not entry.standing.hold:
            for surplus in filter(None, map(self._library.get, scenes.passed(clip, now))):
                self._library.drop(surplus.clip)
        elif self._pending.is_awaited(entry):
            scenes.bring_in()
        else:
            scenes.refused(clip)
        if hold is Hold.FLAGGED:
            self._prompts.end(clip.prompt_id, PromptState.REJECTED, CLIP_FLAGGED)
        return None
