"""The counters that must only rise."""

from streamd.store.database import Database
from streamd.store.meta import MetaStore
from streamd.store.sequences import Sequences
from streamd.system.clock import Clock


async def test_sequence_numbers_rise_though_a_full_disk_kept_them_from_being_reserved(tmp_path):
    today, a_day_later = Clock(date=lambda: 1.8e9), Clock(date=lambda: 1.8e9 + 86_400)
    database = Database(tmp_path / "streamd.db", today)
    _, first = await Sequences(MetaStore(database, today), today).begin_run()
    assert (await Sequences(MetaStore(database, a_day_later), a_day_later).begin_run())[1] > first + 86_400 / 0.5
    database.close()
