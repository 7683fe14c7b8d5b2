"""Reading the text files that people write, however they were saved, and removing files."""

import contextlib
import io
import logging
import re
from collections.abc import Iterable
from pathlib import Path

log = logging.getLogger(__name__)

MAX_BYTES = 4_000_000
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
"""The first that fits is taken. A short list gives too little evidence to tell more code pages apart."""
_MOST_CHAOS = 0.6
"""By charset-normalizer's measure, Russian, Chinese or Korean that is read as Windows-1252 scores above 1."""
_UTF8_AS_CP1252 = re.compile("\xc3[\xa0-\xbf]|\xe2\u20ac|\xef\xbb\xbf")


class UnreadableText(ValueError):
    """The message names the file, the cause and the fix."""


def read_bytes(path: Path) -> bytes:
    """Blocks."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise UnreadableText(f"cannot read {path}: {error.strerror}; check the path and its permissions") from error
    if len(data) > MAX_BYTES:
        raise UnreadableText(f"{path} is larger than {MAX_BYTES // 1_000_000} MB; shorten it")
    return data


def read_text(path: Path) -> str:
    """Blocks. Every line ends in a line feed. It may guess the encoding, so it is not for secrets."""
    from charset_normalizer import from_bytes  # Here, so that child processes do not load it.

    # No threshold: a list of emoji and misspelt words looks like chaos, and is still UTF-8.
    fits = from_bytes(read_bytes(path), cp_isolation=_ENCODINGS, threshold=float("inf"), preemptive_behaviour=False)
    fit = min(fits, key=lambda fit: _ENCODINGS.index(fit.encoding), default=None)
    if fit is None or "\0" in str(fit) or (fit.encoding == "cp1252" and fit.chaos > _MOST_CHAOS):
        raise UnreadableText(f"{path} is not plain text in UTF-8, UTF-16 or Windows-1252; save it as UTF-8 text")
    text = io.IncrementalNewlineDecoder(None, translate=True).decode(str(fit), final=True)
    if fit.encoding == "cp1252":
        if _UTF8_AS_CP1252.search(text):
            raise UnreadableText(f"{path} mixes UTF-8 with another encoding; save all of it as UTF-8")
        log.warning("%s is not UTF-8, and is read as Windows-1252; if that is wrong, save it as UTF-8", path)
    return text.replace("\ufeff", "")  # Files that were joined have a byte-order mark in the middle.


def remove_files(paths: Iterable[Path]) -> None:
    """Blocks. A file that is gone already, or cannot be removed, is ignored."""
    with contextlib.suppress(OSError):  # `paths` may be a listing, which can fail too.
        for path in paths:
            with contextlib.suppress(OSError):
                path.unlink()
