"""Gives out thumbnails. One that preparing did not leave is made once, by a process that ends when it is idle."""

import asyncio
import contextlib
from pathlib import Path

from streamd.store.clips import ClipStore
from streamd.system.children import spawn
from streamd.system.connection import ChildDied, Connection

MOST_WAITING = 200
IDLE_SECONDS = 10
TIMEOUT_SECONDS = 20

_Wish = tuple[Path, Path, asyncio.Future[bytes | None]]


class Thumbnails:
    def __init__(self, clip_store: ClipStore) -> None:
        self._clip_store = clip_store
        self._waiting = asyncio.Queue[_Wish](MOST_WAITING)

    async def of(self, clip_id: str) -> bytes | None:
        """A JPEG, or None if there is none for now."""
        path = self._clip_store.thumbnail_of(clip_id)
        with contextlib.suppress(OSError):
            return await asyncio.to_thread(path.read_bytes)
        if self._waiting.full():
            return None
        made: asyncio.Future[bytes | None] = asyncio.get_running_loop().create_future()
        self._waiting.put_nowait((self._clip_store.path_of(clip_id), path, made))
        return await made

    async def run(self) -> None:
        while True:
            wish = await self._waiting.get()
            try:
                async with spawn("streamd.prepare.thumbnail") as connection:
                    while True:
                        await _make(wish, connection)
                        async with asyncio.timeout(IDLE_SECONDS):
                            wish = await self._waiting.get()
            except (ChildDied, OSError):  # A timeout is an OSError too.
                _answer(wish, None)


async def _make(wish: _Wish, connection: Connection) -> None:
    clip_file, destination, made = wish
    if not made.done():
        async with asyncio.timeout(TIMEOUT_SECONDS):
            await connection.send((clip_file, destination))
            _answer(wish, await connection.receive())


def _answer(wish: _Wish, picture: bytes | None) -> None:
    if not (made := wish[2]).done():
        made.set_result(picture)
