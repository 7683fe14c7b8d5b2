"""Stores each change of standing, in the database and in the standing file."""

import asyncio
import contextlib
import json
import logging
from collections import defaultdict
from collections.abc import Container

from streamd.core.events import (
    BansChanged,
    BlockListApplied,
    ClipChanged,
    ClipDropped,
    ContentBarred,
    Event,
    PromptChanged,
)
from streamd.core.values.ban import Ban
from streamd.core.values.entry import BlockReason, ClipState, Standing
from streamd.core.values.requested import STOPPED
from streamd.store.database import RETRY_SECONDS, WRITE_TIMEOUT_SECONDS
from streamd.store.directory import StateDirectory
from streamd.store.layout import STANDING_FILE
from streamd.store.standing_records import (
    BANS,
    Record,
    append_to_file,
    key_of,
    merged,
    read_file,
    read_table,
    replace_file,
    standing_as_json,
)
from streamd.system.reports import Reporter

log = logging.getLogger(__name__)

MOST_REMEMBERED = 10_000
"""Of each kind of record that outlasts its subject: clips that have gone, stopped prompts, and contents."""
LINES_BETWEEN_REWRITES = 5000
_REPLACE = "REPLACE INTO standing VALUES (?, ?, ?)"


class Standings(Reporter):
    def __init__(self, state: StateDirectory) -> None:
        self.at_start: dict[str, Record] = {}
        self._database = state.database
        self._path = state.directory / STANDING_FILE
        self._revision = self._lines = 0
        self._unwritten: dict[str, Record] = {}
        self._remembered: defaultdict[str, dict[str, None]] = defaultdict(dict)
        self._problem: str | None = None
        self._is_due, self._writing = asyncio.Event(), asyncio.Lock()

    async def load(self, stored_ids: Container[str]) -> None:
        """Brings each of the two up to the other. Raises DatabaseFailed."""
        self.at_start = in_table = await self._database.transact(read_table)
        try:
            self.at_start = merged(in_table, await asyncio.to_thread(read_file, self._path))
            await asyncio.to_thread(replace_file, self._path, self.at_start)
        except OSError as error:
            log.error("cannot use %s: %s; going by the database", self._path, error.strerror)
            self._unwritten = dict(self.at_start)
        if later := [
            (_REPLACE, [key, *record]) for key, record in self.at_start.items() if in_table.get(key) != record
        ]:
            self._database.write_all(later)
        for key, record in sorted(self.at_start.items(), key=lambda item: item[1].revision):
            self._revision = max(self._revision, record.revision)
            if (subject := key.partition(" ")[2]) and subject not in stored_ids:
                self._remember(key)

    def bans(self) -> tuple[Ban, ...]:
        return BANS.validate_json(self.at_start.get("bans", Record(0, None)).value or "[]")

    def applied_block_list(self) -> str | None:
        return str(record.value).strip('"') if (record := self.at_start.get("words")) else None

    def marked(self, kind: str) -> list[str]:
        """The contents that were barred at the start, or the prompts that had been stopped."""
        keys = (key for key in self._remembered[kind] if key in self.at_start and self.at_start[key].value == "true")
        return [key.partition(" ")[2] for key in keys]

    def on_event(self, event: Event) -> None:
        match event:
            case ClipChanged(entry, before, after) if after.state is not ClipState.MAKING:
                value = standing_as_json(entry.clip, after)
                if not before or before.state is ClipState.MAKING or value != standing_as_json(entry.clip, before):
                    self._put(key := key_of(entry.clip.id), value)
                    self._remembered["clip"].pop(key, None)
            case ClipDropped(clip, True):  # A backup may bring its file back.
                self._put(key_of(clip.id), standing_as_json(clip, Standing(blocks=frozenset([BlockReason.OPERATOR]))))
                self._remember(key_of(clip.id))
            case ClipDropped(clip):
                self._put(key_of(clip.id), None)
            case ContentBarred(content, barred):
                self._put(f"content {content}", json.dumps(barred))
                self._remember(f"content {content}")
            case PromptChanged(prompt, state) if state in STOPPED:
                self._put(f"prompt {prompt.id}", "true")
                self._remember(f"prompt {prompt.id}")
            case BlockListApplied(digest):
                self._put("words", json.dumps(digest))
            case BansChanged(bans):
                self._put("bans", BANS.dump_json(bans).decode())

    async def saved(self) -> bool:
        """Whether every change so far is in both places."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(WRITE_TIMEOUT_SECONDS):
                await asyncio.shield(self._write())
        return await self._database.saved() and not self._unwritten

    async def run(self) -> None:
        while True:
            await self._write()
            await (asyncio.sleep(RETRY_SECONDS) if self._problem else self._is_due.wait())

    def problems(self) -> dict[str, str | None]:
        return {"standing file": self._problem}

    def _put(self, key: str, value: str | None) -> None:
        self._revision += 1
        self._unwritten[key] = record = Record(self._revision, value)
        if value is None:
            self._database.write("DELETE FROM standing WHERE key = ?", key, key=key)
            if self._problem:
                del self._unwritten[key]  # So that the clips that come and go during a fault do not pile up.
        else:
            self._database.write(_REPLACE, key, *record, key=key)
        self._is_due.set()

    def _remember(self, key: str) -> None:
        (keys := self._remembered[key.partition(" ")[0]])[key] = None
        if len(keys) > MOST_REMEMBERED:
            del keys[oldest := next(iter(keys))]
            self._put(oldest, None)

    async def _write(self) -> None:
        async with self._writing:
            self._is_due.clear()
            try:
                if records := dict(self._unwritten):
                    await asyncio.to_thread(append_to_file, self._path, records)
                self._unwritten = {key: each for key, each in self._unwritten.items() if records.get(key) != each}
                self._lines, self._problem = self._lines + len(records), None
                if self._lines > LINES_BETWEEN_REWRITES:
                    await asyncio.to_thread(lambda: replace_file(self._path, read_file(self._path)))
                    self._lines = 0
            except OSError as error:
                self._problem = f"cannot write {self._path}: {error.strerror}; check it, and its disk"
