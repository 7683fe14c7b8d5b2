"""The music process: decodes and levels one track after another, and cross-fades each into the next.

It is a process because the files are anybody's, and a decoder that crashes or hangs must not take playout with it.
"""

import contextlib
import gc
import os
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import groupby, islice
from pathlib import Path

import av
import numpy as np
from av import AudioFrame

from streamd.media.demux import packets
from streamd.media.format import CHANNELS, SAMPLE_RATE
from streamd.playout.music.messages import Play, TrackEnded, as_bytes
from streamd.prepare import sound
from streamd.prepare.container import main_track, opened
from streamd.prepare.errors import BadFootage, ReadFailed
from streamd.prepare.filters import filtered
from streamd.system.connection import BlockingConnection

NICENESS = 5
CROSSFADE_SAMPLES = 2 * SAMPLE_RATE
MEASURED_SECONDS = 300
"""Loudness is measured over this much of a track, so that an hour's mix does not keep the bed waiting."""
SHORTEST_SAMPLES = SAMPLE_RATE
PIECE_SAMPLES = SAMPLE_RATE // 2
SILENT_PEAK = 10 ** (-60 / 20)
TRACKS_REMEMBERED = 10_000
_FORMATS = "mp3,flac,ogg,wav,mov,aac,matroska"
_CONFORM = [f"aresample={SAMPLE_RATE}", sound.AS_FLOAT, f"asetnsamples=n={PIECE_SAMPLES}:p=0"]


def levelled(path: Path, lufs: float) -> Iterator[sound.Samples]:
    """The track in pieces, without those that are silent. Raises BadFootage, possibly after some pieces.

    Peaks may pass full scale, since the mixer limits them.
    """
    try:
        status = path.stat()
        if (measured := _loudness(path, status.st_mtime_ns, status.st_size)) <= sound.SILENT_BELOW_LUFS:
            raise BadFootage("it is silent")
        gain = np.float32(10 ** (min(lufs - measured, sound.MOST_GAIN_DB) / 20))
        for frame in _conformed(path):
            if np.abs(piece := np.asarray(frame.to_ndarray(), np.float32)).max() > SILENT_PEAK:
                yield piece * gain
    except OSError as error:
        raise ReadFailed.of(error) from error
    except (av.FFmpegError, ValueError) as error:
        raise BadFootage("it is damaged, or not MP3, FLAC, Ogg, WAV or M4A") from error


@lru_cache(maxsize=TRACKS_REMEMBERED)
def _loudness(path: Path, *version: int) -> float:
    """Measuring costs more than playing, so it is done once for each version of a file."""
    pieces = _conformed(path)
    return sound.loudness_of_frames(islice(pieces, MEASURED_SECONDS * SAMPLE_RATE // PIECE_SAMPLES))


def _conformed(path: Path) -> Iterator[AudioFrame]:
    """The format may change, as it does in tracks that were joined end to end."""
    for _, alike in groupby(_decoded(path), sound.format_of):
        yield from filtered(alike, _CONFORM)


def _decoded(path: Path) -> Iterator[AudioFrame]:
    with opened(path, _FORMATS, {"skip_initial_bytes": str(_tag_before_wav(path))}) as container:
        if not (audio := main_track(container.streams.audio)):
            raise BadFootage("it has no sound")
        for packet in packets(container, audio):
            # Tags and stray bytes among an MP3's frames are common, and players pass over them.
            with contextlib.suppress(av.InvalidDataError):
                yield from audio.decode(packet)


def _tag_before_wav(path: Path) -> int:
    """Its length in bytes. FFmpeg 8 passes over a leading ID3 tag in every format but this one."""
    with path.open("rb") as file:
        header = file.read(10)
        length = 10 + sum(byte << 7 * place for place, byte in enumerate(reversed(header[6:])))
        return length if header.startswith(b"ID3") and os.pread(file.fileno(), 4, length) == b"RIFF" else 0


class CrossFader:
    """Holds back the end of each track, to lay the start of the next over it."""

    def __init__(self) -> None:
        self._tail: sound.Samples = np.zeros((CHANNELS, 0), np.float32)

    def play(self, pieces: Iterable[sound.Samples]) -> Iterator[sound.Samples]:
        held, length = self._tail[:, :0], 0
        for piece in pieces:
            held, length = np.hstack([held, piece]), length + piece.shape[1]
            if held.shape[1] > 2 * CROSSFADE_SAMPLES:
                self._fade_in(held)
                yield held[:, :-CROSSFADE_SAMPLES]
                held = held[:, -CROSSFADE_SAMPLES:]
        if length < SHORTEST_SAMPLES:
            raise BadFootage("it is shorter than a second")
        kept = min(CROSSFADE_SAMPLES, length // 4)
        # A short track cannot cover all of a long tail.
        if (early := self._tail.shape[1] - (held.shape[1] - kept)) > 0:
            yield self._tail[:, :early]
            self._tail = self._tail[:, early:]
        self._fade_in(held)
        self._tail = held[:, -kept:]
        yield held[:, :-kept]

    def _fade_in(self, start: sound.Samples) -> None:
        """At equal power, since two tracks are unrelated."""
        angle = np.linspace(0, np.pi / 2, count := self._tail.shape[1], dtype=np.float32)
        start[:, :count] = start[:, :count] * np.sin(angle) + self._tail * np.cos(angle)
        self._tail = self._tail[:, :0]


def main() -> None:
    connection, fader = BlockingConnection(), CrossFader()
    os.nice(NICENESS)
    while True:
        play: Play = connection.receive()
        try:
            for piece in fader.play(levelled(play.path, play.lufs)):
                connection.send(as_bytes(piece))  # It blocks while the daemon has enough.
            connection.send(TrackEnded())
        except BadFootage as error:
            connection.send(TrackEnded(str(error), may_pass=isinstance(error, ReadFailed)))
        gc.collect()  # PyAV's objects hold cycles.


if __name__ == "__main__":
    main()
