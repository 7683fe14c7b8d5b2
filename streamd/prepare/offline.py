"""Makes clip files in this process, for the commands that import and export. Everything here blocks."""

import re
import secrets
import tempfile
import time
from pathlib import Path

from streamd.core.clips import Clip
from streamd.prepare.export import encode_file, with_notice, write_for_posting
from streamd.prepare.tasks import Recipe
from streamd.store.clip_tags import tags_for

TITLE_BYTES = 80


def make_master(source: Path, title: str, content: str, folder: Path, recipe: Recipe) -> Path:
    """In a file that says all there is to know of the clip. Raises BadFootage or OSError."""
    clip = Clip(secrets.token_hex(8), title, 0, 0, 0, "import", date=time.time(), content=content, marked=False)
    return encode_file(source, folder / f"{clip.id}.mp4", recipe, tags_for(clip, None), None)


def export_name(clip: Clip, master: Path) -> str:
    date = time.strftime("%Y-%m-%d-%H%M%S", time.localtime(clip.date or master.stat().st_mtime))
    title = "-".join(re.findall(r"\w+", clip.title.lower())).encode()[:TITLE_BYTES].decode(errors="ignore")
    return "-".join(filter(None, [date, title.strip("-"), clip.id[:8]])) + ".mp4"


def export(clip: Clip, master: Path, destination: Path, notice: str, recipe: Recipe) -> None:
    """The picture is encoded again only if it may lack the notice. Raises BadFootage, FFmpegError or OSError."""
    with tempfile.TemporaryDirectory(dir=destination.parent, prefix=".") as scratch:
        if notice and not clip.marked:
            master = with_notice(master, Path(scratch, "marked.mp4"), notice, clip.fps, recipe)
        write_for_posting(master, whole := Path(scratch, "whole.mp4"), {"title": clip.title, "comment": notice})
        whole.rename(destination)
