"""The plans of the scenes that are being made: a lone clip, a chain, or a scene of a show.

A plan is a list of orders. Each is filled once, by the first take that passes review. A chain gains an order as each
link passes. A show's scene has all of its orders from the start, and is set aside in the buffer until it is whole.
"""

from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from random import Random

from streamd.core.clips import Clip, Prompt
from streamd.core.events import Emit, OpenScenesChanged
from streamd.core.library.table import Library
from streamd.core.pool.generator_state import GeneratorState
from streamd.core.pool.job import ChainLink, Job, JobState, Order
from streamd.core.pool.ladder import Rung
from streamd.core.spending.funding import Funding
from streamd.core.values.entry import ClipState, Entry, Hold
from streamd.core.values.failures import FailureReason, JobFailed
from streamd.core.values.shows import OpenScene, ShowSource

SPARE_SCENES = 8
"""A show may have one scene open for each job that the pool can hold, and this many more."""
MOST_PLANS = 2048
LENGTHS_KEPT = 16
LONGEST_BACKOFF_SECONDS = 30.0
AFTER_A_HANG_SECONDS = 1.0
"""Another prompt then goes first, which shows whether the fault is the generator's."""
OTHER_GENERATOR_SECONDS = 60.0
"""How long a retry waits for a generator that it has not yet failed on."""


@dataclass(eq=False)
class _Plan:
    show: str | None
    orders: list[Order]
    """Those that are not closed."""
    stored: OpenScene | None = None
    """A show's scene outlasts a restart."""
    is_begun: bool = False


class Scenes:
    def __init__(
        self,
        prompted: Sequence[GeneratorState],
        funding: Funding,
        library: Library,
        shows: ShowSource,
        next_ambient: Callable[[], Prompt],
        random: Random,
        emit: Emit,
    ) -> None:
        self.dropped = 0
        """Orders that have failed for good."""
        self.lost_clips = 0
        """The gaps in shows' scenes."""
        self._prompted = prompted
        self._funding = funding
        self._library = library
        self._shows = shows
        self._next_ambient = next_ambient
        self._random = random
        self._emit = emit
        self._plans: list[_Plan] = []
        self._most_of_a_show = sum(generator.spec.max_in_flight for generator in prompted) + SPARE_SCENES
        self._lengths: defaultdict[str | None, deque[int]] = defaultdict(lambda: deque([1], LENGTHS_KEPT))
        self._next_in_order = 1

    def restore(self, scenes: Iterable[OpenScene], entries: Sequence[Entry]) -> None:
        """Call it before the clips enter the library, and `bring_in` afterwards."""
        self._next_in_order = max((entry.clip.running_order for entry in entries), default=0) + 1
        for scene in (scene for scene in scenes if scene.show in self._shows.names):
            plan, stored = self._open(scene), [entry for entry in entries if entry.clip.scene == scene.id]
            plan.is_begun = bool(stored)
            for order in list(plan.orders):
                order.scene_size = stored[0].clip.generated_size if stored else None
                takes = [entry for entry in stored if entry.clip.running_order == order.prompt.running_order]
                order.takes = {entry.clip.id: None for entry in takes if entry.state is ClipState.PENDING}
                is_filled = any(not entry.standing.hold for entry in takes)
                if is_filled or (takes and not order.takes) or order.prompt.running_order in scene.lost:
                    plan.orders.remove(order)

    # Queries

    def longest(self, show: str | None) -> int:
        """The most clips that one of its recent scenes had."""
        return max(self._lengths[show])

    def open_in(self, show: str | None) -> list[tuple[str, int]]:
        """The ids of that show's scenes, in order, each with the number of its clips that have no job yet."""
        return [(plan.stored.id, len(_waiting([plan]))) for plan in self._of(show) if plan.stored]

    def awaited_clips(self, now: float) -> set[str]:
        """The clips that a further link is being made for, or soon will be. A chain with none has ended."""
        chaining = [generator for generator in self._prompted if generator.usable and generator.spec.chain_links > 1]
        return {
            order.link.follows
            for plan in self._plans
            for order in plan.orders
            if order.link and not (order.is_waiting and all(_link_has_expired(order, g, now) for g in chaining))
        }

    def suits(self, order: Order, generator: GeneratorState, now: float) -> bool:
        if now < order.not_before:
            return False
        if order.link and not (generator.spec.chain_links > 1 and order.link.size in generator.ladder):
            return False
        if self._lacks_picture(order.prompt, generator) or self._lacks_size(order, generator):
            return False
        if generator.name not in order.failed_on or now > order.not_before + OTHER_GENERATOR_SECONDS:
            return True
        funded = (g for g in self._prompted if g.usable and self._funding.may_start(g, requested=bool(order.prompt.id)))
        return all(other.name in order.failed_on for other in funded)

    def is_funded(self, order: Order, generator: GeneratorState, rung: Rung) -> bool:
        """A scene begins only if all of it can be paid for, and what is left of the scenes before it too."""
        if not (generator.spec.price and (plan := self._plan_of(order))):
            return True
        if order.link or (plan.stored and plan.is_begun):
            return self._funding.may_start(generator, rung, requested=False, continues=True)
        clips = len(_waiting(each for each in self._of(plan.show) if each is plan or each.is_begun))
        clips += 0 if plan.stored else generator.spec.chain_links - 1
        return self._funding.may_start(generator, rung, requested=False, clips=clips)

    # Orders

    def next_order(self, generator: GeneratorState, show: str | None, now: float) -> Order | None:
        """The first waiting order that suits. If none does, one of a new scene. It waits until `begin`."""
        if not generator.spec.takes_prompts:
            return Order(Prompt(""))
        if not show and self._lacks_picture(Prompt(""), generator):
            return None
        for order in _waiting(plans := self._of(show)):
            if order.link and _link_has_expired(order, generator, now):
                order.link = None  # No generator that can continue it has come free.
            if self.suits(order, generator, now):
                return order
        if len(plans) >= (self._most_of_a_show if show else MOST_PLANS):
            return None
        if show:
            scene_id = f"{self._random.getrandbits(64):016x}"
            plan = self._open(OpenScene(scene_id, show, self._shows.next_scene(show), self._next_in_order))
            self._announce()
        else:
            self._plans.append(plan := _Plan(None, [Order(self._next_ambient())]))
        return next((order for order in plan.orders if self.suits(order, generator, now)), None)

    def adopt(self, order: Order) -> Order | None:
        """The order that an ambient job of an earlier run is for. None if its place is filled, or has a job."""
        if not (scene := order.prompt.scene_id):
            self._plans.append(_Plan(None, [order]))
            return order
        place = order.prompt.running_order
        if plan := next((plan for plan in self._plans if plan.stored and plan.stored.id == scene), None):
            return next((each for each in _waiting([plan]) if each.prompt.running_order == place), None)
        return None if any(entry.clip.running_order == place for entry in self._library.of_scene(scene)) else order

    def begin(self, job: Job) -> None:
        job.order.job_id = job.id
        if plan := self._plan_of(job.order):
            plan.is_begun = True
            for order in plan.orders if plan.stored else ():
                order.scene_size = order.scene_size or job.rung.size

    def reissue(self, job: Job, now: float) -> None:
        """The job may never end, so another generator is to make a second take."""
        job.order.job_id, job.order.not_before = None, now
        job.order.failed_on.add(job.generator.name)

    # The end of a job

    def made(self, job: Job, last_frame: bytes | None) -> None:
        """Its clip is stored. Follow it with `passed` or `refused`."""
        link = None
        if last_frame and job.will_be_continued:
            link = ChainLink(job.link_number + 1, job.id, last_frame, job.rung.size, job.scene)
        job.order.job_id, job.order.takes[job.id] = None, link

    def cancelled(self, job: Job) -> None:
        """Its order waits again, unless it was a chain's link, which would now come too late."""
        if job.order.link:
            self.lose(job.order)
        elif job.order.job_id == job.id:
            job.order.job_id = None

    def retry(self, job: Job, failure: JobFailed, now: float, *, may_retry: bool) -> bool:
        """Returns whether the failed job's order is tried again."""
        order, generator = job.order, job.generator
        if order.job_id != job.id:
            return may_retry
        # An outage would otherwise use up a show's scenes, and the attempts of a prompt that serves as a probe.
        is_probe = bool(order.prompt.id) and generator.up is False
        is_spared = failure.reason.is_an_outage and (is_probe or (order.prompt.scene_id and job.state is JobState.SENT))
        order.failures += not is_spared
        order.link = None  # The frame may be the cause, and the clip that it came from will have aired by the retry.
        order.failed_on.add(generator.name)
        if not may_retry or (not is_spared and (failure.reason.permanent or order.failures > generator.spec.retries)):
            self.dropped += 1
            self.lose(order)
            return False
        order.job_id, order.not_before = None, now + min(2.0 ** (order.failures - 1), LONGEST_BACKOFF_SECONDS)
        if failure.reason is FailureReason.DEADLINE and not order.prompt.id:
            order.not_before += AFTER_A_HANG_SECONDS
        return True

    def lose(self, order: Order) -> None:
        """Its chain ends, and its scene airs without it."""
        if (plan := self._plan_of(order)) and not order.takes:
            if plan.stored:
                self.lost_clips += 1
                plan.stored = replace(plan.stored, lost=(*plan.stored.lost, order.prompt.running_order))
                self._announce()
            self._close(plan, order)

    # The review's verdict

    def passed(self, clip: Clip, now: float) -> list[str]:
        """The clip is in the buffer, and fills its place. Returns the ids of the other takes, which are surplus."""
        if not ((order := self._order_of(clip)) and (plan := self._plan_of(order))):
            return []
        if link := order.takes.pop(clip.id, None):
            plan.orders.append(Order(order.prompt, link, not_before=now))
        self._close(plan, order)
        return list(order.takes)

    def refused(self, clip: Clip) -> None:
        if (order := self._order_of(clip)) and clip.id in order.takes:
            del order.takes[clip.id]
            self.lose(order)

    def withdraw(self, scene: str) -> None:
        """Make no more of it."""
        for plan in [plan for plan in self._plans if _is_of(plan, scene)]:
            self._end(plan)
        self.bring_in()

    def bring_in(self) -> None:
        """Let the whole scenes air. A story out of order is worse than a rerun, so each waits for those before it.

        It does not wait for one that a person has yet to decide on, which may take hours.
        """
        unfinished = set[str | None]()
        for plan in [plan for plan in self._plans if plan.stored]:
            if not plan.orders and plan.show not in unfinished:
                self._end(plan)
            elif not any(self._awaits_a_person(take) for order in plan.orders for take in order.takes):
                unfinished.add(plan.show)

    def _open(self, scene: OpenScene) -> _Plan:
        self._plans.append(plan := _Plan(scene.show, [*map(Order, scene.prompts)], scene))
        self._next_in_order = max(self._next_in_order, scene.first + len(plan.orders))
        self._lengths[scene.show].append(len(plan.orders))
        self._funding.budget.allow_for_scenes(len(plan.orders))
        self._library.buffer.fresh.set_aside(scene.id)
        return plan

    def _close(self, plan: _Plan, order: Order) -> None:
        order.is_closed = True
        plan.orders.remove(order)
        if plan.stored:
            self.bring_in()
        elif not plan.orders:
            self._end(plan)

    def _end(self, plan: _Plan) -> None:
        self._plans.remove(plan)
        if plan.stored:
            self._library.buffer.fresh.bring_in(plan.stored.id)
            self._announce()

    def _announce(self) -> None:
        self._emit(OpenScenesChanged([plan.stored for plan in self._plans if plan.stored]))

    def _of(self, show: str | None) -> list[_Plan]:
        return [plan for plan in self._plans if plan.show == show]

    def _plan_of(self, order: Order) -> _Plan | None:
        return next((plan for plan in self._plans if order in plan.orders), None)

    def _order_of(self, clip: Clip) -> Order | None:
        """A take that was flagged, and is released after all, is known only by its place."""
        orders = (order for plan in self._plans for order in plan.orders)
        return next((o for o in orders if clip.id in o.takes or o.prompt.running_order == clip.running_order > 0), None)

    def _awaits_a_person(self, clip_id: str) -> bool:
        return (entry := self._library.get(clip_id)) is not None and entry.standing.hold is Hold.APPROVAL

    def _lacks_picture(self, prompt: Prompt, generator: GeneratorState) -> bool:
        """The generator needs one, the clip has none, and another generator could do without."""
        if not generator.spec.needs_picture or self._shows.has_picture(prompt):
            return False
        return any(not other.spec.needs_picture for other in self._prompted)

    def _lacks_size(self, order: Order, generator: GeneratorState) -> bool:
        """It cannot make the scene's size, and another can. Where none has a choice, each makes its own."""
        if not (size := order.scene_size) or size in generator.ladder:
            return False
        able = (g for g in self._prompted if size in g.ladder and g.usable and not g.hangs)
        return any(generator.ladder.has_choice for generator in self._prompted) and any(
            self._funding.may_start(other, other.ladder.nearest(size), requested=False, continues=True)
            for other in able
            if other.name not in order.failed_on and not self._lacks_picture(order.prompt, other)
        )


def _waiting(plans: Iterable[_Plan]) -> list[Order]:
    return [order for plan in plans for order in plan.orders if order.is_waiting]


def _is_of(plan: _Plan, scene: str) -> bool:
    """A chain has the id of its first clip, which has that of its job."""
    if plan.stored:
        return plan.stored.id == scene
    return any(scene in (order.link and order.link.scene, order.job_id, *order.takes) for order in plan.orders)


def _link_has_expired(order: Order, generator: GeneratorState, now: float) -> bool:
    """It has waited for longer than the generator needs for the job that it was busy with."""
    return now > order.not_before + OTHER_GENERATOR_SECONDS + 2 * (generator.ambient.times.job_seconds or 0)
