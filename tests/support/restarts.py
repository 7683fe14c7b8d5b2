"""A simulated channel with every feature, whose servers can be broken and whose core can be restarted."""

from dataclasses import replace
from functools import partial
from random import Random

from streamd.core.events import (
    BansChanged,
    ChargeChanged,
    ClipChanged,
    DrainedChanged,
    IncidentChanged,
    JobMeasured,
    OpenScenesChanged,
    PromptChanged,
    ShowChosen,
    SupplyLearnt,
)
from streamd.core.pool.job import Order
from streamd.core.saved import SavedState
from streamd.core.values.entry import Hold
from streamd.core.values.failures import FailureReason
from tests.support.simulation import HANG, REFUSAL, Simulation, model, saved_entries


class Server:
    """`fault` is None, "hang" or "down". One job in twenty fails, and `slow_jobs` take four times as long."""

    def __init__(self, name, seconds, **traits):
        self.name, self.seconds, self.fault, self.slow_jobs = name, seconds, None, 0
        self.hung_jobs, self.troubled = set(), False
        self.model, self._random = model(name, self._outcome, options=traits), Random(name)

    def _outcome(self, job, now):
        failure = FailureReason.SERVER_ERROR if self._random.random() < 0.05 else None
        self.troubled |= bool(self.slow_jobs or failure)
        self.hung_jobs |= {job.id} if self.fault == "hang" else set()
        if self.fault:
            return HANG if self.fault == "hang" else REFUSAL
        seconds, self.slow_jobs = self.seconds * (4 if self.slow_jobs else 1), max(0, self.slow_jobs - 1)
        seconds *= (job.rung.size.area / job.generator.ladder.smallest.size.area) ** 0.5
        return seconds * self._random.uniform(0.9, 1.1), failure


class Store:
    """Keeps what the daemon's store would."""

    def __init__(self):
        self.prompts, self.charges, self.jobs = {}, {}, []
        self.values = {"drained": [], "bans": (), "learnt_supply": None, "incident": None}

    def __call__(self, event):
        match event:
            case PromptChanged(prompt):
                self.prompts[prompt.id] = prompt
            case ChargeChanged(charge):
                self.charges[charge.job_id] = charge
            case JobMeasured():
                self.jobs.append(event)
            case DrainedChanged(value) | BansChanged(value) | SupplyLearnt(value) | IncidentChanged(value):
                key = {DrainedChanged: "drained", BansChanged: "bans", SupplyLearnt: "learnt_supply"}
                self.values[key.get(type(event), "incident")] = value
            case OpenScenesChanged(scenes):
                self.values["open_scenes"] = scenes
            case ShowChosen(show):
                self.values["chosen_show"] = show

    def saved_state(self, core):
        return SavedState(
            slate_held=False,
            opened=True,
            dips=[],
            aired=[],
            jobs=self.jobs,
            charges=list(self.charges.values()),
            clips=[entry for entry in saved_entries(core) if entry.state != "making"],
            prompts=[replace(prompt) for prompt in self.prompts.values()],
            show_on_air=core.schedule.on_air,
            **self.values,
        )


class WholeChannel(Simulation):
    """Its review flags one clip in twenty."""

    def __init__(self, servers, on_slot, on_event, **options):
        self.store, self.is_blocked, self._runs = Store(), lambda text: False, 0
        self.probes = set()
        self._on_slot, self._on_event, self._answers = on_slot, on_event, Random(1)
        self._arguments = [server.model for server in servers], options
        self._build()

    def restart(self):
        saved, jobs, now, policy = self.store.saved_state(self.core), self.scheduler.jobs, self.now, self.policy
        self._build()
        self.now, self.policy, self._agenda = now, policy, [(now, -1, self._air)]
        self.core.takedowns.set_block_list(self.is_blocked)
        self.core.restore(saved)
        self.core.follow_timetable(now)
        for left in (job for job in jobs if not job.withdrawn):
            order = Order(left.order.prompt, left.order.link)
            if job := self.core.adopt_job(left.id, order, left.generator.name, left.rung.size, left.seed, now):
                self._start(job)
        for entry in (entry for entry in self.core.library.unpassed() if entry.standing.hold is Hold.UNCHECKED):
            self._answer(entry.clip.id)
        self.recheck()

    def recheck(self):
        while self.core.takedowns.go_on_rechecking():
            pass

    def _build(self):
        (models, options), self._runs = self._arguments, self._runs + 1
        super().__init__(models, alarms=True, prepare_seconds=1, cancel_seconds=1, seed=self._runs, **options)
        self.observers += [self.store, self._check_pictures, self._on_event]

    def _check_pictures(self, event):
        if isinstance(event, ClipChanged) and event.new_hold is Hold.UNCHECKED:
            self.after(self._answers.expovariate(1), partial(self._answer, event.entry.clip.id))

    def _answer(self, clip_id):
        self.core.review.checked(clip_id, ["violence"] * (self._answers.random() < 0.05), self.now)

    def _start(self, job):
        self.probes |= {job.id} if job.generator.up is False or job.generator.hangs else set()
        super()._start(job)

    def _air(self):
        super()._air()
        self._on_slot(self.slots[-1])
