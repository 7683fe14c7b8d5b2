"""Makes a small stored library a large one."""

import contextlib
import os
import shutil
import sqlite3

LINKS_TO_A_FILE = 20_000
"""File systems limit them."""


def multiply_clips(state_dir, *, reruns, fresh):
    """Adds that many clips to a stopped channel, as hard links to its first one. Returns the size of each."""
    with contextlib.closing(sqlite3.connect(state_dir / "streamd.db")) as database, database:
        first, size = database.execute("SELECT id, size_bytes FROM clips ORDER BY position").fetchone()
        same = "title, frames, fps, size_bytes, generator, filler, rehearsal, encoding"
        insert = f"INSERT INTO clips (id, next_gop, aired_order, {same}) SELECT ?, ?, ?, {same} FROM clips WHERE id = ?"
        source = state_dir / "clips" / f"{first}.mp4"
        for number in range(reruns + fresh):
            path, aired = source.with_stem(f"{number:016x}"), number < reruns
            if number % LINKS_TO_A_FILE:
                os.link(source, path)
            else:
                source = shutil.copy(source, path)
            database.execute(insert, [path.stem, 10_000 * aired, (number + 1) * aired, first])
    return size
