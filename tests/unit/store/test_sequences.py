"""The counters that must only rise."""

import contextlib
import sqlite3
from random import Random

import pytest

from streamd.store.database import Database
from streamd.store.meta import MetaStore
from streamd.store.sequences import PLAYERS_WAIT_SECONDS, Sequences, Start
from streamd.system.clock import Clock


class Runs:
    """Starts one run after another on one database, at a date that the test moves."""

    def __init__(self, path):
        self.path, self.date = path, 1.8e9
        self.clock = Clock(date=lambda: self.date)
        self.database = Database(path, self.clock)

    async def run(self, gops, *, stored=True):
        """Airs the shortest GOPs after the longest back-dated slate. Returns its start, and where it got to."""
        sequences = Sequences(MetaStore(self.database, self.clock), self.clock)
        start = await sequences.begin_run()
        self.date += gops / 2
        sequence, seconds = start.sequence + 8 + gops, start.seconds + gops / 2
        if stored:
            sequences.used(sequence, seconds)
        return start, Start(start.discontinuity, sequence, seconds)


@pytest.fixture
def runs(tmp_path):
    runs = Runs(tmp_path / "streamd.db")
    yield runs
    runs.database.close()


@pytest.mark.parametrize("seed", range(5))
async def test_the_numbers_rise_whichever_runs_could_not_write(runs, seed):
    random, (_, last) = Random(seed), await runs.run(10)
    for _ in range(100):
        runs.date += random.choice([1, 3, 40, 86_400])
        start, end = await runs.run(random.choice([0, 5, 100, 200_000]), stored=random.random() < 0.5)
        assert start.sequence > last.sequence
        assert start.discontinuity > last.discontinuity
        assert start.seconds > last.seconds - PLAYERS_WAIT_SECONDS
        last = end


@pytest.mark.parametrize("pause", [0, 5, -3600])
async def test_timestamps_go_on_with_no_gap_after_a_short_pause_or_a_clock_set_back(runs, pause):
    _, last = await runs.run(100)
    runs.date += pause
    start, _ = await runs.run(0)
    assert (start.seconds, start.players_waiting) == (last.seconds, True)
    assert (start.sequence > last.sequence, start.discontinuity > last.discontinuity) == (True, True)


async def test_a_run_starts_while_another_process_holds_the_write_lock(runs):
    _, last = await runs.run(100)
    await MetaStore(runs.database, runs.clock).load()
    with contextlib.closing(sqlite3.connect(runs.path)) as other:
        other.execute("BEGIN IMMEDIATE")
        start, _ = await runs.run(0, stored=False)
    assert start.sequence > last.sequence
