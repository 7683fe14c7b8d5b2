"""Reading text files, with any line ending and with or without a byte-order mark, and removing files."""

import codecs
import contextlib
from collections.abc import Iterable
from pathlib import Path

MAX_BYTES = 4_000_000


class UnreadableText(ValueError):
    """The message names the file, the cause and the fix."""


def read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise UnreadableText(f"cannot read {path}: {error.strerror}; check the path and its permissions") from error
    if len(data) > MAX_BYTES:
        raise UnreadableText(f"{path} is larger than {MAX_BYTES // 1_000_000} MB; shorten it")
    encoding = "utf-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise UnreadableText(f"{path}, line {line}, is not UTF-8; save the file as UTF-8") from error
    if "\0" in text:
        raise UnreadableText(f"{path} is not UTF-8 text; save the file as UTF-8")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_lines(path: Path) -> list[tuple[int, str]]:
    """The numbered lines of a list, less blank ones and `#` comments."""
    lines = ((number, line.strip()) for number, line in enumerate(read_text(path).split("\n"), 1))
    return [(number, line) for number, line in lines if line and not line.startswith("#")]


def remove_files(paths: Iterable[Path]) -> None:
    """Blocks. A file that is gone already, or cannot be removed, is ignored."""
    with contextlib.suppress(OSError):  # `paths` may be a listing, which can fail too.
        for path in paths:
            with contextlib.suppress(OSError):
                path.unlink()
