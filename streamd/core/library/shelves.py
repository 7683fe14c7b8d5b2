"""The stored clips by the budget that they count toward, and which of them go when it is full.

Settings never shrink the library. Under a lower budget it keeps its present size until an operator confirms the cut.
"""

import heapq
from bisect import bisect
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from streamd.core.clips import Clip
from streamd.core.policy import CurrentPolicy
from streamd.core.values.entry import BlockReason, ClipState, DiskBudget, Entry
from streamd.core.values.shows import ShowSource
from streamd.core.values.spec import GeneratorSpec

LIKES_FOR_A_LIFETIME = (1, 5, 25)
"""At each of these, a scene is kept for another of the lifetimes that it would have had."""


class Shelf(OrderedDict[str, Entry]):
    """By id, oldest first."""

    size_bytes = 0


class Shelves:
    def __init__(
        self,
        shows: ShowSource,
        specs: Sequence[GeneratorSpec],
        policy: CurrentPolicy,
        of_scene: Callable[[str], Sequence[Entry]],
        likes: Mapping[str, int],
    ) -> None:
        self.pending, self.rejected, self.withheld, self.shelved = Shelf(), Shelf(), Shelf(), Shelf()
        self._generators = {spec.name for spec in specs if spec.takes_prompts}
        sizes = {size for spec in specs if spec.takes_prompts for size in spec.sizes}
        has_choice = any(len(spec.sizes) > 1 for spec in specs)
        self._weights = {size: size.area / max(each.area for each in sizes) for size in sizes if has_choice}
        """Each size's area, as a part of the largest."""
        self._aired: dict[tuple[bool, str | None], dict[float, Shelf]] = {
            (rehearsal, show): {} for rehearsal in (True, False) for show in (None, *shows.names)
        }
        """Each has a shelf for every lifetime that has been needed."""
        self._of_budget = {
            DiskBudget.RERUNS: [self.shelved],
            DiskBudget.WITHHELD: [self.withheld],
            DiskBudget.REJECTED: [self.rejected],
        }
        self._shows = shows
        self._policy = policy
        self._of_scene = of_scene
        self._likes = likes
        self._settings = {budget: self.setting(budget) for budget in DiskBudget}
        self._kept: dict[DiskBudget, int] = {}
        """The size that is kept in place of a lower setting."""

    def add_show(self, show: str) -> None:
        self._aired |= {(rehearsal, show): {} for rehearsal in (True, False)}

    def shelf_of(self, entry: Entry) -> Shelf | None:
        standing, clip = entry.standing, entry.clip
        if standing.state in (ClipState.MAKING, ClipState.GONE):
            return None
        if standing.hold:
            return self.pending if standing.state is ClipState.PENDING else self.rejected
        if standing.takedown:
            return self.withheld
        if BlockReason.SHELVED in standing.blocks:
            return self.shelved
        if standing.state is ClipState.FRESH or clip.filler:
            return None
        shelves = self._aired[clip.rehearsal, clip.show if (False, clip.show) in self._aired else None]
        if (lifetime := self._lifetime(clip)) not in shelves:
            self._of_budget[DiskBudget.RERUNS].append(shelves.setdefault(lifetime, Shelf()))
        return shelves[lifetime]

    def size(self, budget: DiskBudget) -> int:
        return sum(shelf.size_bytes for shelf in self._of_budget[budget])

    def setting(self, budget: DiskBudget) -> int:
        """A mistaken ban can withhold the whole library, so there is as much room for that."""
        reruns, rejected = self._policy().rerun_bytes, self._policy().flagged_bytes
        return (
            reruns
            if budget is DiskBudget.RERUNS
            else rejected
            if budget is DiskBudget.REJECTED
            else max(reruns, rejected)
        )

    def make_room(self, added_bytes: int) -> None:
        """For copies, and for the clips that a start finds or a fault brings back. They must push no master out."""
        for budget in DiskBudget:
            if (size := self.size(budget)) > (limit := self._limit(budget)):
                self._kept[budget] = min(size, limit + added_bytes)

    def confirm_cut(self) -> None:
        self._settings, self._kept = {budget: self.setting(budget) for budget in DiskBudget}, {}

    def waiting_cut(self) -> tuple[int, int]:
        """The bytes that a confirmed cut would delete, and about how many clips that is."""
        size_bytes = clips = 0
        for budget, shelves in self._of_budget.items():
            if self._limit(budget) > (setting := self.setting(budget)):
                size_bytes += (size := self.size(budget)) - setting
                clips -= sum(map(len, shelves)) * (setting - size) // size
        return size_bytes, clips

    def overflow(self, budget: DiskBudget, *, preview: bool = False) -> Iterator[list[Entry]]:
        """The scenes that do not fit. A `preview` is of a confirmed cut, and may be read while the library changes."""
        limit = self.setting(budget) if preview else self._limit(budget)
        excess, is_kept = self.size(budget) - limit, limit > self.setting(budget)
        for scene in self._eviction_order(budget, list if preview else iter) if excess > 0 else ():
            size = sum(entry.budgeted_bytes for entry in scene)
            # A kept size is measured anew at each start, so it is held to the nearest scene, or restarts would wear it.
            if excess <= (size / 2 if is_kept else 0):
                return
            excess -= size
            yield scene

    def _limit(self, budget: DiskBudget) -> int:
        setting, size = self.setting(budget), self.size(budget)
        if size <= setting:
            self._kept.pop(budget, None)
        elif setting < self._settings[budget]:
            self._kept[budget] = size
        self._settings[budget] = setting
        return max(setting, self._kept.get(budget, 0))

    def _eviction_order(
        self, budget: DiskBudget, read: Callable[[Iterable[Entry]], Iterable[Entry]]
    ) -> Iterator[list[Entry]]:
        """Among the reruns: those that are shelved, rehearsals, and then the oldest of whichever show has most."""
        first = self._of_budget[budget][0]
        yield from self._evictable([first], read(first.values()))
        for rehearsal in (True, False) if budget is DiskBudget.RERUNS else ():
            shelves = {show: shelf for (kind, show), shelf in self._aired.items() if kind is rehearsal}
            sizes = {show: float(sum(shelf.size_bytes for shelf in each.values())) for show, each in shelves.items()}
            if self._shows.fills_the_week:
                sizes[None] = float("inf")
            scenes = {show: self._oldest_first(each, read) for show, each in shelves.items()}
            while scenes:
                largest = max(scenes, key=sizes.__getitem__)
                if scene := next(scenes[largest], None):
                    sizes[largest] -= sum(entry.budgeted_bytes for entry in scene)
                    yield scene
                else:
                    del scenes[largest]

    def _oldest_first(
        self, shelves: dict[float, Shelf], read: Callable[[Iterable[Entry]], Iterable[Entry]]
    ) -> Iterator[list[Entry]]:
        """By age, against each clip's lifetime."""
        in_order = [shelves[lifetime] for lifetime in sorted(shelves)]
        newest = max((shelf[next(reversed(shelf))].clip.date or 0 for shelf in shelves.values() if shelf), default=0)
        return iter(
            heapq.merge(
                *(self._evictable(in_order, read(shelf.values())) for shelf in in_order if shelf),
                key=lambda scene: ((scene[0].clip.date or 0) - newest) / self._lifetime(scene[0].clip),
            )
        )

    def _lifetime(self, clip: Clip) -> float:
        """Against that of a full-size clip which nobody has liked. One of half the area ages twice as fast."""
        weights, size = self._weights, clip.generated_size
        area = weights[size.nearest(weights)] if weights and size and clip.generator in self._generators else 1
        return area * (1 + bisect(LIKES_FOR_A_LIFETIME, self._likes.get(clip.scene, 0)))

    def _evictable(self, shelves: Sequence[Shelf], entries: Iterable[Entry]) -> Iterator[list[Entry]]:
        """Not pinned scenes, filler that is in use, or a scene that has yet to air to its end."""
        for entry in (entry for entry in entries if entry.budgeted_bytes and not entry.standing.pinned):
            whole = self._of_scene(entry.clip.scene)
            scene = [each for each in whole if any(each.clip.id in shelf for shelf in shelves)]
            goes_on = any(each.state is ClipState.FRESH and each not in scene for each in whole)
            if scene[:1] == [entry] and (shelves[0] is self.rejected or not goes_on):
                yield scene

    def preview_cut(self) -> Iterator[tuple[DiskBudget, list[Entry]]]:
        """The scenes that `confirm_cut` would have deleted. The library may change while this is read."""
        return ((budget, scene) for budget in DiskBudget for scene in self.overflow(budget, preview=True))
