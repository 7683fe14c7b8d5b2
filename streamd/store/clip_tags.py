"""What a clip file says about itself, so that it can be taken back in when the database has no record of it."""

import contextlib
import json
import sqlite3
from dataclasses import asdict, replace
from pathlib import Path

from pydantic import BaseModel

from streamd.core.clips import Clip
from streamd.core.values.entry import BlockReason, Entry, Hold, Standing
from streamd.core.values.requested import STOPPED
from streamd.media.size import Size
from streamd.media.subtitles import Cue, cues_within
from streamd.store.clip_records import StoredClip
from streamd.store.clipfile import describe

_TAG = "comment"


class _Origin(BaseModel):
    """Part of the state format. The defaults are for a file of release 1, which says nothing."""

    title: str = "Recovered clip"
    generator: str = "recovered"
    filler: bool = False
    rehearsal: bool = False
    follows: str | None = None
    prompt_id: str | None = None
    scene_id: str | None = None
    stretch: float = 1
    votes: int = 0
    from_viewer: bool = False
    date: float | None = None
    show: str | None = None
    running_order: int = 0
    subtitles: tuple[Cue, ...] = ()
    content: str | None = None
    marked: bool | None = None
    generated_size: Size | None = None
    source_key: str | None = None
    to_review: bool = False
    """The file cannot say whether it has passed, so without its standing it is reviewed again."""


def tags_for(clip: Clip, source_key: str | None, *, to_review: bool = False) -> dict[str, str]:
    """The clip's size is not used, and its length only for its subtitles, so they need not be known yet."""
    known = asdict(clip) | {"source_key": source_key, "to_review": to_review}
    return {_TAG: json.dumps({name: known[name] for name in _Origin.model_fields})}


def clip_from_file(path: Path) -> StoredClip:
    """Blocks. The clip as a rerun. Raises DamagedClip or OSError."""
    file, origin = describe(path), _Origin()
    with contextlib.suppress(ValueError):
        origin = _Origin.model_validate(json.loads(file.tags.get(_TAG, "")))
    said = {name: value for name, value in origin if name not in ("source_key", "to_review")}
    clip = Clip(id=path.stem, frames=file.frames, fps=file.fps, size_bytes=path.stat().st_size, **said)
    clip = replace(clip, subtitles=cues_within(clip.subtitles, 0, clip.seconds))
    standing = Standing(hold=Hold.UNCHECKED if origin.to_review else None)
    return StoredClip(Entry(clip, len(clip.gops), None, standing), file.encoding, origin.source_key)


def as_recorded_elsewhere(found: StoredClip, connection: sqlite3.Connection) -> StoredClip:
    """Blocks. Adds to a clip from its file what the records of its job and its prompt say.

    If either is still open, the daemon died before it could record or air the clip. Of any other viewer's clip, they
    cannot say whether it was taken off air.
    """
    clip, standing = found.clip, found.entry.standing
    job = connection.execute("SELECT text, generator, prompt FROM open_jobs WHERE id = ?", [clip.id]).fetchone()
    if job and clip.generator == _Origin().generator:
        clip = replace(clip, title=job[0], generator=job[1], prompt_id=job[2])
    select = "SELECT sender, author, operator, state, ended IS NULL FROM prompts WHERE id = ?"
    if prompt := connection.execute(select, [clip.prompt_id]).fetchone():
        clip = replace(clip, sender=prompt[0], author=prompt[1], from_viewer=not prompt[2])
    is_awaited = job or (prompt and prompt[4])
    if (prompt and prompt[3] in STOPPED) or (clip.from_viewer and not is_awaited):
        standing = replace(standing, blocks=frozenset([BlockReason.OPERATOR]))
    return replace(found, entry=Entry(clip, 0 if is_awaited else len(clip.gops), None, standing))
