"""The simulation, with a record of everything that happened in it, and with core's parts open to inspection."""

from dataclasses import replace
from random import Random

from streamd.core.events import AlertRaised, ClipChanged
from streamd.core.values.failures import FailureReason
from streamd.core.values.spec import GeneratorSpec
from streamd.h3.rules import FPS
from streamd.monitoring.status import Status
from streamd.plan import simulation
from streamd.settings.model import Settings
from streamd.system.clock import Clock

FOREVER = float("inf")
DAY = 86_400


def model(name, outcome, frames=124, options=None):
    return simulation.SimulatedGenerator(GeneratorSpec(name, frames / FPS, **(options or {})), outcome)


def steady(name, seconds, frames=124, **options):
    return model(name, lambda job, now: (seconds, None), frames, options)


def policy(target=30, **changes):
    return replace(
        Settings().policy, **{"target_seconds": target, "rerun_bytes": 100, "expected_fresh_share": 1, **changes}
    )


class Simulation(simulation.Simulation):
    def __init__(self, models, target=30, *, cutting=True, share=1, alarms=False, changes=None, **options):
        """Without `cutting`, requested clips pass ambient ones but wait for the running job and the playing clip.

        `changes` are to the policy. A `share` of None is "auto".
        """
        no_cutting = {} if cutting else {"cut_after_seconds": None, "cancel_ambient": False}
        super().__init__(models, policy(target, expected_fresh_share=share, **no_cutting, **changes or {}), **options)
        core = self.core
        self.buffer, self.director, self.scheduler = core.buffer, core.director, core.scheduler
        self.prompts, self.dispatcher, self.auto_target = core.prompts, core.dispatcher, core.target
        self.alarms, self.fresh_share = core.health.alarms, core.meter.fresh_share
        self.events, self.slots, self.started, self.leads = [], [], [], []
        self._reviews_alarms = alarms
        self.observers.append(self.events.append)

    @property
    def made(self):
        return [event.entry.clip for event in self.events if is_arrival(event)]

    @property
    def alerts(self):
        return [event.alert for event in self.of(AlertRaised)]

    @property
    def forecast(self):
        return self.core.health.view(self.now).forecast

    def status(self):
        return Status(self.core.reporters, self.core.health.verdict, Clock(lambda: self.now)).read()

    def run_until(self, condition, seconds=DAY):
        deadline = self.now + seconds
        while not condition():
            assert self.run(1).now < deadline
        return self

    def of(self, kind):
        return [event for event in self.events if isinstance(event, kind)]

    def change_policy(self, policy):
        self.policy = policy

    def _air(self):
        self.slots.append(super()._air())
        self.leads.append(self.core.buffer.lead_seconds)
        if self._reviews_alarms:
            self.core.health.tick(self.now)

    def _start(self, job):
        self.started.append(job)
        super()._start(job)


def is_arrival(event):
    """A new clip may air."""
    is_new = isinstance(event, ClipChanged) and (not event.before or event.before.hold)
    return bool(is_new and not event.after.is_off_air and event.after.state != "making")


def clips_in(core):
    """The fresh clips in their order, the reruns, and the withheld clips."""
    reruns = [entry for entry in core.library.entries.values() if entry.state == "aired" and entry.may_air]
    lists = {"fresh": core.buffer.fresh, "rerun": reruns, "withheld": core.library.shelves.withheld.values()}
    return {kind: [entry.clip for entry in entries] for kind, entries in lists.items()}


def saved_entries(core):
    """The library as a restart would find it."""
    return [replace(entry, aired_order=int(entry.finished)) for entry in core.library.entries.values()]


HANG, REFUSAL = (FOREVER, None), (0.01, FailureReason.CONNECTION)


def dying(share, death, start, end=FOREVER):
    """A generator at that supply, whose jobs end in `death` between the two times."""
    random = Random(1)
    return model(
        "gpu", lambda job, now: death if start < now < end else (124 / FPS / share * random.uniform(0.8, 1.2), None)
    )


def hardware(seconds, *, hangs=(FOREVER, FOREVER), failure_rate=0.05, seed=1, name="gpu", **options):
    """A server of 5.17 s clips with 10% jitter. Jobs that start between the two times of `hangs` never end."""
    random = Random(seed)

    def outcome(job, now):
        failure = FailureReason.SERVER_ERROR if random.random() < failure_rate else None
        return HANG if hangs[0] < now < hangs[1] else (seconds * random.uniform(0.9, 1.1), failure)

    return model(name, outcome, options=options)
