"""Footage of either kind, opened as timed pictures and sound."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial

import av

from streamd.media.footage import Arriving, MediaFile, RawSource
from streamd.prepare import files, sound, webp
from streamd.prepare.errors import BadFootage
from streamd.prepare.files import Note
from streamd.prepare.frames import convert_all
from streamd.prepare.media_info import read_media_info
from streamd.prepare.tasks import Recipe


@dataclass(frozen=True)
class Material:
    pictures: Iterable[tuple[float, av.VideoFrame]]
    sound: Callable[[], Iterable[av.AudioFrame]]
    seconds: float
    frame_seconds: float
    pixel_aspect: float = 1
    untagged_matrix: str = "bt601"
    defect: str | None = None
    arriving: Arriving | None = None


def from_file(file: MediaFile, recipe: Recipe, note: Note, *, roughly: bool = False) -> Material:
    """`roughly` is as for `files.pictures`."""
    if not (size := file.path.stat().st_size):
        raise BadFootage("it is empty")
    if size > recipe.max_bytes:
        raise BadFootage(f"it is larger than {recipe.max_bytes / 1e6:g} MB; raise prepare.max_clip_megabytes")
    if animation := webp.read(file.path, recipe.max_seconds):
        return Material(animation.pictures(), tuple, animation.seconds, animation.frame_seconds)
    found = read_media_info(file.path, recipe.max_seconds)
    for remark in found.notes:
        note(remark)
    tracks = files.pictures(file.path, found, roughly=roughly), partial(files.sound, file.path, found, note)
    return Material(*tracks, found.seconds, found.frame_seconds, found.pixel_aspect, file.untagged_matrix)


def from_memory(source: RawSource) -> Material:
    video = source.open()
    pictures = ((index / video.fps, frame) for index, frame in enumerate(convert_all(video.frames)))

    def waveform() -> Iterable[av.AudioFrame]:
        samples = (video.arriving or video).sound
        return () if samples is None else sound.frames_of(samples, video.sample_rate)

    seconds = len(video.frames) / video.fps
    return Material(pictures, waveform, seconds, 1 / video.fps, defect=video.defect, arriving=video.arriving)
