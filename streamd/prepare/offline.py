"""Makes clip files in this process, for the commands that import and export. Everything here blocks."""

import math
import re
import secrets
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from streamd.core.clips import Clip
from streamd.media.footage import MediaFile
from streamd.prepare.export import write_for_posting
from streamd.prepare.pipeline import prepare
from streamd.prepare.stills import open_clip
from streamd.prepare.tasks import Recipe
from streamd.store.clip_tags import tags_for
from streamd.store.clipfile import ClipWriter

TITLE_BYTES = 80


def make_master(source: Path, title: str, content: str, folder: Path, recipe: Recipe) -> Path:
    """In a file that says all there is to know of the clip. Raises BadFootage or OSError."""
    clip = Clip(secrets.token_hex(8), title, 0, 0, 0, "import", date=time.time(), content=content, marked=False)
    return _encode(source, folder / f"{clip.id}.mp4", recipe, tags_for(clip, None), None)


def export_name(clip: Clip, master: Path) -> str:
    date = time.strftime("%Y-%m-%d-%H%M%S", time.localtime(clip.date or master.stat().st_mtime))
    title = "-".join(re.findall(r"\w+", clip.title.lower())).encode()[:TITLE_BYTES].decode(errors="ignore")
    return "-".join(filter(None, [date, title.strip("-"), clip.id[:8]])) + ".mp4"


def export(clip: Clip, master: Path, destination: Path, notice: str, recipe: Recipe) -> None:
    """The picture is encoded again only if it may lack the notice. Raises BadFootage, FFmpegError or OSError."""
    with tempfile.TemporaryDirectory(dir=destination.parent, prefix=".") as scratch:
        if notice and not clip.marked:
            with open_clip(master) as container:
                video = container.streams.video[0]
                picture = replace(recipe.format.renditions[0], width=video.width, height=video.height)
            format = replace(recipe.format, fps=clip.fps, renditions=(picture,), profile="high")
            recipe = replace(recipe, format=format, max_seconds=math.inf, max_bytes=sys.maxsize)
            master = _encode(master, Path(scratch, "marked.mp4"), recipe, {}, notice)
        write_for_posting(master, whole := Path(scratch, "whole.mp4"), {"title": clip.title, "comment": notice})
        whole.rename(destination)


def _encode(source: Path, destination: Path, recipe: Recipe, tags: dict[str, str], caption: str | None) -> Path:
    with ClipWriter(destination, recipe.format, tags) as writer:
        for gop in prepare(MediaFile(source), recipe, caption=caption):
            writer.write(gop)
    return destination
