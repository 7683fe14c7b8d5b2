"""The parameter sets, which decide whether stored clips can be spliced with new ones."""

from dataclasses import replace
from itertools import pairwise

import av
import m3u8
import numpy as np
import pytest

from streamd.deliver.hls.playlist import multivariant
from streamd.media import h264
from streamd.media.format import part_frames
from streamd.playout.chunks import split_into_chunks
from streamd.prepare.pipeline import prepare
from tests.support.media import FORMAT, RECIPE, InMemory, prepared

NOISE = np.random.default_rng(0).integers(0, 256, (12, 128, 224, 3), np.uint8)
ONE_REFERENCE = "6742c01fda0e11b016a02020c80000030008000003018078c195"
TWO_REFERENCES = "6742c01fdb0e11b016a02020c80000030008000003018078c197"
RELEASE_1 = {
    "ultrafast": (ONE_REFERENCE, "68ce3c80"),
    "superfast": (ONE_REFERENCE, "68ce3c80"),
    "veryfast": (ONE_REFERENCE, "68ce3c80"),
    "faster": (TWO_REFERENCES, "68ca8f20"),
    "fast": (TWO_REFERENCES, "68ca8cb2"),
    "medium": ("6742c01fd903846c05a8080832000003000200000300601e306490", "68cb8cb2"),
}


def encoded(**changes):
    return prepared(InMemory(NOISE), replace(RECIPE, format=replace(FORMAT, **changes)))


@pytest.mark.parametrize("preset", RELEASE_1)
def test_baseline_has_release_1s_parameter_sets(preset):
    (gop,) = encoded(profile="baseline", preset=preset)
    assert tuple(unit.hex() for unit in h264.parameter_sets(gop.video[0][0])) == RELEASE_1[preset]


@pytest.mark.parametrize("preset", RELEASE_1)
def test_high_is_high_at_any_preset_and_shows_each_frame_as_it_is_decoded(preset):
    (gop,) = encoded(profile="high", preset=preset)
    decoder = av.CodecContext.create("h264", "r")
    assert [len(decoder.decode(av.Packet(h264.to_annex_b(frame)))) for frame in gop.video[0]] == [1] * 12
    assert (decoder.profile, decoder.has_b_frames, gop.profile) == ("High", False, "high")


@pytest.mark.parametrize("profile", ["baseline", "high"])
def test_the_slow_preset_splices_with_the_default_one(profile):
    recipe = replace(RECIPE, format=replace(FORMAT, preset="superfast", profile=profile))
    (fast,), (slow,) = (prepare(InMemory(NOISE), recipe, takes_slow_preset=lambda _, s=s: s) for s in (False, True))
    assert (slow.encoding, slow.video != fast.video) == (fast.encoding, True)
    decoder = av.CodecContext.create("h264", "r")
    spliced = [*slow.video[0][:5], *fast.video[0][:3], *slow.video[0]]
    assert [len(decoder.decode(av.Packet(h264.to_annex_b(frame)))) for frame in spliced] == [1] * 20


@pytest.mark.parametrize("fps", [24, 25, 30, 50, 60])
def test_by_part_each_gop_comes_as_it_grows_and_always_holds_the_first_chunk(fps):
    recipe, frames = replace(RECIPE, format=replace(FORMAT, fps=fps)), np.tile(NOISE, (5, 1, 1, 1))
    gops = list(prepare(InMemory(frames), recipe, by_part=True))
    assert (gops[0].encoded_frames, sum(gop.frames for gop in gops if not gop.missing_frames)) == (
        part_frames(fps),
        round(2.5 * fps),
    )
    for gop, following in pairwise(gops):
        assert len(gop.pcm) == gop.frames * 48_000 // fps * 4
        assert split_into_chunks(gop.frames, fps)[0].stop <= gop.encoded_frames
        assert following.extends(gop) == bool(gop.missing_frames)


@pytest.mark.parametrize("frames", [24, 124])
def test_the_hardest_clip_keeps_within_the_cap_and_near_the_declared_bandwidth(frames):
    format = replace(FORMAT, renditions=(replace(FORMAT.renditions[0], max_kbps=600),))
    noise = np.random.default_rng(0).integers(0, 256, (frames, 64, 112, 3), np.uint8)
    gops = [gop.video[0] for gop in prepare(InMemory(noise), replace(RECIPE, format=format))]
    declared = m3u8.loads(multivariant(format, ["avc1"])).playlists[0].stream_info

    def rate(pictures):
        return 8 * sum(map(len, pictures)) * 24 / len(pictures) + 128_000

    assert 0.8 < rate([picture for gop in gops for picture in gop]) / declared.average_bandwidth <= 1
    assert 0.8 < max(rate(gop[:cut]) for gop in gops for cut in range(12, 25)) / declared.bandwidth < 1.25
