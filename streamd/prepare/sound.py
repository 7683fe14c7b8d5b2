"""Conforms sound to the channel: 48 kHz stereo, exactly as long as the frames, at one loudness."""

from collections.abc import Callable, Iterable, Iterator
from fractions import Fraction
from itertools import groupby
from operator import itemgetter
from typing import Any

import numpy as np
from av import AudioFrame
from numpy.typing import NDArray

from streamd.media.format import CHANNELS, SAMPLE_RATE
from streamd.prepare.errors import BadFootage
from streamd.prepare.filters import filtered
from streamd.prepare.limits import LOWEST_SAMPLE_RATE

Samples = NDArray[np.float32]
"""Shaped (channels, samples)."""

PEAK_DBFS = -2.0
"""Leaves room for peaks between samples, and for the overshoot of AAC and Opus."""
MOST_GAIN_DB = 20.0
SILENT_BELOW_LUFS = -55.0
_FADE_SAMPLES = SAMPLE_RATE // 200
_LAYOUTS = {1: "mono", 2: "stereo"}
AS_FLOAT = "aformat=sample_fmts=fltp:channel_layouts=stereo"
_RESAMPLE = f"aresample={SAMPLE_RATE}:async=1:min_hard_comp=0.04:first_pts=0"
_GAP_SECONDS = 0.5
_BROKEN_SECONDS = 10
"""A longer jump that lands outside the clip is a fault in the timestamps, not a pause in the sound."""


def as_channels(waveform: NDArray[Any]) -> NDArray[Any]:
    """A generator's waveform, (N,), (C, N), (N, C) or (1, C, N), as (C, N)."""
    samples = np.atleast_2d(np.squeeze(waveform))
    if samples.ndim == 2 and samples.shape[0] > samples.shape[1]:
        samples = samples.T
    if samples.size and (samples.ndim != 2 or len(samples) not in _LAYOUTS):
        raise BadFootage(f"sound must be mono or stereo, not of shape {waveform.shape}")
    return samples


def frames_of(waveform: NDArray[Any], rate: int) -> Iterator[AudioFrame]:
    """A generator's waveform, float in [-1, 1] or int16, in frames of a second."""
    samples = as_channels(waveform)
    for start in range(0, samples.shape[-1] if samples.size else 0, rate):
        second = np.nan_to_num(samples[:, start : start + rate].astype(np.float32, order="C"), posinf=1, neginf=-1)
        if samples.dtype == np.int16:
            second /= 32768
        frame = AudioFrame.from_ndarray(second, format="fltp", layout=_LAYOUTS[len(samples)])
        frame.sample_rate, frame.time_base, frame.pts = rate, Fraction(1, rate), start
        yield frame


def fit(frames: Iterable[AudioFrame], length: int, note: Callable[[str], None] = lambda remark: None) -> Samples:
    """`length` samples, placed by their timestamps from zero. What is missing is silence.

    The resampler holds the silence for a gap in memory, and takes one format, so each stretch has its own.
    """
    samples = np.zeros((CHANNELS, length), np.float32)
    for (offset, _), stretch in groupby(_in_stretches(frames, length / SAMPLE_RATE, note), itemgetter(0)):
        _fill(samples[:, offset:], filtered((frame for _, frame in stretch), [_RESAMPLE, AS_FLOAT]))
    return samples


def format_of(frame: AudioFrame) -> tuple[int, str, str]:
    """Frames can share a filter graph only while this stays the same."""
    if frame.sample_rate < LOWEST_SAMPLE_RATE:
        raise BadFootage(f"its sound at {frame.sample_rate} Hz cannot be right")
    return frame.sample_rate, frame.format.name, frame.layout.name


def _in_stretches(
    frames: Iterable[AudioFrame], seconds: float, note: Callable[[str], None]
) -> Iterator[tuple[tuple[int, object], AudioFrame]]:
    """The frames within the clip, each with its stretch's first sample and format, and timed from that sample."""
    due, correction, offset, format = None, 0.0, 0, None
    for frame in frames:
        like = format_of(frame)
        time = (due or 0) if frame.time is None else frame.time + correction
        jump = 0 if due is None else time - due
        if abs(jump) > _BROKEN_SECONDS and not 0 <= time < seconds:
            note(f"the timestamps of its sound jump by {jump:.0f} s; it is played straight on")
            time, correction, jump = time - jump, correction - jump, 0
        if time > seconds + _GAP_SECONDS:
            if format is None:
                note("its sound starts after its last picture, and is left out")
            return
        due = time + frame.samples / frame.sample_rate
        if due > 0:
            if like != format or abs(jump) > _GAP_SECONDS:
                offset, format = max(0, round(time * SAMPLE_RATE)), like
            frame.time_base = Fraction(1, frame.sample_rate)
            frame.pts = round((time - offset / SAMPLE_RATE) * frame.sample_rate)
            yield (offset, format), frame


def slowed(samples: Samples, length: int) -> Samples:
    """The same sound at the same pitch, `length` samples long."""
    # atempo drops up to a window at the end, so it is given more than it needs.
    padded = np.pad(samples, ((0, 0), (0, SAMPLE_RATE // 4)), mode="reflect")
    return _collect(
        filtered(frames_of(padded, SAMPLE_RATE), [f"atempo={samples.shape[1] / length:.9f}", AS_FLOAT]), length
    )


def loudness(samples: Samples) -> float:
    """Integrated loudness in LUFS (EBU R128). Silence measures -70."""
    return loudness_of_frames(frames_of(samples, SAMPLE_RATE))


def loudness_of_frames(frames: Iterable[AudioFrame]) -> float:
    measured = "-70"
    for frame in filtered(frames, ["ebur128=metadata=1"]):
        measured = frame.metadata.get("lavfi.r128.I", measured)
    return float(measured)


def gain_for(samples: Samples, target_lufs: float) -> float:
    """As a factor. Near-silence is left alone, since it is mostly hiss."""
    measured = loudness(samples)
    return 10 ** (min(target_lufs - measured, MOST_GAIN_DB) / 20) if measured > SILENT_BELOW_LUFS else 1


def limited(samples: Samples) -> Samples:
    limiter = f"alimiter=limit={10 ** (PEAK_DBFS / 20):.4f}:attack=5:release=80:level=false:latency=true"
    return _collect(filtered(frames_of(samples, SAMPLE_RATE), [limiter, AS_FLOAT]), samples.shape[1])


def to_pcm(samples: Samples) -> bytes:
    return bytes(np.rint(np.clip(samples.T, -1, 1) * 32767).astype("<i2").tobytes(order="C"))


def _collect(frames: Iterable[AudioFrame], length: int) -> Samples:
    _fill(samples := np.zeros((CHANNELS, length), np.float32), frames)
    return samples


def _fill(samples: Samples, frames: Iterable[AudioFrame]) -> None:
    filled, length = 0, samples.shape[1]
    for frame in frames:
        piece = frame.to_ndarray()[:, : length - filled]
        samples[:, filled : filled + piece.shape[1]] = piece
        filled += piece.shape[1]
        if filled == length:
            return
    # Sound that stops before its picture would click as it drops to silence.
    fade = min(filled, _FADE_SAMPLES)
    samples[:, filled - fade : filled] *= np.linspace(1, 0, fade, dtype=np.float32)
