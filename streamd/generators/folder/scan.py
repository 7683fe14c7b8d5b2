"""One walk through a folder and its subfolders. It blocks."""

import os
import re
from collections import Counter
from collections.abc import Container, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from streamd.generators.folder.file import label_of
from streamd.generators.folder.patterns import Patterns
from streamd.store.layout import MEDIA_FOLDERS, SHARED_FOLDER

MAX_FILES = 100_000
"""PNGs have as many places again, so that a folder full of stills cannot crowd out its videos."""
_MOST_NAMED = 20
_OWN_OUTPUT = re.compile(r"[0-9a-f]{16}_")
"""What ComfyUI keeps of our jobs, among which are the flagged and the banned."""


@dataclass(frozen=True)
class Selection:
    suffixes: Container[str]
    include: Patterns = field(default_factory=Patterns)
    exclude: Patterns = field(default_factory=Patterns)


class Scan:
    def __init__(self, folder: Path, state_dir: Path, selection: Selection) -> None:
        self.other_types: Counter[str] = Counter()
        self.filtered_out = 0
        self.passed_over: list[str] = []
        """What stays out until someone changes it, each with the reason."""
        self.fault: str | None = None
        """A part of the folder could not be read this time."""
        self.full = False
        self._folder = folder
        self._selection = selection
        self._our_own = {os.path.realpath(state_dir / name) for name in (*MEDIA_FOLDERS, SHARED_FOLDER)}
        self._counts = {True: 0, False: 0}

    def files(self) -> Iterator[tuple[str, os.stat_result]]:
        """Raises OSError if the folder itself cannot be read."""
        folders = [(str(self._folder), "", not self._selection.include)]
        while folders and not self.full:
            path, within, included = folders.pop()
            try:
                if os.path.realpath(path) not in self._our_own:
                    yield from self._files_in(path, within, included, folders)
                elif not within:
                    raise OSError(0, "streamd keeps its own clips there; use another folder or state directory")
            except OSError as error:
                if not within:
                    raise
                self.failed(path, error)

    def count_other(self, suffix: str) -> None:
        if suffix in self.other_types or len(self.other_types) < _MOST_NAMED:
            self.other_types[suffix] += 1

    def _files_in(
        self, path: str, within: str, all_included: bool, folders: list[tuple[str, str, bool]]
    ) -> Iterator[tuple[str, os.stat_result]]:
        include, exclude = self._selection.include, self._selection.exclude
        is_comfyuis = path.endswith("/streamd")
        with os.scandir(path) as entries:
            for entry in entries:
                if (name := entry.name).startswith(".") or (is_comfyuis and _OWN_OUTPUT.match(name)):
                    continue
                if exclude and exclude.match(within, name):
                    self.filtered_out += 1
                    continue
                included = all_included or include.match(within, name)
                try:
                    if entry.is_dir(follow_symlinks=False):
                        folders.append((entry.path, f"{within}{name}/", included))
                    elif not included:
                        self.filtered_out += 1
                    elif self._takes(entry):
                        yield entry.path, entry.stat()
                except OSError as error:
                    self.failed(entry.path, error)
                if self.full:
                    return

    def _takes(self, entry: os.DirEntry[str]) -> bool:
        if not entry.is_file():
            if entry.is_symlink():
                self._pass_over(entry.path, "only links to files that exist are followed")
            return False
        suffix = entry.name[dot:].lower() if (dot := entry.name.rfind(".")) > 0 else ""
        if suffix not in self._selection.suffixes:
            self.count_other(suffix)
            return False
        is_png = suffix == ".png"
        self._counts[is_png] += 1
        if self._counts[is_png] == MAX_FILES + 1:
            self.full = not is_png
            self._pass_over(str(self._folder), f"only {MAX_FILES} of its {'PNG ' * is_png}files are looked at")
        return self._counts[is_png] <= MAX_FILES

    def failed(self, path: str, error: OSError) -> None:
        if isinstance(error, PermissionError):
            self._pass_over(path, "permission is denied")
        elif not isinstance(error, FileNotFoundError):  # It went away while we looked.
            self.fault = self.fault or f"cannot read {label_of(path)}: {error.strerror}"

    def _pass_over(self, path: str, reason: str) -> None:
        if len(self.passed_over) < _MOST_NAMED:
            self.passed_over.append(f"{label_of(path)}: {reason}")
