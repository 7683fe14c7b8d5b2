"""A stored library from outside: its masters, making it large, and losing its database."""

import contextlib
import hashlib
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


def masters(channel):
    """A hash of each, by id, oldest first."""
    paths = sorted((channel.state_dir / "clips").glob("*.mp4"), key=lambda path: path.stat().st_mtime_ns)
    return {path.stem: hashlib.sha256(path.read_bytes()).hexdigest() for path in paths}


def lose_the_database(channel, how, backup=None):
    """Of a stopped channel, which can start again afterwards."""
    for path in channel.state_dir.glob("streamd.db*"):
        path.unlink()
    match how:
        case "repaired":
            channel.command("state", "repair")
        case "emptied":
            (channel.state_dir / "streamd.db").touch()
        case "older":
            shutil.copy(backup / "streamd.db", channel.state_dir)
        case "restored":
            channel.command("state", "restore", backup)
