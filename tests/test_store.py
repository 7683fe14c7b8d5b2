"""The bounds of the tables, and the counters that must only rise."""

import time

from streamd.core.clips import AirKind
from streamd.core.events import GopCommitted, JobMeasured
from streamd.store import history
from streamd.store.directory import StateDirectory
from streamd.store.history import History


async def test_each_table_of_the_history_keeps_only_its_newest_rows(tmp_path, monkeypatch):
    monkeypatch.setattr(history, "ROWS_KEPT", dict.fromkeys(history.ROWS_KEPT, 5))
    state = StateDirectory(tmp_path)
    kept = History(state.database)
    for number in range(20):
        kept.on_event(GopCommitted(AirKind.SLATE, None, 0, False, False, 1, number))
        kept.on_event(JobMeasured("gpu", 1))
        kept.add_action("API", "skip", "")
        kept.add_sample(1, 2, 0)
    for table in history.ROWS_KEPT:
        assert [row["id"] for row in await state.database.query(f"SELECT id FROM {table}")] == [16, 17, 18, 19, 20]
    state.close()


async def test_sequence_numbers_rise_though_a_full_disk_kept_them_from_being_reserved(tmp_path, monkeypatch):
    state, a_day_later = StateDirectory(tmp_path), time.time() + 86_400
    _, first = await state.begin_run()
    monkeypatch.setattr(time, "time", lambda: a_day_later)
    assert (await state.begin_run())[1] > first + 86_400 / 0.5
    state.close()
