"""Small named values that must survive a restart, such as the operator's changes. They are JSON in the `meta` table."""

import json
import logging
import sqlite3
from typing import Any, Self

from streamd.store.database import Database

log = logging.getLogger(__name__)


class MetaStore:
    def __init__(self, database: Database, stored: dict[str, Any]) -> None:
        self._database = database
        self._stored = stored

    @classmethod
    async def load(cls, database: Database) -> Self:
        return cls(database, {key: json.loads(value) for key, value in await database.query("SELECT * FROM meta")})

    def get(self, key: str, default: Any) -> Any:
        return self._stored.get(key, default)

    async def save(self, key: str, value: Any) -> bool:
        """False if the disk refused it."""
        self._stored[key] = value
        try:
            await self._database.query("REPLACE INTO meta VALUES (?, ?)", key, json.dumps(value))
        except sqlite3.Error as error:
            log.error("cannot store %s: %s; a restart would forget the change", key, error)
            return False
        return True

    def save_soon(self, key: str, value: Any) -> None:
        """In the background, and only if it has changed."""
        if self._stored.get(key) != value:
            self._stored[key] = value
            self._database.write("REPLACE INTO meta VALUES (?, ?)", key, json.dumps(value))
