"""The folder of clip files. Everything here blocks."""

import contextlib
import logging
import os
from collections.abc import Iterable
from pathlib import Path

from streamd.media.format import Profile
from streamd.store.clip_records import StoredClip
from streamd.store.clip_tags import clip_from_file
from streamd.store.clipfile import DamagedClip, describe
from streamd.store.layout import CLIPS_FOLDER, COPIES_FOLDER, DAMAGED_FOLDER, OWN_NAME, THUMBNAILS_FOLDER
from streamd.system.files import remove_files

log = logging.getLogger(__name__)

DAMAGED_FILES_KEPT = 10
_FILES_ASKED_FOR_PROFILE = 20
_MARK = "removed"


class ClipFolder:
    def __init__(self, state_dir: Path) -> None:
        self.path = state_dir / CLIPS_FOLDER
        self.copies = state_dir / COPIES_FOLDER
        self.damaged = 0
        self._damaged_dir = state_dir / DAMAGED_FOLDER
        self._thumbnails = state_dir / THUMBNAILS_FOLDER

    def path_of(self, clip_id: str) -> Path:
        return self.path / f"{clip_id}.mp4"

    def thumbnail_of(self, clip_id: str) -> Path:
        return self._thumbnails / f"{clip_id}.jpg"

    def ids(self, *, tidy: bool = False) -> set[str]:
        """`tidy` also removes the files that a worker left half written, and thumbnails of no clip. Raises OSError."""
        names = [match.groups() for match in map(OWN_NAME.fullmatch, os.listdir(self.path)) if match]  # noqa: PTH208
        ids = {clip_id for clip_id, suffix in names if suffix == "mp4"}
        if tidy:
            remove_files(self.path / f"{clip_id}.part" for clip_id, suffix in names if suffix == "part")
            with contextlib.suppress(OSError):
                found = filter(None, map(OWN_NAME.fullmatch, os.listdir(self._thumbnails)))  # noqa: PTH208
                remove_files(self._thumbnails / name[0] for name in found if name[1] not in ids or name[2] != "jpg")
        return ids

    def keep_copies(self, names: set[str]) -> set[str]:
        """Deletes all others. Returns those that are there."""
        with contextlib.suppress(OSError):
            found = set(filter(OWN_NAME.fullmatch, os.listdir(self.copies)))  # noqa: PTH208
            remove_files(self.copies / name for name in found - names)
            return found & names
        return set()

    def identity(self) -> int | None:
        """Its inode, which tells it from an empty mount point. Device numbers can change at a boot."""
        with contextlib.suppress(OSError):
            return self.path.stat().st_ino
        return None

    def marked_ids(self) -> set[str]:
        """Those of `mark_removed`."""
        with contextlib.suppress(OSError):
            names = filter(None, map(OWN_NAME.fullmatch, os.listdir(self.path)))  # noqa: PTH208
            return {name[1] for name in names if name[2] == _MARK}
        return set()

    def sizes(self, ids: Iterable[str]) -> dict[str, int]:
        """Oldest first. A file that cannot be looked at counts as new and empty."""
        found: list[tuple[float, str, int]] = []
        for clip_id in ids:
            try:
                status = self.path_of(clip_id).stat()
                found.append((status.st_mtime, clip_id, status.st_size))
            except OSError:
                found.append((float("inf"), clip_id, 0))
        return {clip_id: size for _, clip_id, size in sorted(found)}

    def describe(self, ids: Iterable[str]) -> tuple[list[StoredClip], list[str]]:
        """The clips as reruns, and the ids of those that cannot be read for now. Damaged files are set aside."""
        found, unreadable = [], []
        for clip_id in ids:
            try:
                found.append(clip_from_file(self.path_of(clip_id)))
            except DamagedClip as error:
                self.set_aside(clip_id, str(error))
            except OSError:
                unreadable += [] if self._is_gone(clip_id) else [clip_id]
        return found, unreadable

    def profile(self) -> Profile | None:
        """That of the newest file that can be read, since older ones may air from copies."""
        with contextlib.suppress(OSError):
            for clip_id in list(self.sizes(self.ids()))[::-1][:_FILES_ASKED_FOR_PROFILE]:
                with contextlib.suppress(DamagedClip, OSError):
                    return describe(self.path_of(clip_id)).profile
        return None

    def remove(self, ids: Iterable[str]) -> list[str]:
        """Returns the ids of those that are still there."""
        remove_files(map(self.path_of, ids := list(ids)))
        remove_files(map(self.thumbnail_of, ids))
        remove_files(map(self._mark_of, ids))
        return [clip_id for clip_id in ids if not self._is_gone(clip_id)]

    def mark_removed(self, ids: Iterable[str]) -> list[str]:
        """As `remove`, but each leaves an empty file, which tells the next start that the clip is not merely away."""
        for clip_id in (ids := list(ids)):
            with contextlib.suppress(OSError):
                os.truncate(self.path_of(clip_id).rename(self._mark_of(clip_id)), 0)
        return [clip_id for clip_id in ids if not self._is_gone(clip_id)]

    def set_aside(self, clip_id: str, cause: str) -> bool:
        """Keep a damaged file where a person can look at it. Returns whether it could be moved."""
        self.damaged, path = self.damaged + 1, self.path_of(clip_id)
        log.error("clip file %s is damaged (%s); moving it to %s", path, cause, self._damaged_dir)
        try:
            self._damaged_dir.mkdir(exist_ok=True)
            path.rename(self._damaged_dir / path.name)
        except OSError:
            return False
        with contextlib.suppress(OSError):
            kept = (file for file in self._damaged_dir.iterdir() if OWN_NAME.fullmatch(file.name))
            remove_files(sorted(kept, key=lambda file: -file.stat().st_ctime)[DAMAGED_FILES_KEPT:])
        return True

    def _mark_of(self, clip_id: str) -> Path:
        return self.path / f"{clip_id}.{_MARK}"

    def _is_gone(self, clip_id: str) -> bool:
        """Not so when the whole folder is away, since it may come back."""
        try:
            return not self.path_of(clip_id).exists() and self.path.is_dir()
        except OSError:
            return False
