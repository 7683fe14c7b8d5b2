"""How long a generator's clips of one size are, and how fast it makes them. Decisions and reports read these figures.

An outage is not a pace: a job that takes far longer than the others is left out. A run of jobs that are all slower, or
all faster, than those before them is a new pace, and the older ones are forgotten.
"""

import math
from collections import deque
from statistics import fmean, median_low
from typing import NamedTuple

JOBS_KEPT = 50
TIMES_KEPT = 20
OVERDUE = 2.0
"""A job is called overdue at this many times its usual length, and LATE_SECONDS past it."""
LATE_SECONDS = 3.0
OUTAGE = 3.0
"""Times the median job. The long tail of ordinary jobs is under this, and counts."""
RUN_JOBS = 5
LEAST_CHANGE = 1.15
UNKNOWN_SPREAD = 0.4
"""Until jobs have shown how much their times vary, they are taken to vary by this part."""
DOUBT = 3.0
"""Standard errors."""


class JobTime(NamedTuple):
    seconds: float
    """From its start until it left the generator."""
    charged: float
    """Its share of the generator's time, which is less if jobs overlap."""
    footage: float
    """0 if it failed."""
    hung: bool = False


class Throughput:
    """The footage that the last jobs gave, over the time that they took."""

    def __init__(self) -> None:
        self.supply: float | None = None
        self._footage: deque[float] = deque(maxlen=JOBS_KEPT)
        self._spent: deque[float] = deque(maxlen=JOBS_KEPT)

    def record(self, footage: float, spent: float) -> None:
        self._footage.append(footage)
        self._spent.append(spent)
        self.supply = sum(self._footage) / max(sum(self._spent), 0.001)


class JobTimes:
    def __init__(self, declared_clip_seconds: float, *, overlap: int = 1, regular: bool = True) -> None:
        """`overlap` jobs can share one hang. Unless it is `regular`, as a folder is not, every wait counts."""
        self.clip_seconds = declared_clip_seconds
        """As declared, until a warm job has been measured."""
        self.job_seconds: float | None = None
        """How long a job is expected to hold the generator. A cold job stands in only until there is a warm one."""
        self.charged_seconds: float | None = None
        """From one clip to the next while it is kept busy, which is less than `job_seconds` if jobs overlap."""
        self.overdue_seconds: float | None = None
        """A job that has run for longer than this is clearly overdue."""
        self.supply: float | None = None
        """Failed jobs count, but not outages."""
        self.cold_seconds: float | None = None
        self.warm_clips = 0
        self._run = RUN_JOBS + overlap - 1
        self._regular = regular
        self._times: deque[float] = deque(maxlen=TIMES_KEPT)
        self._jobs: deque[JobTime] = deque(maxlen=JOBS_KEPT)
        self._usual: list[JobTime] = []
        self._earlier_spread = UNKNOWN_SPREAD

    @property
    def likely_supply(self) -> float | None:
        """As `supply`, but from the cold job while there is no warm one."""
        if self.supply is None and self.job_seconds is not None:
            return self.clip_seconds / max(self.job_seconds, 0.001)
        return self.supply

    @property
    def highest_supply(self) -> float:
        """The most that it could make if no job failed, given that the jobs so far may have been unlucky."""
        if not (made := [job for job in self._usual if job.footage]):
            return math.inf
        supply = sum(job.footage for job in made) / max(sum(job.charged for job in made), 0.001)
        return supply * math.exp(DOUBT * self._spread([job.seconds for job in made]) / math.sqrt(len(made)))

    @property
    def slowest_seconds(self) -> float | None:
        return max(self._times, default=self.cold_seconds)

    @property
    def jobs(self) -> int:
        return len(self._jobs)

    @property
    def outages(self) -> int:
        """Among the last `jobs`."""
        return len(self._jobs) - len(self._usual)

    @property
    def failures(self) -> int:
        return sum(not job.footage for job in self._usual)

    def record_time(self, seconds: float, *, cold: bool) -> None:
        """A job has rendered. The next one's deadline cannot wait until that clip is prepared."""
        if cold:
            self.cold_seconds = seconds
        else:
            self._times.append(seconds)
        if not self.warm_clips:
            is_timed = self.overdue_seconds is not None  # Otherwise `job_seconds` is at most an estimate.
            self._expect(min(seconds, self.job_seconds or math.inf) if is_timed else seconds)

    def record(self, job: JobTime) -> bool:
        """A warm job, failed or not. Returns whether it shows a new pace."""
        self._jobs.append(job)
        self.warm_clips += job.footage > 0
        is_new_pace = bool(self._regular and job.footage) and self._look_for_a_new_pace()
        self._sum_up()
        return is_new_pace

    def estimate(self, like: "JobTimes", factor: float) -> None:
        """Until it has a warm job, its jobs take `factor` times as long as those, but no longer than its cold one."""
        theirs = max(like.job_seconds or 0, 0.001)
        factor = min(factor, (self.cold_seconds or math.inf) / theirs) or factor
        self.clip_seconds, self.job_seconds = like.clip_seconds, theirs * factor
        self.charged_seconds = like.charged_seconds and like.charged_seconds * factor
        self.supply = like.supply and like.supply / factor

    def forget(self) -> None:
        self._jobs.clear()
        self._times.clear()
        self.warm_clips, self.cold_seconds, self.overdue_seconds = 0, None, None
        self._sum_up()

    def forget_last_failures(self) -> None:
        while self._jobs and not self._jobs[-1].footage:
            self._jobs.pop()
        self._sum_up()

    def _look_for_a_new_pace(self) -> bool:
        times = [job.seconds for job in self._jobs if job.footage]
        run, earlier, usual = times[-self._run :], times[: -self._run], self.job_seconds or 0
        if not earlier or (min(run) <= usual <= max(run)):
            return False
        limit = self._outage_seconds(earlier)
        earlier = sorted(seconds for seconds in earlier if seconds <= limit) or earlier
        rare, mean = len(earlier) // 20, fmean(earlier)
        slower = min(run) > earlier[-1 - rare] and median_low(run) > LEAST_CHANGE * mean
        if not (slower or (max(run) < earlier[rare] and LEAST_CHANGE * median_low(run) < mean)):
            return False
        self._earlier_spread = self._spread(earlier)
        for _ in range(len(times) - len(run)):
            while not self._jobs.popleft().footage:
                pass
        return True

    def _sum_up(self) -> None:
        limit = self._outage_seconds([job.seconds for job in self._jobs if job.footage]) if self._regular else math.inf
        self._usual = usual = [job for job in self._jobs if job.seconds <= limit and not job.hung]
        footage = sum([job.footage for job in usual])
        self.supply = footage / max(sum([job.charged for job in usual]), 0.001) if usual else None
        if times := [job.seconds for job in usual if job.footage]:
            self.clip_seconds = footage / len(times)
            self.charged_seconds = sum([job.charged for job in usual if job.footage]) / len(times)
            self._expect(sum(times) / len(times))

    def _outage_seconds(self, times: list[float]) -> float:
        """While there are too few warm jobs to outvote a hang, the cold one has a vote."""
        if len(times) < 2 and self.cold_seconds is not None:
            times = [*times, self.cold_seconds]
        median = median_low(times) if times else math.inf
        return max(OUTAGE * median, median + LATE_SECONDS)

    def _spread(self, times: list[float]) -> float:
        """How much the times vary, as a part of their mean. A few jobs go mostly by what was known before."""
        mean, prior_jobs = max(fmean(times), 0.001), 1 if self._earlier_spread == UNKNOWN_SPREAD else RUN_JOBS
        squares = sum((seconds / mean - 1) ** 2 for seconds in times) + prior_jobs * self._earlier_spread**2
        return math.sqrt(squares / (len(times) - 1 + prior_jobs))

    def _expect(self, seconds: float) -> None:
        self.job_seconds, self.overdue_seconds = seconds, max(OVERDUE * seconds, seconds + LATE_SECONDS)
