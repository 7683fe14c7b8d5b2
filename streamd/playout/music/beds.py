"""The music of the show on air. Each folder keeps its place, and is decoded only while its show is on or next."""

import asyncio
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from streamd.core.channel import ChannelCore
from streamd.playout.music.bed import MusicBed
from streamd.playout.music.mixer import MusicPiece
from streamd.system.reports import Metric, Reporter, counter

LOOK_SECONDS = 0.5
EARLY_SECONDS = 30


class MusicBeds(Reporter):
    def __init__(
        self, core: ChannelCore, folder_of: Callable[[str | None], Path | None], make_bed: Callable[[Path], MusicBed]
    ) -> None:
        self._core = core
        self._folder_of = folder_of
        self._make_bed = make_bed
        self._beds: dict[str | None, MusicBed] = {}
        """By show. Shows with one folder have one bed."""
        self._playing: MusicBed | None = None
        self._taken_from: MusicBed | None = None
        self._skipped_before = 0

    @property
    def is_playing(self) -> bool:
        return self._playing is not None

    async def run(self) -> None:
        running: dict[MusicBed, asyncio.Task[None]] = {}
        async with asyncio.TaskGroup() as tasks:
            while True:
                coming = self._core.schedule.next_show
                shows = [self._core.schedule.on_air, *([coming[0]] if coming and coming[1] < EARLY_SECONDS else [])]
                wanted = set(filter(None, map(self._bed_of, shows)))
                for bed in running.keys() - wanted:
                    running.pop(bed).cancel()
                running |= {bed: tasks.create_task(bed.run()) for bed in wanted - running.keys()}
                await asyncio.sleep(LOOK_SECONDS)

    def take(self, samples: int) -> MusicPiece | None:
        """As `MusicBed.take`. After a change of show, the first piece is the last of the old music."""
        bed = self._bed_of(self._core.schedule.on_air)
        self._taken_from, self._playing = self._playing or bed, bed
        piece = self._taken_from.take(samples) if self._taken_from else None
        return replace(piece, is_last=True) if piece and self._taken_from is not self._playing else piece

    def give_back(self, piece: MusicPiece, played: int) -> None:
        if self._taken_from:
            self._taken_from.give_back(piece, played)

    def status(self, now: float) -> dict[str, Any]:
        return self._playing.status(now) if self._playing else {}

    def metrics(self, now: float) -> Iterable[Metric]:
        skipped = self._skipped_before + sum(bed.skipped for bed in set(self._beds.values()))
        yield counter("music_tracks_skipped", "Times that a music track could not be played.", skipped)

    def problems(self) -> Mapping[str, str | None]:
        return self._playing.problems() if self._playing else {}

    def _bed_of(self, show: str | None) -> MusicBed | None:
        """A reload may have given the show another folder."""
        folder, bed = self._folder_of(show), self._beds.get(show)
        if bed and bed.folder != folder:
            del self._beds[show]
            self._skipped_before += 0 if bed in self._beds.values() else bed.skipped
        if folder and show not in self._beds:
            shared = next((other for other in self._beds.values() if other.folder == folder), None)
            self._beds[show] = shared or self._make_bed(folder)
        return self._beds.get(show)
