"""The files that folder generators have taken. `ClipStore.add` records one together with its clip."""

import json
from collections.abc import Iterable

from streamd.store.database import Database


class SeenFiles:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def load(self) -> set[str]:
        return {key for (key,) in await self._database.query("SELECT key FROM seen_files")}

    def forget(self, keys: Iterable[str]) -> None:
        self._database.write(
            "DELETE FROM seen_files WHERE key IN (SELECT value FROM json_each(?))", json.dumps([*keys])
        )
