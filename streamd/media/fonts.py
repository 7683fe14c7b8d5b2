"""Finds a font for each piece of text. PyAV's wheel has no drawtext, so Pillow draws, and it has no fallback."""

import bisect
import contextlib
import subprocess
import unicodedata
from dataclasses import dataclass
from functools import cache, lru_cache

from PIL import ImageFont

Font = ImageFont.FreeTypeFont | ImageFont.ImageFont

_FONTCONFIG_SECONDS = 5
_PROBE_SIZE = 24
_NO_SUCH_CHARACTER = "\uffff"


@dataclass(frozen=True)
class SystemFont:
    path: str
    index: int
    colour: bool
    fixed_size: int | None
    """A font of bitmaps, as emoji often are, opens at this size only."""
    edges: tuple[int, ...]
    """Where each range of its characters starts and stops."""

    def has(self, character: str) -> bool:
        return bisect.bisect_right(self.edges, ord(character)) % 2 == 1


@lru_cache(maxsize=32)
def font(size: int, other: SystemFont | None = None) -> Font:
    """Without `other`: DejaVu Sans where the system has it; else the Latin face that comes with Pillow."""
    if other:
        return ImageFont.truetype(other.path, other.fixed_size or max(size, 6), other.index)
    try:
        return ImageFont.truetype("DejaVuSans.ttf", max(size, 6))
    except OSError:
        return ImageFont.load_default(max(size, 6))


def in_usual_font(cluster: str) -> bool:
    """Emoji of several parts go to a font that joins them."""
    is_sequence = len(cluster) > 1 and _is_emoji(cluster)
    return not is_sequence and all(map(_usual_font_has, _drawn(cluster)))


@lru_cache(maxsize=4096)
def other_font_for(cluster: str) -> SystemFont | None:
    """Blocks. The system's best font that has all of the cluster, and that Pillow can draw it with."""
    emoji = _is_emoji(cluster)
    for candidate in sorted(_system_fonts(), key=lambda candidate: candidate.colour != emoji):
        if all(map(candidate.has, _drawn(cluster))):
            with contextlib.suppress(OSError):
                if font(_PROBE_SIZE, candidate).getmask(cluster).getbbox():
                    return candidate
    return None


def _is_emoji(cluster: str) -> bool:
    return unicodedata.category(cluster[0]) in ("So", "Cn") or "\ufe0f" in cluster


def _drawn(cluster: str) -> list[str]:
    """Joiners and variation selectors choose among glyphs, and need none themselves."""
    return [
        c for c in cluster if unicodedata.category(c) != "Cf" and "VARIATION SELECTOR" not in unicodedata.name(c, "")
    ]


@lru_cache(maxsize=4096)
def _usual_font_has(character: str) -> bool:
    """Pillow cannot say, but it draws every character that a font lacks as the same box."""
    glyph, box = (font(_PROBE_SIZE).getmask(text) for text in (character, _NO_SUCH_CHARACTER))
    if unicodedata.category(character).startswith("M"):
        # A lone mark is drawn on a dotted circle, which would hide the likeness.
        glyph, box = (font(_PROBE_SIZE).getmask(f"x{text}") for text in (character, _NO_SUCH_CHARACTER))
    return (glyph.size, bytes(glyph)) != (box.size, bytes(box))


@cache
def _system_fonts() -> tuple[SystemFont, ...]:
    """In fontconfig's order of preference. A system without fontconfig has none."""
    command = ["fc-match", "--sort", "--format", r"%{index}\t%{color}\t%{outline}\t%{pixelsize}\t%{charset}\t%{file}\n"]
    try:
        listed = subprocess.run([*command, "sans-serif"], capture_output=True, timeout=_FONTCONFIG_SECONDS, check=True)
    except (OSError, subprocess.SubprocessError):
        return ()
    fonts = []
    for line in listed.stdout.decode(errors="surrogateescape").splitlines():
        with contextlib.suppress(ValueError):
            index, colour, outline, pixels, charset, path = line.split("\t")
            ranges = [[int(end, 16) for end in span.split("-")] for span in charset.split()]
            edges = tuple(edge for span in ranges for edge in (span[0], span[-1] + 1))
            fixed_size = None if outline == "True" else round(float(pixels))
            fonts.append(SystemFont(path, int(index), colour == "True", fixed_size, edges))
    return tuple(fonts)
