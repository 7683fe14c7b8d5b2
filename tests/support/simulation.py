"""The simulation, with a record of everything that happened in it, and with core's parts open to inspection."""

from dataclasses import replace
from random import Random

from streamd.core.events import AlertRaised, ClipAdded
from streamd.core.jobs.failures import FailureReason
from streamd.core.jobs.spec import GeneratorSpec
from streamd.h3.rules import FPS
from streamd.plan import simulation
from streamd.settings.model import Settings

FOREVER = float("inf")
DAY = 86_400


def model(name, outcome, frames=124, options=None):
    return simulation.SimulatedGenerator(GeneratorSpec(name, frames / FPS, **(options or {})), outcome)


def steady(name, seconds, frames=124, **options):
    return model(name, lambda job, now: (seconds, None), frames, options)


def policy(target=30, **changes):
    return replace(Settings().policy, **{"target_seconds": target, "rerun_bytes": 10, **changes})


class Simulation(simulation.Simulation):
    def __init__(self, models, target=30, *, cutting=True, share=1, alarms=False, **options):
        """Without `cutting`, requested clips pass ambient ones but wait for the running job and the playing clip."""
        no_cutting = {} if cutting else {"cut_after_seconds": None, "cancel_ambient": False}
        super().__init__(models, policy(target, expected_fresh_share=share, **no_cutting), **options)
        core = self.core
        self.buffer, self.director, self.scheduler = core._buffer, core._director, core._scheduler
        self.prompts, self.dispatcher, self.auto_target = core._prompts, core._dispatcher, core._target
        self.alarms, self.fresh_share = core._assessor.alarms, core._assessor.fresh_share
        self.events, self.slots, self.started, self.leads = [], [], [], []
        self._reviews_alarms = alarms
        self.observers.append(self.events.append)

    @property
    def made(self):
        return [event.clip for event in self.of(ClipAdded)]

    @property
    def alerts(self):
        return [event.alert for event in self.of(AlertRaised)]

    @property
    def outlook(self):
        return self.core._assessor.forecast.outlook(self.now)

    def of(self, kind):
        return [event for event in self.events if isinstance(event, kind)]

    def change_policy(self, policy):
        self.policy = policy
        self.core.policy_changed()

    def _air(self):
        self.slots.append(super()._air())
        self.leads.append(self.core.lead_seconds)
        if self._reviews_alarms:
            self.core.review_alarms(self.now)

    def _start(self, job):
        self.started.append(job)
        super()._start(job)


HANG, REFUSAL = (FOREVER, None), (0.01, FailureReason.CONNECTION)


def dying(share, death, start, end=FOREVER):
    """A generator at that supply, whose jobs end in `death` between the two times."""
    random = Random(1)
    return model(
        "gpu", lambda job, now: death if start < now < end else (124 / FPS / share * random.uniform(0.8, 1.2), None)
    )
