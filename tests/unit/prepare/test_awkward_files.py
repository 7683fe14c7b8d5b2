"""Files that are cut, joined, transparent or costly, and reads that fail."""

import errno
import os
from itertools import pairwise

import av
import numpy as np
import pytest
from PIL import Image

from streamd.media.caption import Caption
from streamd.media.footage import MediaFile
from streamd.prepare import encoder, filters
from streamd.prepare.errors import BadFootage, ReadFailed
from streamd.prepare.pipeline import prepare
from streamd.prepare.stills import as_image
from tests.support.media import (
    RECIPE,
    InMemory,
    decode,
    ffmpeg,
    number_of,
    numbered_frame,
    pcm_of,
    pitch,
    prepared,
    rgb,
    tone,
    write_animation,
    write_clip,
)


def inputs(*sources):
    return [word for source in sources for word in ("-f", "lavfi", "-i", source)]


PICTURE = inputs("color=gray:224x128:24:d=3")


def with_notes(path):
    notes = []
    return list(prepare(MediaFile(path), RECIPE, note=notes.append)), " ".join(notes)


def flashes_and_beeps(gops):
    """The frames at which each begins."""
    lit = [frame.to_ndarray()[9, 9] > 128 for frame in decode(gops)]
    loud = np.abs(pcm_of(gops)[0]).reshape(-1, 2000).mean(axis=1) > 0.02
    return [[at for at, (was, now) in enumerate(pairwise(on), 1) if now and not was] for on in (lit, loud)]


def flash_and_beep(path, *options):
    picture = "color=black:224x128:24:d=4,drawbox=c=white:t=fill:enable='gte(t,2.5)'"
    ffmpeg(*inputs(picture, "aevalsrc='0.3*sin(6283*t)*gte(t,2.5)':d=4"), "-g", 48, "-c:a", "aac", *options, path)
    return path


@pytest.mark.slow
@pytest.mark.parametrize(
    ("codec", "suffix"), [("libx264", "ts"), ("libx264", "mkv"), ("libx264", "mp4"), ("mpeg2video", "ts")]
)
def test_a_file_that_starts_between_keyframes_is_in_sync(tmp_path, codec, suffix):
    no_cuts = 0 if codec == "libx264" else 10**9
    whole = flash_and_beep(tmp_path / "whole.ts", "-c:v", codec, "-sc_threshold", no_cuts)
    ffmpeg("-i", whole, "-ss", 0.5, "-c", "copy", "-copyinkf", cut := tmp_path / f"cut.{suffix}")
    gops, notes = with_notes(cut)
    assert flashes_and_beeps(gops) == [[12], [pytest.approx(12, abs=1)]]
    assert (sum(gop.frames for gop in gops), "between keyframes" in notes) == (48, True)


def test_a_recording_whose_first_bytes_are_missing_is_in_sync(tmp_path):
    whole = flash_and_beep(tmp_path / "whole.ts", "-sc_threshold", 0).read_bytes()
    (tmp_path / "cut.ts").write_bytes(whole[188 * 20 + 7 :])
    assert flashes_and_beeps(prepared(tmp_path / "cut.ts")) == [[12], [pytest.approx(12, abs=1)]]


@pytest.mark.slow
@pytest.mark.parametrize("first_offset", [0, 500])
def test_recordings_that_were_joined_air_one_after_the_other(tmp_path, first_offset):
    first = flash_and_beep(tmp_path / "1.ts", "-output_ts_offset", first_offset)
    second = flash_and_beep(tmp_path / "2.ts", "-ac", 2, "-ar", 32_000)
    (tmp_path / "both.ts").write_bytes(first.read_bytes() + second.read_bytes())
    assert flashes_and_beeps(prepared(tmp_path / "both.ts")) == [[60, 156], pytest.approx([60, 156], abs=1)]


@pytest.mark.parametrize(("channels", "rate"), [(6, 48_000), (2, 32_000)])
def test_sound_may_change_its_format_within_a_file(tmp_path, channels, rate):
    ffmpeg(*inputs("sine=1000:d=1.5:r=48000"), "-ac", 2, first := tmp_path / "1.ac3")
    ffmpeg(*inputs(f"sine=600:d=1.5:r={rate}"), "-ac", channels, second := tmp_path / "2.ac3")
    (tmp_path / "both.ac3").write_bytes(first.read_bytes() + second.read_bytes())
    ffmpeg(*PICTURE, "-i", tmp_path / "both.ac3", "-c:a", "copy", tmp_path / "a.ts")
    left = pcm_of(prepared(tmp_path / "a.ts"))[0]
    assert (pitch(left[12_000:60_000]), pitch(left[84_000:132_000])) == pytest.approx((1000, 600), abs=2)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "options", "hertz"),
    [
        ("a.ts", [], 1000),
        ("a.mkv", ["-disposition:a:0", 0, "-default_mode", "passthrough"], 1000),
        ("a.mkv", ["-disposition:a:0", 0, "-disposition:a:1", "default"], 300),
        ("a.mkv", ["-disposition:a:0", "comment", "-default_mode", "passthrough"], 300),
    ],
)
def test_the_default_sound_track_airs_or_else_the_first(tmp_path, name, options, hertz):
    tracks = [*inputs("sine=1000:d=3", "sine=300:d=3"), "-map", 0, "-map", 1, "-map", 2, "-c:a", "aac"]
    ffmpeg(*PICTURE, *tracks, "-b:a:0", "32k", "-b:a:1", "96k", *options, tmp_path / name)
    assert pitch(pcm_of(prepared(tmp_path / name))[0]) == hertz


def test_of_two_video_tracks_the_first_airs(tmp_path):
    ffmpeg(*PICTURE, *inputs("testsrc2=448x256:24:d=3"), "-map", 0, "-map", 1, tmp_path / "a.ts")
    assert np.ptp(rgb(decode(prepared(tmp_path / "a.ts"))[0])) < 5


@pytest.mark.parametrize("name", ["a.ts", "a.mkv"])
def test_sound_whose_timestamps_jump_by_hours_is_played_straight_on(tmp_path, name):
    ffmpeg(*PICTURE, *inputs("sine=1000:d=3"), "-af", "asetpts='PTS+gte(T,1)*40000/TB'", "-c:a", "aac", tmp_path / name)
    gops, notes = with_notes(tmp_path / name)
    assert (pitch(pcm_of(gops)[0][-48_000:]), "jump by 40000 s" in notes) == (1000, True)


def test_a_recording_whose_timestamps_wrap_around_airs_whole(tmp_path):
    ffmpeg(*PICTURE, *inputs("sine=1000:d=3"), "-c:v", "libx264", "-output_ts_offset", 95441, tmp_path / "a.ts")
    gops = prepared(tmp_path / "a.ts")
    assert (sum(gop.frames for gop in gops), pitch(pcm_of(gops)[0][-48_000:])) == (72, 1000)


def test_a_gap_in_the_sound_stays_a_gap(tmp_path):
    ffmpeg(*PICTURE, *inputs("sine=d=2"), "-af", "asetpts='PTS+gte(T,1)/TB'", "-c:a", "pcm_s16le", tmp_path / "a.mkv")
    seconds = np.abs(pcm_of(prepared(tmp_path / "a.mkv"))[0]).reshape(3, -1)[:, 2000:-2000]
    assert list(seconds.mean(axis=1).round(2) > 0) == [True, False, True]


def bands():
    """Red that is hidden, half hidden and shown."""
    pixels = np.full((128, 224, 4), (200, 40, 40, 255), np.uint8)
    pixels[:, :72, 3], pixels[:, 72:152, 3] = 0, 128
    return pixels


TRANSPARENT = {
    "vp9.webm": ["-pix_fmt", "yuva420p", "-deadline", "realtime"],
    "vp8.webm": ["-c:v", "libvpx", "-pix_fmt", "yuva420p", "-auto-alt-ref", 0],
    "prores.mov": ["-c:v", "prores_ks", "-pix_fmt", "yuva444p10"],
    "png.mov": ["-c:v", "png"],
    "ffv1.mkv": ["-c:v", "ffv1", "-pix_fmt", "yuva420p"],
    "a.apng": [],
}


@pytest.mark.slow
@pytest.mark.parametrize("name", TRANSPARENT)
def test_what_is_transparent_airs_as_black(tmp_path, name):
    Image.fromarray(bands()).save(tmp_path / "still.png")
    ffmpeg("-loop", 1, "-r", 24, "-i", tmp_path / "still.png", "-t", 0.5, *TRANSPARENT[name], tmp_path / name)
    row = rgb(decode(prepared(tmp_path / name))[5])[64].astype(int)
    assert np.abs(row[[30, 112, 190]] - [(0, 0, 0), (100, 20, 20), (200, 40, 40)]).max() <= 6


@pytest.mark.parametrize("name", ["a.webp", "a.gif"])
def test_what_is_transparent_in_an_animation_airs_as_black(tmp_path, name):
    frames = [bands(), bands()]
    frames[1][:4, -4:, :3] = 255
    row = rgb(decode(prepared(write_animation(tmp_path / name, frames, 500)))[5])[64].astype(int)
    assert np.abs(row[[30, 190]] - [(0, 0, 0), (200, 40, 40)]).max() <= 6


def test_a_frame_to_chain_from_shows_no_hidden_colour():
    assert as_image(av.VideoFrame.from_ndarray(bands(), "rgba")).getpixel((30, 64)) == (0, 0, 0)


@pytest.mark.parametrize("name", ["a.webp", "a.png"])
def test_an_animation_shows_each_frame_for_its_own_time(tmp_path, name):
    path = write_animation(tmp_path / name, [1, 2, 3], [250, 500, 250])
    assert [number_of(rgb(frame)) for frame in decode(prepared(path))] == [1] * 6 + [2] * 12 + [3] * 6


@pytest.mark.parametrize(
    ("frames", "milliseconds", "kept", "cause"),
    [([1], 500, 1, "still picture"), ([1, 2], 500, 0.7, "cut short"), ([1, 2], 200_000, 1, "longer than 300 s")],
)
def test_a_webp_that_cannot_air_says_why(tmp_path, frames, milliseconds, kept, cause):
    content = (path := write_animation(tmp_path / "a.webp", frames, milliseconds)).read_bytes()
    path.write_bytes(content[: int(len(content) * kept)])
    with pytest.raises(BadFootage, match=cause):
        prepared(path)


def test_a_held_frame_is_converted_once_and_its_gops_are_encoded_once(monkeypatch):
    converted, encoded, encode = [], [], encoder.Encoder.encode

    def counting(frames, steps):
        return filters.filtered((converted.append(1) or frame for frame in frames), steps)

    monkeypatch.setattr("streamd.prepare.picture.filtered", counting)
    monkeypatch.setattr(encoder.Encoder, "encode", lambda *given, **keys: encoded.append(1) or encode(*given, **keys))
    source = InMemory([numbered_frame(number, 448, 256) for number in (1, 2)], fps=2 / 21)
    gops = list(prepare(source, RECIPE, caption=Caption("Held")))
    assert (len(converted), len(encoded)) == (2, 3 * 24)
    assert [number_of(rgb(frame)) for frame in decode(gops)] == [1] * 252 + [2] * 252


def test_a_file_with_hundreds_of_tracks_is_refused(tmp_path):
    ffmpeg("-i", write_clip(tmp_path / "a.mp4", range(12)), *["-map", 0] * 900, "-c", "copy", tmp_path / "b.mkv")
    with pytest.raises(BadFootage, match="900 tracks"):
        prepared(tmp_path / "b.mkv")


def test_a_picture_that_is_too_wide_is_refused(tmp_path):
    ffmpeg(*inputs("color=s=16000x64:d=1:r=2"), "-preset", "ultrafast", tmp_path / "a.mp4")
    with pytest.raises(BadFootage, match="16000x64"):
        prepared(tmp_path / "a.mp4")


def test_too_many_pixels_in_all_are_refused_before_any_is_decoded(tmp_path, monkeypatch):
    monkeypatch.setattr("streamd.prepare.limits._PIXELS_A_SECOND", 224 * 128 * 23 // 300)
    with pytest.raises(BadFootage, match="24 pictures of 224x128 are more than"):
        next(prepare(MediaFile(write_clip(tmp_path / "a.mp4", range(24))), RECIPE))


@pytest.mark.parametrize("name", ["a.mp4", "a.ts"])
def test_a_read_that_fails_at_any_point_is_never_taken_for_damage_or_for_the_end(tmp_path, monkeypatch, name):
    ffmpeg("-i", write_clip(tmp_path / "source.mp4", range(12), tone(0.5)), "-c", "copy", path := tmp_path / name)
    reads, failing, pread = [], None, os.pread

    def flaky(descriptor, count, position):
        reads.append(position)
        if len(reads) == failing:
            raise OSError(errno.ESTALE, os.strerror(errno.ESTALE))
        return pread(descriptor, min(count, 8000), position)

    monkeypatch.setattr(os, "pread", flaky)
    prepared(path)
    count = len(reads)
    assert count > 8
    for failing in range(1, count + 1):  # noqa: B007
        reads.clear()
        with pytest.raises(ReadFailed, match="Stale"):
            prepared(path)
