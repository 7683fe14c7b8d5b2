"""The bounds of the history's tables."""

from streamd.core.clips import AirKind
from streamd.core.events import GopCommitted, JobMeasured, LeadSampled, OperatorActed
from streamd.core.values.slot import Slot
from streamd.store import history
from streamd.store.database import Database
from streamd.store.history import History
from streamd.system.clock import Clock


async def test_each_table_of_the_history_keeps_only_its_newest_rows(tmp_path, monkeypatch):
    monkeypatch.setattr(history, "ROWS_KEPT", dict.fromkeys(history.ROWS_KEPT, 5))
    database = Database(tmp_path / "streamd.db", Clock())
    kept = History(database, Clock())
    for number in range(20):
        kept.on_event(GopCommitted(Slot(AirKind.SLATE, None, 0, 24, continues=False), 1, number))
        kept.on_event(JobMeasured("gpu", 1))
        kept.on_event(OperatorActed("API", "skip", ""))
        kept.on_event(LeadSampled(1, 2, 0))
    for table in history.ROWS_KEPT:
        assert [row["id"] for row in await database.query(f"SELECT id FROM {table}")] == [16, 17, 18, 19, 20]
    database.close()
