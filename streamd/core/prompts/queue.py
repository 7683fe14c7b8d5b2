"""The requested prompts and their order. Nothing else writes a prompt's fields."""

from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import islice
from typing import Any

from streamd.core.clips import Clip
from streamd.core.events import Emit, PromptChanged, PromptEdited
from streamd.core.policy import CurrentPolicy
from streamd.core.refusals import RefusalReason, Refused
from streamd.core.values.failures import FailureReason
from streamd.core.values.requested import FINISHED_KEPT, NEXT, OPEN_STATES, PromptState, RequestedPrompt
from streamd.h3.plan import ClipPlan
from streamd.system.reports import Metric, Reporter, gauge

MOST_VOTES = 1000
OPERATOR_PLACES = 100
"""On top of the viewers' limit, so that a full queue cannot lock the operator out."""
EXPIRY_GRACE_SECONDS = 120.0
_FAILURES = {
    FailureReason.DEADLINE: "the generator took too long over it",
    FailureReason.REFUSED: "the generator refused it",
    FailureReason.CONTENT: "the generator's content filter refused it",
    FailureReason.SERVER_ERROR: "the generator could not make it",
    FailureReason.BAD_OUTPUT: "its clip came out unusable",
}


class PromptQueue(Reporter):
    def __init__(self, policy: CurrentPolicy, emit: Emit) -> None:
        self.open: dict[str, RequestedPrompt] = {}
        self._finished: OrderedDict[str, RequestedPrompt] = OrderedDict()
        self._policy = policy
        self._emit = emit

    def get(self, prompt_id: str | None) -> RequestedPrompt | None:
        return self.open.get(prompt_id or "") or self._finished.get(prompt_id or "")

    def require(self, prompt_id: str) -> RequestedPrompt:
        if prompt := self.get(prompt_id):
            return prompt
        raise Refused(RefusalReason.NOT_FOUND, "there is no such prompt, or it ended long ago")

    def having(self, *states: PromptState) -> list[RequestedPrompt]:
        return [prompt for prompt in self.open.values() if prompt.state in states]

    def last_ended(self, count: int) -> list[RequestedPrompt]:
        return list(islice(reversed(self._finished.values()), count))

    def unstarted(self) -> list[RequestedPrompt]:
        return self.having(PromptState.PENDING, PromptState.QUEUED)

    def in_order(self) -> list[RequestedPrompt]:
        """The queued prompts: operators' first, then by votes, then by age."""
        return sorted(
            self.having(PromptState.QUEUED), key=lambda p: (not p.operator, 0 if p.operator else -p.votes, p.received)
        )

    def has_room(self, *, operator: bool) -> bool:
        taken = sum(prompt.operator == operator for prompt in self.unstarted())
        return taken < (OPERATOR_PLACES if operator else self._policy().queue_limit)

    def duplicate_of(self, text: str) -> RequestedPrompt | None:
        """An unstarted prompt that says the same, but for case and the closing punctuation."""
        wanted = _normalised(text)
        alike = (prompt for prompt in self.unstarted() if _normalised(prompt.text) == wanted)
        return next((prompt for prompt in alike if not (prompt.is_verbatim or prompt.is_trial)), None)

    def repeat_of(self, text: str, sender: str) -> RequestedPrompt | None:
        """An open prompt that says the same, and that this sender has asked for already."""
        wanted = _normalised(text)
        return next((p for p in self.open.values() if sender in p.voters and _normalised(p.text) == wanted), None)

    def add(self, prompt: RequestedPrompt) -> None:
        (self._finished if prompt.state.final else self.open)[prompt.id] = prompt

    def discard(self, prompt: RequestedPrompt) -> None:
        """Undo `add` for a prompt that could not be stored."""
        self.open.pop(prompt.id, None)

    def restore(self, stored: Iterable[RequestedPrompt], unaired: Iterable[Clip]) -> None:
        """After a restart. A prompt whose clip was not stored whole takes its place in the queue again."""
        with_clips = {clip.prompt_id for clip in unaired}
        for prompt in stored:
            if not (prompt.state.final or prompt.state is PromptState.PENDING):
                kept = PromptState.AIRING if prompt.state is PromptState.AIRING else PromptState.READY
                prompt.state = kept if prompt.id in with_clips else PromptState.QUEUED
            self.add(prompt)

    def vote(self, prompt: RequestedPrompt, voter: str, *, operator: bool = False) -> bool:
        """False if this voter has been counted already."""
        if prompt.state not in (PromptState.PENDING, PromptState.QUEUED):
            raise Refused(RefusalReason.CONFLICT, f"the prompt is {prompt.state}, so votes no longer count")
        counts = voter not in prompt.voters and prompt.votes < MOST_VOTES
        if counts:
            prompt.voters.add(voter)
        if counts or operator:
            prompt.operator |= operator
            self._emit(PromptEdited(prompt))
        return counts

    def move(self, prompt: RequestedPrompt, state: PromptState, reason: str | None = None) -> None:
        if state not in NEXT.get(prompt.state, ()):
            raise Refused(RefusalReason.CONFLICT, f"the prompt is {prompt.state}, and cannot become {state}")
        prompt.state, prompt.reason = state, reason
        prompt.cleared = (prompt.cleared or state is PromptState.QUEUED) and state is not PromptState.REJECTED
        if state.final:
            self._finished[prompt.id] = self.open.pop(prompt.id)
            while len(self._finished) > FINISHED_KEPT:
                self._finished.popitem(last=False)
        self._emit(PromptChanged(prompt, state))

    def keep_pending(self, prompt: RequestedPrompt, reason: str) -> None:
        prompt.reason = reason
        self._emit(PromptEdited(prompt))

    def admit(self, prompt: RequestedPrompt, author: str | None, *, expanding: bool = False) -> None:
        """Let a pending prompt into the queue. While it is `expanding`, it keeps its place but does not start."""
        if prompt.state is not PromptState.PENDING:
            raise Refused(RefusalReason.CONFLICT, f"the prompt is {prompt.state}, not held")
        prompt.author, prompt.expanding = author, expanding
        self.move(prompt, PromptState.QUEUED)

    def expanded(self, prompt: RequestedPrompt, description: str | None) -> None:
        prompt.expanding, prompt.description = False, description
        self._emit(PromptEdited(prompt))

    def folded(self, prompt: RequestedPrompt, plan: ClipPlan | None, show: str) -> None:
        prompt.expanding, prompt.plan, prompt.plan_show = False, plan, show
        self._emit(PromptEdited(prompt))

    def start(self, prompt: RequestedPrompt, now: float) -> None:
        for other in self.having(PromptState.QUEUED):
            other.outvoted |= other.received < prompt.received and other.votes < prompt.votes
        prompt.started = now
        self.move(prompt, PromptState.GENERATING)

    def expire(self, estimate: Callable[[float], Mapping[str, float]], now: float) -> None:
        """Only a prompt that others keep passing expires. One that waits its turn may wait as long as that takes."""
        queued = self.having(PromptState.QUEUED)
        estimates = estimate(now) if any(prompt.first_estimate is None for prompt in queued) else {}
        for prompt in queued:
            if prompt.first_estimate is None:
                prompt.first_estimate = now + estimates[prompt.id] if prompt.id in estimates else None
            elif prompt.outvoted and not prompt.operator:
                promised = prompt.first_estimate - prompt.received
                if now > prompt.first_estimate + promised + EXPIRY_GRACE_SECONDS:
                    self.move(prompt, PromptState.EXPIRED, "other prompts kept getting more votes")

    def attempt_failed(self, prompt_id: str | None, reason: FailureReason, *, will_retry: bool) -> None:
        """Viewers read the prompt's reason, so it leaves out the cause, which can name a server."""
        if not (prompt := self.open.get(prompt_id or "")):
            return
        if will_retry and prompt.state in (PromptState.GENERATING, PromptState.READY):
            self.move(prompt, PromptState.QUEUED, "an attempt failed; it will be tried again")
        else:
            self.move(prompt, PromptState.FAILED, _FAILURES.get(reason, "the generator was out of order"))

    def end(self, prompt_id: str | None, state: PromptState, reason: str) -> None:
        """Unless it has ended already."""
        if prompt := self.open.get(prompt_id or ""):
            self.move(prompt, state, reason)

    def note_generated(self, prompt_id: str | None, now: float) -> None:
        if prompt := self.get(prompt_id):
            prompt.generated, prompt.ready = now, None

    def note_playable(self, prompt_id: str | None, now: float) -> None:
        if (prompt := self.get(prompt_id)) and prompt.ready is None:
            prompt.ready = now

    def note_air_time(self, prompt: RequestedPrompt, air_time: float) -> None:
        prompt.air_time = air_time

    def clip_ready(self, clip: Clip) -> None:
        if prompt := self._prompt_of(clip, PromptState.GENERATING):
            self.move(prompt, PromptState.READY)

    def clip_advanced(self, clip: Clip, *, finished: bool) -> None:
        if prompt := self._prompt_of(clip, PromptState.READY):
            self.move(prompt, PromptState.AIRING)
        if finished and (prompt := self._prompt_of(clip, PromptState.AIRING)):
            self.move(prompt, PromptState.AIRED, "it has aired")

    def clip_lost(self, clip: Clip, reason: str) -> None:
        if prompt := self._prompt_of(clip, PromptState.READY, PromptState.AIRING):
            self.move(prompt, PromptState.FAILED, reason)

    def status(self, now: float) -> dict[str, Any]:
        return {"prompts": self._open_by_state()}

    def metrics(self, now: float) -> Iterator[Metric]:
        yield gauge("prompts_open", "Requested prompts that have not ended.", self._open_by_state(), "state")

    def _open_by_state(self) -> dict[PromptState, int]:
        return {state: len(self.having(state)) for state in OPEN_STATES}

    def _prompt_of(self, clip: Clip, *states: PromptState) -> RequestedPrompt | None:
        prompt = self.open.get(clip.prompt_id) if clip.prompt_id else None
        return prompt if prompt and prompt.state in states else None


def _normalised(text: str) -> str:
    return text.casefold().rstrip(".!?\N{IDEOGRAPHIC FULL STOP} ")
