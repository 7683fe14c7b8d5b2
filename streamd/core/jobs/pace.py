"""How long a generator's clips are, and how fast it makes them. Every decision and report reads these figures."""

from collections import deque

JOBS_KEPT = 50
TIMES_KEPT = 20
OVERDUE = 2.0
"""A job is called overdue at this many times its usual length, and LATE_SECONDS past it."""
LATE_SECONDS = 3.0


class Throughput:
    """The footage that the last jobs gave, and the time that they took. A failed job takes time and gives none."""

    def __init__(self) -> None:
        self.supply: float | None = None
        self.clip_seconds: float | None = None
        self._jobs: deque[tuple[float, float]] = deque(maxlen=JOBS_KEPT)

    def record(self, footage: float, spent: float) -> None:
        self._jobs.append((footage, spent))
        self._sum_up()

    def forget_last_failures(self) -> None:
        while self._jobs and not self._jobs[-1][0]:
            self._jobs.pop()
        self._sum_up()

    def _sum_up(self) -> None:
        made, took = map(sum, zip((0, 0), *self._jobs, strict=True))
        self.supply = made / max(took, 0.001) if self._jobs else None
        if made:
            self.clip_seconds = made / sum(footage > 0 for footage, _ in self._jobs)


class Pace:
    def __init__(self, declared_clip_seconds: float) -> None:
        self.clip_seconds = declared_clip_seconds
        """As declared, until a warm job has been measured."""
        self.job_seconds: float | None = None
        """How long a job is expected to hold the generator. A cold job stands in only until there is a warm one."""
        self.cold_seconds: float | None = None
        self.warm_clips = 0
        self._warm_times: deque[float] = deque(maxlen=TIMES_KEPT)
        self._throughput = Throughput()

    @property
    def supply(self) -> float | None:
        return self._throughput.supply

    @property
    def likely_supply(self) -> float | None:
        """As `supply`, but from the cold job while there is no warm one."""
        if self.supply is None and self.job_seconds is not None:
            return self.clip_seconds / max(self.job_seconds, 0.001)
        return self.supply

    @property
    def overdue_seconds(self) -> float | None:
        """A job that has run for longer than this is clearly overdue."""
        return None if self.job_seconds is None else max(OVERDUE * self.job_seconds, self.job_seconds + LATE_SECONDS)

    @property
    def slowest_seconds(self) -> float | None:
        return max(self._warm_times, default=self.cold_seconds)

    def record_time(self, seconds: float, *, cold: bool) -> None:
        """A job that succeeded, from its start to the end of rendering."""
        if cold:
            self.cold_seconds = seconds
        else:
            self._warm_times.append(seconds)
        self.job_seconds = sum(self._warm_times) / len(self._warm_times) if self._warm_times else self.cold_seconds

    def record_footage(self, footage: float, spent: float) -> None:
        """A warm job, failed or not, with its share of the generator's time."""
        self._throughput.record(footage, spent)
        self.warm_clips += footage > 0
        self.clip_seconds = self._throughput.clip_seconds or self.clip_seconds

    def forget_last_failures(self) -> None:
        self._throughput.forget_last_failures()
