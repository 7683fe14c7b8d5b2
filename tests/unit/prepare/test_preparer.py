"""The time limit and the retries, with scripted workers on the simulated clock."""

import asyncio
import contextlib
from dataclasses import replace
from pathlib import Path

import pytest

from streamd.media.footage import Footage, MediaFile
from streamd.prepare.attempt import Priority
from streamd.prepare.errors import BadFootage, ReadFailed
from streamd.prepare.preparer import Preparer
from streamd.prepare.tasks import Prepared, Progressed, Stop, Stopped, Task, Unreadable
from streamd.prepare.time_limit import TimeLimit
from tests.support.media import RECIPE
from tests.support.virtual_time import VirtualTime

DONE = Prepared(24, 24, 1)


def gops(count, seconds_each):
    return iter([*((seconds_each, Progressed(index, count * 24, 24, None)) for index in range(count)), (0, DONE)])


class ScriptedWorker:
    """A script gives pairs of a delay and a message."""

    def __init__(self, scripts, tasks):
        self._scripts, self._tasks = scripts, tasks

    async def send(self, message):
        if isinstance(message, Task):
            self._tasks.append(message)
            self._script = self._scripts[message.destination.stem]
        elif isinstance(message, Stop):
            self._script = iter([(0, Stopped())])

    async def receive(self):
        seconds, message = next(self._script)
        await asyncio.sleep(seconds)
        return message


class Bench:
    def __init__(self, time, folder):
        self.time, self.workers_started, self._folder, self._scripts = time, 0, folder, {}
        self.tasks = []
        self.preparer = Preparer(RECIPE, 1, takes_requests=True, run_worker=self._run_worker)
        asyncio.run_coroutine_threadsafe(self.preparer.run(), time.loop)

    def prepare(self, name, script, priority=Priority.FRESH, **fields):
        self._scripts[name] = script
        footage = replace(Footage(MediaFile(Path(name)), name, f"/in/{name}"), **fields)
        work = self.preparer.prepare(footage, self._folder / f"{name}.mp4", priority, spare_seconds=lambda: 60)
        future = asyncio.run_coroutine_threadsafe(work, self.time.loop)
        self.time.advance(0)
        return future

    def result(self, future, seconds):
        self.time.advance(seconds)
        return future.result(0)

    @property
    def clips(self):
        return self.preparer.status(0)["preparing"]["clips"]

    async def _run_worker(self, name, module, serve, on_death):
        while True:
            self.workers_started += 1
            await serve(ScriptedWorker(self._scripts, self.tasks))


@pytest.fixture
def bench(tmp_path, monkeypatch):
    monkeypatch.setattr(TimeLimit, "_has_run", lambda self, pid: True)
    with contextlib.closing(VirtualTime()) as time:
        yield Bench(time, tmp_path)


def test_a_long_clip_that_keeps_moving_has_the_time_that_it_needs(bench):
    assert bench.result(bench.prepare("long", gops(300, 5)), 1501) == DONE


def test_a_clip_that_is_far_too_slow_is_named_then_refused_and_the_next_is_prepared(bench):
    slow, following = bench.prepare("slow", gops(300, 30)), bench.prepare("next", gops(2, 1))
    bench.time.advance(70)
    assert bench.clips == [
        {"clip": "slow", "title": "slow", "source": "/in/slow", "seconds": 70, "progress": 0.007, "paused": False}
    ]
    assert bench.preparer.problems() == {
        "preparing": "/in/slow has held a worker for 70 s; to give it up, remove clip slow"
    }
    assert bench.result(following, 80) == DONE
    with pytest.raises(BadFootage, match="too slow"):
        slow.result(0)
    assert (bench.clips, bench.preparer.problems()) == ([], {"preparing": None})


def test_the_time_for_which_a_worker_gives_way_does_not_count(bench):
    filler = bench.prepare("filler", gops(3, 1), Priority.FILLER)
    bench.prepare("requested", gops(200, 5), Priority.REQUESTED)
    bench.time.advance(900)
    assert {clip["clip"]: clip["paused"] for clip in bench.clips} == {"filler": True, "requested": False}
    assert bench.result(filler, 110) == DONE


@pytest.mark.parametrize(("seconds_a_gop", "replaced"), [(0.3, 0), (100, 1)])
def test_a_cancelled_clip_frees_its_worker_within_two_seconds(bench, seconds_a_gop, replaced):
    unwanted, following = bench.prepare("unwanted", gops(300, seconds_a_gop)), bench.prepare("next", gops(1, 0))
    bench.time.advance(5.5)
    before = bench.workers_started
    unwanted.cancel()
    assert (bench.result(following, 2), bench.workers_started - before) == (DONE, replaced)


def test_a_clip_that_is_cancelled_while_it_gives_way_stops_at_once(bench):
    filler = bench.prepare("filler", gops(3, 1), Priority.FILLER)
    bench.prepare("requested", gops(200, 5), Priority.REQUESTED)
    bench.time.advance(10)
    filler.cancel()
    bench.time.advance(0.1)
    assert [clip["clip"] for clip in bench.clips] == ["requested"]


def test_a_clip_that_is_cancelled_as_it_is_finished_leaves_no_file(bench, tmp_path):
    unwanted = bench.prepare("unwanted", iter([(0.5, DONE)]))
    (tmp_path / "unwanted.mp4").touch()
    unwanted.cancel()
    bench.time.advance(1)
    assert list(tmp_path.iterdir()) == []


def test_a_clip_can_be_cancelled_by_its_id(bench):
    filler = bench.prepare("filler", gops(300, 0.5), Priority.FILLER)

    async def cancel(clip_id):
        return bench.preparer.cancel(clip_id)

    assert [bench.time.run(cancel(clip_id)) for clip_id in ("other", "filler")] == [False, True]
    with pytest.raises(BadFootage, match="operator cancelled"):
        bench.result(filler, 1)


def failed_reads(count):
    return iter([*[(0, Unreadable("it cannot be read", may_pass=True))] * count, (0, DONE)])


def test_spooled_footage_outlasts_failed_reads(bench):
    assert bench.result(bench.prepare("job", failed_reads(20), spooled=(Path("job"),)), 41) == DONE


def test_a_failed_read_of_a_folders_file_goes_back_to_its_source_and_is_not_counted(bench):
    told = []
    with pytest.raises(ReadFailed) as failure:
        bench.result(bench.prepare("file", failed_reads(1), on_outcome=told.append), 1)
    assert (told, bench.preparer.status(0)["preparing"]["unreadable_clips"]) == ([failure.value], 0)


def test_a_clip_has_no_time_to_spare_while_others_wait_behind_it(bench):
    clips = [bench.prepare(name, gops(2, 1)) for name in ("first", "second", "last")]
    bench.result(clips[-1], 7)
    assert [task.spare_seconds for task in bench.tasks] == [60, 0, 60]
