"""The requested prompts: who is next, and the one place where their states change."""

from collections import OrderedDict
from collections.abc import Callable, Iterable, Mapping

from streamd.core.clips import AirKind, Clip
from streamd.core.events import ClipAdded, ClipAdvanced, ClipDropped, Emit, Event, PromptChanged, PromptVoted
from streamd.core.prompts.requested import NEXT, PromptState, RequestedPrompt

FINISHED_KEPT = 2000
MOST_VOTES = 1000
OPERATOR_PLACES = 100
"""On top of the viewers' limit, so that a full queue cannot lock the operator out."""
EXPIRY_GRACE_SECONDS = 120.0


class WrongState(Exception):
    """The prompt is past the point where that can be done."""


class PromptQueue:
    def __init__(self, limit: int, emit: Emit) -> None:
        self.open: dict[str, RequestedPrompt] = {}
        self._finished: OrderedDict[str, RequestedPrompt] = OrderedDict()
        self.limit = limit
        self._emit = emit

    def get(self, prompt_id: str | None) -> RequestedPrompt | None:
        return self.open.get(prompt_id or "") or self._finished.get(prompt_id or "")

    def having(self, *states: PromptState) -> list[RequestedPrompt]:
        return [prompt for prompt in self.open.values() if prompt.state in states]

    def in_order(self) -> list[RequestedPrompt]:
        """The queued prompts: operators' first, then by votes, then by age."""
        return sorted(
            self.having(PromptState.QUEUED), key=lambda p: (not p.operator, 0 if p.operator else -p.votes, p.received)
        )

    def has_room(self, *, operator: bool) -> bool:
        waiting = sum(prompt.operator == operator for prompt in self.having(PromptState.HELD, PromptState.QUEUED))
        return waiting < (OPERATOR_PLACES if operator else self.limit)

    def twin_of(self, text: str) -> RequestedPrompt | None:
        """A waiting prompt that says the same, but for case and the closing punctuation."""
        wanted = _essence(text)
        return next(
            (prompt for prompt in self.having(PromptState.HELD, PromptState.QUEUED) if _essence(prompt.text) == wanted),
            None,
        )

    def add(self, prompt: RequestedPrompt) -> None:
        (self._finished if prompt.state.final else self.open)[prompt.id] = prompt

    def restore(self, stored: Iterable[RequestedPrompt], unaired: Iterable[Clip]) -> None:
        """After a restart. A prompt whose clip was not stored whole takes its place in the queue again."""
        with_clips = {clip.prompt_id for clip in unaired}
        for prompt in stored:
            if prompt.state in (PromptState.GENERATING, PromptState.READY, PromptState.AIRING):
                kept = PromptState.AIRING if prompt.state is PromptState.AIRING else PromptState.READY
                prompt.state = kept if prompt.id in with_clips else PromptState.QUEUED
            self.add(prompt)

    def vote(self, prompt: RequestedPrompt, voter: str, *, operator: bool = False) -> bool:
        """False if this voter has been counted already."""
        if prompt.state not in (PromptState.HELD, PromptState.QUEUED):
            raise WrongState(f"the prompt is {prompt.state}, so votes no longer count")
        counts = voter not in prompt.voters and prompt.votes < MOST_VOTES
        if counts:
            prompt.voters.add(voter)
        if counts or operator:
            prompt.operator |= operator
            self._emit(PromptVoted(prompt))
        return counts

    def move(self, prompt: RequestedPrompt, state: PromptState, reason: str | None = None) -> None:
        if state not in NEXT.get(prompt.state, ()):
            raise WrongState(f"the prompt is {prompt.state}, and cannot become {state}")
        prompt.state, prompt.reason = state, reason
        prompt.cleared = (prompt.cleared or state is PromptState.QUEUED) and state is not PromptState.REJECTED
        if state.final:
            self._finished[prompt.id] = self.open.pop(prompt.id)
            while len(self._finished) > FINISHED_KEPT:
                self._finished.popitem(last=False)
        self._emit(PromptChanged(prompt, state))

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

    def on_event(self, event: Event) -> None:
        """Follows each prompt's clip through the buffer and on to air."""
        if not isinstance(event, ClipAdded | ClipAdvanced | ClipDropped):
            return
        if not (prompt := self.open.get(event.clip.prompt_id or "")):
            return
        match event:
            case ClipAdded() if prompt.state is PromptState.GENERATING:
                self.move(prompt, PromptState.READY)
            case ClipAdvanced(clip, AirKind.FRESH, next_gop):
                if prompt.state is PromptState.READY:
                    self.move(prompt, PromptState.AIRING)
                if next_gop == len(clip.gops) and prompt.state is PromptState.AIRING:
                    self.move(prompt, PromptState.AIRED, "it has aired")
            case ClipDropped() if prompt.state in (PromptState.READY, PromptState.AIRING):
                self.move(prompt, PromptState.FAILED, "its clip was lost")


def _essence(text: str) -> str:
    return text.casefold().rstrip(".!?\N{IDEOGRAPHIC FULL STOP} ")
