"""The whole way from footage to GOPs."""

from collections.abc import Iterable, Iterator

import av

from streamd.core.footage import MediaFile, RawSource
from streamd.core.media import Gop, split_into_gops
from streamd.prepare import files, sound
from streamd.prepare.encoder import encode_gops
from streamd.prepare.errors import BadFootage
from streamd.prepare.frames import convert_all
from streamd.prepare.picture import conform, retime
from streamd.prepare.tasks import Recipe

MIN_CLIP_SECONDS = 0.5
"""Shorter, and a clip would be an HLS segment whose duration rounds to nothing."""


def prepare(source: MediaFile | RawSource, recipe: Recipe) -> Iterator[Gop]:
    """Raises BadFootage, possibly after some GOPs, if the source cannot be used."""
    try:
        yield from _prepare_file(source, recipe) if isinstance(source, MediaFile) else _prepare_raw(source, recipe)
    except (av.FFmpegError, OSError) as error:
        raise BadFootage(f"it cannot be read: {error.strerror or error}") from error


def _prepare_file(file: MediaFile, recipe: Recipe) -> Iterator[Gop]:
    if file.path.stat().st_size > recipe.max_bytes:
        raise BadFootage(f"it is larger than {recipe.max_bytes / 1e6:g} MB; raise prepare.max_clip_megabytes")
    survey = files.survey(file.path, recipe.max_seconds)
    count = _frame_count(survey.seconds, recipe)
    frames = retime(files.pictures(file.path, survey), count, recipe.format.fps)
    conformed = conform(frames, recipe.format, survey.pixel_aspect, file.untagged_matrix)
    return _encode(conformed, files.sound(file.path, survey), count, recipe)


def _prepare_raw(source: RawSource, recipe: Recipe) -> Iterator[Gop]:
    video = source.open()
    count = _frame_count(len(video.frames) / video.fps, recipe)
    timed = ((index / video.fps, frame) for index, frame in enumerate(convert_all(video.frames)))
    conformed = conform(retime(timed, count, recipe.format.fps), recipe.format)
    waveform = () if video.sound is None else sound.frames_of(video.sound, video.sample_rate)
    return _encode(conformed, waveform, count, recipe)


def _frame_count(seconds: float, recipe: Recipe) -> int:
    if not MIN_CLIP_SECONDS <= seconds <= recipe.max_seconds:
        raise BadFootage(f"it lasts {seconds:.2f} s; a clip must last {MIN_CLIP_SECONDS} to {recipe.max_seconds:g} s")
    return round(seconds * recipe.format.fps)


def _encode(
    frames: Iterable[av.VideoFrame], waveform: Iterable[av.AudioFrame], count: int, recipe: Recipe
) -> Iterator[Gop]:
    step = recipe.format.samples_per_frame
    samples = sound.level(sound.fit(waveform, count * step), recipe.loudness_lufs)
    spans = split_into_gops(count, recipe.format.fps)
    for video, span in zip(encode_gops(frames, count, recipe.format), spans, strict=True):
        yield Gop(video, sound.to_pcm(samples[:, span.start * step : span.stop * step]))
