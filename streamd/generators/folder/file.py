"""One version of a file in a watched folder."""

import hashlib
import os
import re
from dataclasses import dataclass
from pathlib import Path

SAMPLES, SAMPLE_BYTES = 16, 65_536


def fingerprint(path: Path) -> str:
    """Blocks. Its size, and a hash of samples from all through it, so that a large file costs no more."""
    with path.open("rb") as file:
        size, digest = os.fstat(file.fileno()).st_size, hashlib.sha256()
        for start in range(0, size, max(SAMPLE_BYTES, size // SAMPLES)):
            digest.update(os.pread(file.fileno(), SAMPLE_BYTES, start))
    return f"{size}-{digest.hexdigest()[:24]}"


def label_of(name: str) -> str:
    """The path as text that can be stored and sent, whatever bytes it holds."""
    return name if name.isascii() else os.fsencode(name).decode(errors="replace")


@dataclass(frozen=True, slots=True)
class FolderFile:
    """It holds its path as text, because making a Path costs more than the system call that found the file."""

    name: str
    modified_ns: int
    key: str

    @classmethod
    def of(cls, name: str, status: os.stat_result) -> "FolderFile":
        return cls(name, status.st_mtime_ns, f"{label_of(name)}|{status.st_size}|{status.st_mtime_ns}")

    @property
    def path(self) -> Path:
        return Path(self.name)

    @property
    def label(self) -> str:
        return label_of(self.name)

    @property
    def title(self) -> str:
        stem = Path(self.label).stem
        return re.sub(r"[_\s]+", " ", stem).strip() or stem
