"""The direct-planar path."""

import tracemalloc

import numpy as np
import pytest

from streamd.generators.rehearsal.landscape import Landscape
from streamd.media import h264
from streamd.media.format import Format, Rendition
from streamd.playout.slate import make_slate
from streamd.prepare.encoder import level_for
from streamd.prepare.errors import BadFootage
from streamd.prepare.frames import FrameConverter, wrap
from tests.support.media import FORMAT, InMemory, decode, number_of, numbered_frame, prepared, rgb

NOISE = np.random.default_rng(1).integers(0, 256, (24, 128, 224, 3), np.uint8)


def planar(clip):
    return np.ascontiguousarray(clip.transpose(0, 3, 1, 2))


def read_only(array):
    array.flags.writeable = False
    return array


LAYOUTS = {
    "interleaved": lambda clip: clip,
    "interleaved with padded rows": lambda clip: np.pad(clip, ((0, 0), (2, 2), (5, 5), (0, 0)))[:, 2:-2, 5:-5],
    "interleaved with alpha cut off": lambda clip: np.pad(clip, ((0, 0), (0, 0), (0, 0), (0, 1)))[..., :3],
    "BGR reversed": lambda clip: clip[..., ::-1].copy()[..., ::-1],
    "upside down, reversed": lambda clip: clip[:, ::-1].copy()[:, ::-1],
    "planar": planar,
    "planar, read-only": lambda clip: read_only(planar(clip)),
    "planar seen as interleaved": lambda clip: planar(clip).transpose(0, 2, 3, 1),
    "CTHW seen as THWC": lambda clip: np.ascontiguousarray(clip.transpose(3, 0, 1, 2)).transpose(1, 2, 3, 0),
    "float32": lambda clip: clip / np.float32(255),
    "float32 with planar strides": lambda clip: (planar(clip) / np.float32(255)).transpose(0, 2, 3, 1),
    "float16": lambda clip: (clip / 255).astype(np.float16),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_bytes(layout):
    expected, converter = FrameConverter().convert(NOISE[3]).to_ndarray(), FrameConverter()
    assert np.array_equal(converter.convert(LAYOUTS[layout](NOISE)[3]).to_ndarray(), expected)


@pytest.mark.slow
@pytest.mark.parametrize("layout", LAYOUTS)
def test_no_layout_copies_the_whole_clip(layout):
    clip = LAYOUTS[layout](np.zeros((120, 128, 224, 3), np.uint8))
    source = InMemory(clip)
    tracemalloc.start()
    gops = prepared(source)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert sum(gop.frames for gop in gops) == 120
    # Most of this is the five seconds of sound, held as floats before and after levelling.
    assert peak < 120 * 128 * 224 * 3 * 0.7


def test_frames_are_wrapped_where_they_lie():
    padded = LAYOUTS["interleaved with padded rows"](NOISE)[0]
    assert wrap(padded).planes[0].buffer_ptr == padded.ctypes.data
    red, green, blue = planes = np.ascontiguousarray(NOISE.transpose(3, 0, 1, 2))[:, 5]
    assert [plane.buffer_ptr for plane in wrap(planes).planes] == [p.ctypes.data for p in (green, blue, red)]


def test_floats_are_clamped_and_rounded_and_nan_is_black():
    floats = np.empty((16, 96, 3), np.float32)
    twin = np.empty(floats.shape, np.uint8)
    for band, (value, byte) in enumerate([(-3, 0), (7, 255), (np.nan, 0), (np.inf, 255), (0.4999, 127), (0.502, 128)]):
        floats[:, band * 16 :], twin[:, band * 16 :] = value, byte
    assert np.array_equal(FrameConverter().convert(floats).to_ndarray(), FrameConverter().convert(twin).to_ndarray())


def test_colour_is_bt601_and_tagged_as_such():
    (frame, *_) = decode(prepared(InMemory([numbered_frame(5)] * 12)))
    assert abs(int(frame.to_ndarray()[10, 10]) - 91) <= 1
    assert (frame.colorspace, frame.color_primaries, frame.color_trc, frame.color_range) == (6, 1, 1, 1)
    assert np.abs(rgb(frame)[10, 10].astype(int) - (200, 40, 40)).max() <= 2


def test_frames_of_another_size_and_rate_are_conformed():
    frames = [rgb(f) for f in decode(prepared(InMemory([numbered_frame(n, 449, 257) for n in range(16)], fps=16)))]
    assert len(frames) == 24
    assert sorted({number_of(frame) for frame in frames}) == list(range(16))


@pytest.mark.parametrize(
    ("frames", "cause"),
    [(np.zeros((24, 64, 64, 4), np.uint8), "must be"), (NOISE.astype(np.int32), "int32"), (NOISE[:3], "lasts 0.12 s")],
)
def test_frames_that_cannot_be_used_say_why(frames, cause):
    with pytest.raises(BadFootage, match=cause):
        prepared(InMemory(frames))


def test_any_gop_can_follow_any_other():
    clips = [prepared(InMemory(NOISE)), prepared(Landscape("night", 1, 107, 224, 128)), [make_slate(FORMAT, "Test")]]
    gops = [gop for clip in clips for gop in clip]
    assert len({h264.parameter_sets(gop.video[0][0]) for gop in gops}) == 1
    shuffled = [gops[index] for index in np.random.default_rng(2).permutation(len(gops))]
    alone = [frame.to_ndarray() for gop in shuffled for frame in decode([gop])]
    assert np.array_equal([frame.to_ndarray() for frame in decode(shuffled)], alone)


def test_the_encode_is_constrained_baseline_at_a_sufficient_level():
    slate = make_slate(Format(24, (Rendition(1344, 768, 4000),), "veryfast", 23), "Test")
    sps, _ = h264.parameter_sets(slate.video[0][0])
    assert (sps[1], bool(sps[2] & 0x40), sps[3]) == (66, True, 32)
    assert level_for(Rendition(1280, 720, 4000), 30) == "3.1"
    assert level_for(Rendition(1920, 1080, 8000), 60) == "4.2"


def test_a_rehearsal_has_h3s_shape_moves_and_follows_its_prompt_and_seed():
    def video(prompt, seed):
        return Landscape(prompt, seed, 124, 1344, 768).open()

    one = video("A lake", 1)
    assert (len(one.frames), one.frames[0].shape, one.frames[0].dtype) == (124, (768, 1344, 3), np.uint8)
    assert (one.sound.shape, one.sample_rate) == ((2, 165_600), 32_000)
    assert np.array_equal(one.frames[50], video("A lake", 1).frames[50])
    for other in (one.frames[51], video("A lake", 2).frames[50], video("A pond", 1).frames[50]):
        assert not np.array_equal(one.frames[50], other)
    assert (one.frames[50][32:72, 470:870].min(axis=2) == 255).sum() > 500, "the white lettering of the mark"


@pytest.mark.parametrize("width", [16, 17, 62, 64])
def test_a_very_narrow_frame_is_converted(width):
    frame = FrameConverter().convert(np.full((16, width, 3), 200, np.uint8))
    assert np.abs(rgb(frame).astype(int) - 200).max() <= 2
