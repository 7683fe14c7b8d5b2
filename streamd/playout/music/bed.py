"""The daemon's side of the music: goes through the folder in the order of its names, and keeps some PCM in hand."""

import asyncio
import bisect
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from streamd.generators.folder.file import FolderFile
from streamd.generators.folder.scan import Selection
from streamd.generators.folder.watch import watch
from streamd.media.format import SAMPLE_RATE
from streamd.playout.music.messages import BYTES_PER_SAMPLE, Play, TrackEnded
from streamd.playout.music.mixer import MusicPiece
from streamd.system.children import supervise
from streamd.system.clock import Clock
from streamd.system.connection import ChildDied, Connection
from streamd.system.reports import Reporter

log = logging.getLogger(__name__)

MUSIC_SUFFIXES = frozenset({".mp3", ".flac", ".ogg", ".oga", ".opus", ".wav", ".m4a"})
BYTES_PER_SECOND = SAMPLE_RATE * BYTES_PER_SAMPLE
AHEAD_SECONDS = 20
STUCK_SECONDS = 60
LOOK_SECONDS = 5
"""Between looks at the folder, while there is something to play."""
BAD_TRACK_SECONDS, UNREAD_TRACK_SECONDS = 600, 10
"""A track that failed is tried again after this long. It is the shorter time if only a read failed."""


class MusicBed(Reporter):
    def __init__(self, folder: Path, lufs: float, state_dir: Path, clock: Clock) -> None:
        self.folder = folder
        self._lufs = lufs
        self._state_dir = state_dir
        self._clock = clock
        self._pcm = bytearray()
        self._tracks: list[FolderFile] = []
        self._bad: dict[FolderFile, tuple[str, float]] = {}
        """The cause, and when to try again."""
        self._crashed: set[FolderFile] = set()
        """The decoder died during their last play. Once may be no fault of the track, as when memory is short."""
        self._folder_problem: str | None = None
        self._last: FolderFile | None = None
        self.skipped = 0
        self._listed = asyncio.Event()
        self._taken = asyncio.Event()

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(
                supervise("the music process", "streamd.playout.music.worker", self._serve, lambda _: None)
            )
            await self._follow_the_folder()

    def take(self, samples: int) -> MusicPiece | None:
        """The next so many samples, or None if they are not in hand. It never waits."""
        size = samples * BYTES_PER_SAMPLE
        self._taken.set()
        if len(self._pcm) < size:
            return None
        pcm = bytes(self._pcm[:size])
        del self._pcm[:size]
        return MusicPiece(pcm, is_last=len(self._pcm) < BYTES_PER_SECOND)

    def give_back(self, piece: MusicPiece, played: int) -> None:
        """Of the piece that was last taken, only so many samples have aired."""
        self._pcm[:0] = piece.pcm[played * BYTES_PER_SAMPLE :]

    def status(self, now: float) -> dict[str, Any]:
        playable = len(self._tracks) - len(self._bad)
        return {"music": {"tracks": playable, "ahead_seconds": round(len(self._pcm) / BYTES_PER_SECOND, 1)}}

    def problems(self) -> dict[str, str | None]:
        if self._folder_problem or not self._bad:
            return {"music": self._folder_problem}
        track, (cause, _) = next(iter(self._bad.items()))
        others = f", and {len(self._bad) - 1} more" if len(self._bad) > 1 else ""
        return {"music": f"skipping {track.label} ({cause}){others}"}

    async def _follow_the_folder(self) -> None:
        async for listing in watch(self.folder, self._state_dir, self._clock, Selection(MUSIC_SUFFIXES)):
            gone, self._tracks = await asyncio.to_thread(_compare, self._tracks, listing.settled)
            if gone and not listing.problem:
                others = f" and {len(gone) - 1} more" if len(gone) > 1 else ""
                log.warning("music: %s%s went away or changed; skipping", gone[0].label, others)
            self._bad = {track: failure for track, failure in self._bad.items() if track.key in listing.present}
            self._crashed = {track for track in self._crashed if track.key in listing.present}
            empty = None if listing.present else f"{self.folder} holds no MP3, FLAC, Ogg, WAV or M4A file"
            if (problem := listing.problem or empty) and problem != self._folder_problem:
                log.warning("music: %s", problem)
            self._folder_problem = problem
            self._listed.set()
            if len(self._tracks) > len(self._bad):
                await self._clock.sleep_until(self._clock.now() + LOOK_SECONDS)

    async def _serve(self, connection: Connection) -> None:
        while True:
            while not (track := self._next_track()):
                self._listed.clear()
                await self._listed.wait()
            self._last = track
            try:
                ended = await self._play(track, connection)
            except ChildDied as error:
                if str(error) or track in self._crashed:
                    self._skip(track, str(error) or "the decoder crashed", BAD_TRACK_SECONDS)
                else:
                    self.skipped += 1
                self._crashed.add(track)
                raise
            self._crashed.discard(track)
            if ended.failure:
                self._skip(track, ended.failure, UNREAD_TRACK_SECONDS if ended.may_pass else BAD_TRACK_SECONDS)
            else:
                self._bad.pop(track, None)

    def _next_track(self) -> FolderFile | None:
        now, tracks = self._clock.now(), self._tracks
        start = bisect.bisect_right(tracks, _order(self._last), key=_order) if self._last else 0
        in_turn = (tracks[(start + step) % len(tracks)] for step in range(len(tracks)))
        return next((track for track in in_turn if track not in self._bad or self._bad[track][1] <= now), None)

    async def _play(self, track: FolderFile, connection: Connection) -> TrackEnded:
        await connection.send(Play(track.path, self._lufs))
        while True:
            while len(self._pcm) >= AHEAD_SECONDS * BYTES_PER_SECOND:
                self._taken.clear()
                await self._taken.wait()
            try:
                async with asyncio.timeout(STUCK_SECONDS):
                    message: bytes | TrackEnded = await connection.receive()
            except TimeoutError:
                raise ChildDied(f"no sound came for {STUCK_SECONDS} s") from None
            if isinstance(message, TrackEnded):
                return message
            self._pcm += message

    def _skip(self, track: FolderFile, cause: str, seconds: float) -> None:
        if track not in self._bad:
            log.warning("music: skipping %s: %s", track.label, cause)
        self.skipped += 1
        self._bad[track] = cause, self._clock.now() + seconds


def _order(track: FolderFile) -> tuple[str, str]:
    return track.label.casefold(), track.label


def _compare(before: Sequence[FolderFile], now: Sequence[FolderFile]) -> tuple[list[FolderFile], list[FolderFile]]:
    """The tracks that have gone, and the present ones in order."""
    return sorted(set(before) - set(now), key=_order), sorted(now, key=_order)
