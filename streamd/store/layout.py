"""The names in a state directory."""

import re

DATABASE_FILE = "streamd.db"
STANDING_FILE = "standing.jsonl"
NAME_FILE = "channel-name"
TOKEN_FILE = "admin-token"
SENDER_KEY_FILE = "sender-key"
CONTACT_FILE = "contact.json"
RESERVE_FILE = "reserve"
LOCK_FILE = "lock"
CLIPS_FOLDER = "clips"
COPIES_FOLDER = "copies"
THUMBNAILS_FOLDER = "thumbnails"
SHARED_FOLDER = "shared"
SPOOL_FOLDER = "spool"
DAMAGED_FOLDER = "damaged"
MEDIA_FOLDERS = (CLIPS_FOLDER, COPIES_FOLDER, SPOOL_FOLDER, DAMAGED_FOLDER)
RESCUE_FILE = "rescued.db"
"""In the damaged folder: what a daemon still held of a database that was deleted under it."""
OWN_NAME = re.compile(r"([0-9a-f]{16})\.(.+)")
"""A file of one job or clip. streamd touches no other file in its folders."""
