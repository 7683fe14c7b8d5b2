"""The simulation, with a record of everything that happened in it."""

from dataclasses import replace

from streamd.core.events import ClipAdded
from streamd.core.jobs.generator_state import GeneratorSpec
from streamd.plan import simulation
from streamd.plan.simulation import FPS
from streamd.settings.model import Settings

FOREVER = float("inf")
DAY = 86_400


def model(name, behave, frames=124, options=None):
    return simulation.SimulatedGenerator(GeneratorSpec(name, frames / FPS, **(options or {})), behave)


def steady(name, seconds, frames=124, **options):
    return model(name, lambda job, now: (seconds, None), frames, options)


def policy(target=30, **changes):
    return replace(Settings().policy, **{"target_seconds": target, "rerun_bytes": 10, **changes})


class Simulation(simulation.Simulation):
    def __init__(self, models, target=30, *, cutting=True, share=1, alarms=False, **options):
        """Without `cutting`, requested clips pass ambient ones but wait for the running job and the playing clip."""
        waiting = {} if cutting else {"cut_after_seconds": None, "cancel_ambient": False}
        super().__init__(models, policy(target, expected_fresh_share=share, **waiting), **options)
        core = self.core
        self.buffer, self.director, self.scheduler = core.buffer, core.director, core.scheduler
        self.prompts, self.dispatcher = core.prompts, core.dispatcher
        self.events, self.slots, self.started, self.leads = [], [], [], []
        self._alarms = alarms
        self.bus.listen(self.events.append)

    @property
    def made(self):
        return [event.clip for event in self.of(ClipAdded)]

    @property
    def outlook(self):
        return self.core.forecast.outlook(self.now)

    def of(self, kind):
        return [event for event in self.events if isinstance(event, kind)]

    def _air(self):
        self.slots.append(super()._air())
        self.leads.append(self.buffer.lead_seconds)
        if self._alarms:
            self.core.review(self.now)

    def _start(self, job):
        self.started.append(job)
        super()._start(job)
