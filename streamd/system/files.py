"""Reading the text files that people write, however they were saved, and removing files."""

import contextlib
import io
import logging
from collections.abc import Iterable
from pathlib import Path

log = logging.getLogger(__name__)

MAX_BYTES = 4_000_000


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
    from chardet import EncodingEra, detect  # Here, so that child processes do not load it.

    data = read_bytes(path)
    # By default chardet reads only the start, and would take a long list with one late accent for ASCII.
    encoding = detect(data, encoding_era=EncodingEra.MODERN_WEB, max_bytes=MAX_BYTES)["encoding"]
    try:
        text = io.TextIOWrapper(io.BytesIO(data), encoding or "no text").read()
    except (LookupError, UnicodeError):
        raise UnreadableText(f"{path} is not plain text; save it as UTF-8 text") from None
    if not str(encoding).lower().startswith(("ascii", "utf")):
        log.warning("%s is not UTF-8, and is read as %s; if that is wrong, save it as UTF-8", path, encoding)
    return text.replace("\ufeff", "")  # Files that were joined have a byte-order mark in the middle.


def remove_files(paths: Iterable[Path]) -> None:
    """Blocks. A file that is gone already, or cannot be removed, is ignored."""
    with contextlib.suppress(OSError):  # `paths` may be a listing, which can fail too.
        for path in paths:
            with contextlib.suppress(OSError):
                path.unlink()
