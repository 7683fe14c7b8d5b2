"""The database's schema, as the steps that lead to it."""

import sqlite3

MIGRATIONS = (
    """
    CREATE TABLE meta (key TEXT PRIMARY KEY, value TEXT NOT NULL);
    CREATE TABLE clips (
        position INTEGER PRIMARY KEY AUTOINCREMENT,
        id TEXT NOT NULL UNIQUE,
        title TEXT NOT NULL,
        frames INTEGER NOT NULL,
        fps INTEGER NOT NULL,
        size_bytes INTEGER NOT NULL,
        generator TEXT NOT NULL,
        filler INTEGER NOT NULL,
        rehearsal INTEGER NOT NULL,
        follows TEXT,
        prompt_id TEXT,
        encoding TEXT NOT NULL,
        source_key TEXT,
        next_gop INTEGER NOT NULL DEFAULT 0,
        aired_order INTEGER NOT NULL DEFAULT 0
    );
    CREATE TABLE seen_files (key TEXT PRIMARY KEY);
    CREATE TABLE prompts (
        id TEXT PRIMARY KEY,
        text TEXT NOT NULL,
        author TEXT,
        received REAL NOT NULL,
        operator INTEGER NOT NULL,
        voters TEXT NOT NULL,
        state TEXT NOT NULL,
        reason TEXT,
        cleared INTEGER NOT NULL DEFAULT 0,
        description TEXT,
        ended REAL
    );
    CREATE INDEX prompts_by_end ON prompts (ended);
    """,
    """
    ALTER TABLE prompts ADD COLUMN sender TEXT;
    CREATE TABLE open_jobs (
        id TEXT PRIMARY KEY,
        time REAL NOT NULL,
        generator TEXT NOT NULL,
        seed INTEGER NOT NULL,
        text TEXT NOT NULL,
        prompt TEXT,
        description TEXT,
        chain TEXT,
        first_frame BLOB,
        ticket TEXT
    );
    CREATE TABLE as_run (
        id INTEGER PRIMARY KEY,
        time REAL NOT NULL,
        seconds REAL NOT NULL,
        kind TEXT NOT NULL,
        clip TEXT,
        from_seconds REAL,
        title TEXT,
        generator TEXT,
        prompt TEXT,
        rehearsal INTEGER
    );
    CREATE TABLE actions (
        id INTEGER PRIMARY KEY, time REAL NOT NULL, via TEXT NOT NULL, action TEXT NOT NULL, detail TEXT NOT NULL
    );
    CREATE TABLE samples (
        id INTEGER PRIMARY KEY, time REAL NOT NULL, lead REAL NOT NULL, target REAL NOT NULL, underruns INTEGER NOT NULL
    );
    CREATE INDEX samples_by_time ON samples (time);
    CREATE TABLE job_times (
        id INTEGER PRIMARY KEY,
        time REAL NOT NULL,
        generator TEXT NOT NULL,
        generating_seconds REAL NOT NULL,
        preparing_seconds REAL NOT NULL,
        clip_seconds REAL NOT NULL,
        failure TEXT
    );
    """,
    """
    ALTER TABLE clips ADD COLUMN scene_id TEXT;
    ALTER TABLE clips ADD COLUMN stretch REAL NOT NULL DEFAULT 1;
    ALTER TABLE clips ADD COLUMN votes INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE clips ADD COLUMN pinned INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE clips ADD COLUMN withheld INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE clips ADD COLUMN from_viewer INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE clips ADD COLUMN sender TEXT;
    ALTER TABLE clips ADD COLUMN author TEXT;
    ALTER TABLE clips ADD COLUMN date REAL;
    ALTER TABLE clips ADD COLUMN show TEXT;
    ALTER TABLE clips ADD COLUMN running_order INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE clips ADD COLUMN subtitles TEXT;
    ALTER TABLE clips ADD COLUMN hold TEXT;
    ALTER TABLE clips ADD COLUMN flags TEXT;
    ALTER TABLE clips ADD COLUMN complaints TEXT;
    ALTER TABLE prompts ADD COLUMN origin TEXT;
    ALTER TABLE prompts ADD COLUMN plan TEXT;
    ALTER TABLE prompts ADD COLUMN plan_show TEXT;
    ALTER TABLE open_jobs ADD COLUMN show TEXT;
    ALTER TABLE open_jobs ADD COLUMN plan TEXT;
    ALTER TABLE open_jobs ADD COLUMN scene_id TEXT;
    ALTER TABLE open_jobs ADD COLUMN running_order INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE as_run ADD COLUMN stretch REAL;
    ALTER TABLE job_times ADD COLUMN elapsed_seconds REAL;
    CREATE TABLE charges (
        job TEXT PRIMARY KEY,
        generator TEXT NOT NULL,
        amount REAL NOT NULL,
        footage_seconds REAL NOT NULL,
        until REAL NOT NULL,
        changed REAL NOT NULL,
        debt REAL NOT NULL
    );
    CREATE INDEX charges_by_end ON charges (until);
    CREATE TEMP TABLE scenes (id TEXT PRIMARY KEY, first TEXT);
    INSERT INTO scenes
        WITH RECURSIVE ancestors (id, first, depth) AS (
            SELECT id, follows, 1 FROM clips WHERE follows NOT NULL
            UNION ALL
            SELECT ancestors.id, clips.follows, depth + 1 FROM ancestors JOIN clips ON clips.id = first
            WHERE clips.follows NOT NULL AND depth < 100
        )
        SELECT id, first FROM (SELECT id, first, max(depth) FROM ancestors GROUP BY id);
    UPDATE clips SET scene_id = (SELECT first FROM scenes WHERE scenes.id = clips.id);
    DROP TABLE scenes;
    UPDATE clips SET votes = coalesce((SELECT json_array_length(voters) FROM prompts WHERE id = prompt_id), 0);
    UPDATE clips SET (sender, author) = (SELECT sender, author FROM prompts WHERE id = prompt_id);
    UPDATE clips SET from_viewer = NOT coalesce((SELECT operator FROM prompts WHERE id = prompt_id), 0)
        WHERE prompt_id NOT NULL;
    INSERT INTO meta SELECT 'opened', 'true' WHERE EXISTS (SELECT 1 FROM clips WHERE next_gop > 0);
    """,
    """
    CREATE TABLE standing (key TEXT PRIMARY KEY, revision INTEGER NOT NULL, value TEXT NOT NULL);
    INSERT INTO standing SELECT 'bans', 0, value FROM meta WHERE key = 'bans';
    DELETE FROM meta WHERE key = 'bans';
    UPDATE clips SET flags = NULL WHERE NOT json_valid(flags);
    UPDATE clips SET complaints = NULL WHERE NOT json_valid(complaints);
    INSERT INTO standing SELECT 'clip ' || id, 0, json_object(
        'blocks', json('[' || trim(iif(withheld, '"operator"', '')
            || iif(json_extract(complaints, '$.withhold'), ',"reports"', ''), ',') || ']'),
        'hold', hold, 'flags', json(coalesce(flags, '[]')), 'pinned', json(iif(pinned, 'true', 'false')),
        'reports', json(coalesce(json_extract(complaints, '$.open'), '[]')), 'sender', sender, 'author', author
    ) FROM clips;
    ALTER TABLE clips RENAME TO old_clips;
    CREATE TABLE clips (
        position INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL UNIQUE, title TEXT NOT NULL,
        frames INTEGER NOT NULL, fps INTEGER NOT NULL, size_bytes INTEGER NOT NULL, generator TEXT NOT NULL,
        filler INTEGER NOT NULL, rehearsal INTEGER NOT NULL, follows TEXT, prompt_id TEXT, scene_id TEXT,
        stretch REAL NOT NULL DEFAULT 1, votes INTEGER NOT NULL DEFAULT 0, from_viewer INTEGER NOT NULL DEFAULT 0,
        sender TEXT, author TEXT, date REAL, show TEXT, running_order INTEGER NOT NULL DEFAULT 0, subtitles TEXT,
        encoding TEXT NOT NULL, source_key TEXT, next_gop INTEGER NOT NULL DEFAULT 0,
        aired_order INTEGER NOT NULL DEFAULT 0, plays INTEGER NOT NULL DEFAULT 0,
        content TEXT, marked INTEGER, copy TEXT, generated_size TEXT, likers BLOB
    );
    INSERT INTO clips SELECT
        position, id, title, frames, fps, size_bytes, generator, filler, rehearsal, follows, prompt_id, scene_id,
        stretch, votes, from_viewer, sender, author, date, show, running_order, subtitles, encoding, source_key,
        next_gop, aired_order, max(aired_order > 0, coalesce(plays, 0)),
        rtrim(rtrim(source_key, '0123456789'), '|'), NULL, NULL, NULL, NULL
    FROM old_clips
    LEFT JOIN (SELECT clip, count(*) AS plays FROM as_run WHERE from_seconds = 0 GROUP BY clip) ON clip = id;
    -- A source's key is its path, its size and its date. The size stands for its content.
    UPDATE clips SET content = substr(content, length(rtrim(content, '0123456789')) + 1);
    DROP TABLE old_clips;
    ALTER TABLE as_run ADD COLUMN generated_size TEXT;
    ALTER TABLE job_times ADD COLUMN size TEXT;
    ALTER TABLE prompts ADD COLUMN has_key INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE open_jobs ADD COLUMN size TEXT;
    ALTER TABLE prompts ADD COLUMN is_trial INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE prompts ADD COLUMN to_air REAL;
    CREATE TABLE attempts (
        id INTEGER PRIMARY KEY, time REAL NOT NULL, generator TEXT NOT NULL, size TEXT, seconds REAL NOT NULL,
        clip_seconds REAL, preparing_seconds REAL, failure TEXT, retried INTEGER NOT NULL, dud TEXT
    );
    CREATE TABLE underruns (
        id INTEGER PRIMARY KEY, time REAL NOT NULL, fell_to TEXT NOT NULL, cause TEXT NOT NULL,
        seconds REAL NOT NULL DEFAULT 0, ending TEXT
    );
    CREATE TABLE alerts (
        id INTEGER PRIMARY KEY, time REAL NOT NULL, event TEXT NOT NULL, severity TEXT NOT NULL, subject TEXT NOT NULL,
        summary TEXT NOT NULL, cause TEXT
    );
    CREATE TABLE prompt_log (
        id INTEGER PRIMARY KEY, prompt TEXT NOT NULL UNIQUE, time REAL NOT NULL, operator INTEGER NOT NULL,
        state TEXT NOT NULL, text TEXT, queued REAL, to_air REAL, to_screen REAL
    );
    CREATE TABLE conditions (
        id INTEGER PRIMARY KEY, time REAL NOT NULL, viewers INTEGER NOT NULL, lead REAL NOT NULL,
        rerun_seconds REAL NOT NULL, target REAL NOT NULL, idle INTEGER NOT NULL, drained TEXT NOT NULL
    );
    """,
)
"""Entry N takes the state from format N to format N + 1. A released entry never changes."""
FORMAT_VERSION = len(MIGRATIONS)


def format_of(connection: sqlite3.Connection) -> int:
    return int(connection.execute("PRAGMA user_version").fetchone()[0])


def migrate(connection: sqlite3.Connection, up_to: int = FORMAT_VERSION) -> None:
    """Blocks. Each step is made whole or not at all."""
    for version in range(format_of(connection), up_to):
        connection.executescript(f"BEGIN; {MIGRATIONS[version]}; PRAGMA user_version = {version + 1}; COMMIT")
