"""Notes in the journal what only a look at core can tell: how the channel stood, and why it ran dry."""

from dataclasses import asdict

from streamd.core.channel import ChannelCore
from streamd.core.events import Event, GopCommitted
from streamd.core.policy import CurrentPolicy
from streamd.store.journal import Conditions, Journal
from streamd.store.meta import ChannelTraits, GeneratorTraits, MetaStore
from streamd.system.clock import Clock

ROW_SECONDS, COUNT_SECONDS = 60, 5


class JournalKeeper:
    def __init__(
        self, core: ChannelCore, policy: CurrentPolicy, journal: Journal, meta: MetaStore, clock: Clock
    ) -> None:
        self._core = core
        self._policy = policy
        self._journal = journal
        self._meta = meta
        self._clock = clock
        self._underruns = 0
        self._is_dry = False
        self._most_viewers = 0
        self._counted = self._written = float("-inf")
        self._choices: object = None
        self._traits: ChannelTraits | None = None
        journal.end_underrun("streamd stopped")

    def on_event(self, event: Event) -> None:
        if not isinstance(event, GopCommitted):
            return
        core, now = self._core, self._clock.now()
        self._follow_underrun(event, now)
        if now >= self._counted + COUNT_SECONDS:
            self._counted, self._most_viewers = now, max(self._most_viewers, sum(core.audience.viewers(now).values()))
        drained = [generator.name for generator in core.scheduler.prompted if generator.drained]
        if (
            choices := (self._policy(), core.idling.active, drained)
        ) != self._choices or now >= self._written + ROW_SECONDS:
            held = core.buffer.lead_seconds, core.buffer.reruns.seconds, core.target.seconds
            self._journal.note_conditions(
                Conditions(self._most_viewers, *held, core.idling.active, drained), event.date
            )
            self._choices, self._written, self._most_viewers, self._counted = choices, now, 0, float("-inf")
            if self._is_dry:
                self._journal.lengthen_underrun(event.date)
            if (traits := self._present_traits()) != self._traits:
                self._traits = traits
                self._meta.write(traits=traits)

    def _follow_underrun(self, event: GopCommitted, now: float) -> None:
        core = self._core
        if self._is_dry and not core.director.in_underrun:
            self._journal.lengthen_underrun(event.date)
            self._journal.end_underrun("the channel went idle" if core.idling.active else "a fresh clip aired")
        if core.director.underruns > self._underruns:
            verdict = core.health.verdict(now)
            self._journal.begin_underrun(event.slot.kind, verdict.cause or "The next clip came too late.", event.date)
        self._underruns, self._is_dry = core.director.underruns, core.director.in_underrun

    def _present_traits(self) -> ChannelTraits:
        generators = {
            spec.name: GeneratorTraits(
                clip_seconds=spec.clip_seconds,
                sizes=[*spec.sizes],
                max_in_flight=spec.max_in_flight,
                chain_links=spec.chain_links,
                retries=spec.retries,
                can_cancel=spec.can_cancel,
                can_pause=spec.can_pause,
                price=spec.price,
            )
            for spec in (generator.spec for generator in self._core.scheduler.prompted)
        }
        workers = self._core.scheduler.prepare_workers
        return ChannelTraits(policy=asdict(self._policy()), prepare_workers=workers, generators=generators)
