"""Replaces the plain hashes of addresses in formats 1 and 2 by keyed ones. A migration cannot, since it has no key."""

import json
import sqlite3
from collections.abc import Callable


def key_senders(keyed: Callable[[str], str], key_hash: str, connection: sqlite3.Connection) -> None:
    """Blocks. `keyed` leaves a keyed hash as it is."""
    prompts = connection.execute("SELECT id, sender, voters FROM prompts").fetchall()
    connection.execute("PRAGMA secure_delete = ON")
    try:
        for prompt_id, sender, voters in prompts:
            values = sender and keyed(sender), json.dumps([*map(keyed, json.loads(voters))]), prompt_id
            connection.execute("UPDATE prompts SET sender = ?, voters = ? WHERE id = ?", values)
        for clip_id, sender in connection.execute("SELECT id, sender FROM clips WHERE sender NOT NULL").fetchall():
            connection.execute("UPDATE clips SET sender = ? WHERE id = ?", [keyed(sender), clip_id])
            update = "UPDATE standing SET value = json_set(value, '$.sender', ?) WHERE key = 'clip ' || ?"
            connection.execute(update, [keyed(sender), clip_id])
        for (value,) in connection.execute("SELECT value FROM standing WHERE key = 'bans'").fetchall():
            bans = [ban | {"sender": ban["sender"] and keyed(ban["sender"])} for ban in json.loads(value)]
            connection.execute("UPDATE standing SET value = ? WHERE key = 'bans'", [json.dumps(bans)])
        connection.execute("REPLACE INTO meta VALUES ('sender_key_hash', ?)", [json.dumps(key_hash)])
    finally:
        connection.execute("PRAGMA secure_delete = FAST")
