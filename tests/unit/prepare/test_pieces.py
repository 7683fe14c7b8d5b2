"""A clip that comes in pieces, through shared memory."""

import contextlib
from concurrent.futures import ThreadPoolExecutor
from itertools import islice, pairwise
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamd import Video
from streamd.prepare import duds, sound
from streamd.prepare.errors import BadFootage, OtherLength
from streamd.prepare.pieces import PieceMemory, Pieces, PieceWriter
from streamd.prepare.pipeline import prepare
from streamd.prepare.spool import spool
from tests.support.media import RECIPE, numbered_frame, pcm_of, prepared, tone

FRAMES = 96
CLIP = np.stack([numbered_frame(number) for number in range(FRAMES)])
SOUND = tone(FRAMES / 24)


@contextlib.contextmanager
def shared():
    with contextlib.closing(PieceMemory("job")) as memory, memory.address.open() as file:
        yield memory, PieceWriter(file, 60)


def pieces_of(cuts, samples=SOUND, *, in_each=False):
    for start, stop in pairwise([0, *sorted(cuts), FRAMES]):
        own = samples[:, start * 32_000 // 24 : stop * 32_000 // 24]
        yield Video(CLIP[start:stop], sound=own if in_each else None if start else samples)


def aired_while_arriving(pieces, **options):
    """Each piece is written only once the GOPs before it, less one, are out, so they cannot have waited for it."""
    with shared() as (memory, writer):
        for piece in islice(pieces := iter(pieces), 2):
            writer.write(piece)
        gops, taken = prepare(Pieces(memory.address, FRAMES), RECIPE, **options), []
        for piece in pieces:
            taken.append(next(gops))
            writer.write(piece)
        memory.seal()
        return [*taken, *gops]


def repeatably():
    """With several threads, x264's rate control depends on which of them is ahead."""
    return patch("streamd.prepare.encoder._MOST_THREADS", 1)


@settings(max_examples=6)
@given(st.sets(st.integers(1, FRAMES - 1), max_size=6), st.booleans())
def test_any_pieces_make_the_same_gops_as_the_whole_clip(tmp_path_factory, cuts, in_each):
    with shared() as (memory, writer), repeatably():
        for piece in pieces_of(cuts, in_each=in_each):
            writer.write(piece)
        memory.seal()
        whole = spool(Video(CLIP, sound=SOUND), tmp_path_factory.mktemp("spool") / "a", 60)
        assert prepared(Pieces(memory.address)) == prepared(whole)


def test_the_first_gops_come_before_the_last_pieces_and_are_the_same(tmp_path):
    assert [gop.frames for gop in aired_while_arriving(pieces_of([24, 48, 72]))] == [24] * 4
    with repeatably():
        whole = prepared(spool(Video(CLIP, sound=SOUND), tmp_path / "a", 60))
        assert aired_while_arriving(pieces_of([24, 48, 72])) == whole


def test_sound_in_each_piece_ends_at_the_channels_loudness_with_no_click():
    rising = SOUND * np.interp(np.arange(SOUND.shape[1]), [64_000, 66_000], [0.2, 1]).astype(np.float32)
    samples = pcm_of(aired_while_arriving(pieces_of([24, 48, 72], rising, in_each=True)))
    assert sound.loudness(np.ascontiguousarray(samples[:, -48_000:])) == pytest.approx(RECIPE.loudness_lufs, abs=2)
    # A 1 kHz tone moves by at most 0.13 of its height from one sample to the next.
    heights = np.abs(samples[0]).reshape(-1, 48).max(axis=1)
    steps = np.abs(np.diff(samples[0], prepend=0)).reshape(-1, 48).max(axis=1)
    assert (steps[1:-10] < 0.16 * heights[1:-10]).all()


def test_a_broken_later_piece_is_known_before_any_gop_that_holds_it():
    pieces, defects = list(pieces_of([24, 48, 72])), []
    pieces[2] = Video(np.full(CLIP[:24].shape, np.nan, np.float32))
    with shared() as (memory, writer):
        writer.write(pieces[0]), writer.write(pieces[1])
        gops = prepare(Pieces(memory.address, FRAMES), RECIPE, on_defect=defects.append)
        assert (next(gops).frames, defects) == (24, [])
        writer.write(pieces[2]), writer.write(pieces[3])
        memory.seal()
        assert (next(gops).frames, defects) == (24, [duds.NON_FINITE])


@pytest.mark.parametrize(("noisy_seconds", "found"), [(2, []), (4, [duds.NOISY_SOUND])])
def test_sound_in_each_piece_is_judged_for_noise_as_a_whole(noisy_seconds, found):
    samples, defects = SOUND / 100, []
    samples[:, : noisy_seconds * 32_000] = np.random.default_rng(0).uniform(-0.7, 0.7, noisy_seconds * 32_000)
    first, second = pieces_of([48], samples, in_each=True)
    with shared() as (memory, writer), ThreadPoolExecutor(1) as thread:
        writer.write(first)
        source = Pieces(memory.address, FRAMES)
        opened, source = source.open(), type("Opened", (), {"open": lambda self: opened})()
        gops = thread.submit(list, prepare(source, RECIPE, on_defect=defects.append))
        writer.write(second)
        memory.seal()
        assert (len(gops.result()), defects) == (4, found)


@pytest.mark.parametrize("expected", [FRAMES - 1, FRAMES + 1])
def test_another_length_than_was_expected_shows_before_the_last_gop(expected):
    with shared() as (memory, writer):
        for piece in islice(pieces := pieces_of([24, 48]), 2):
            writer.write(piece)
        next(gops := prepare(Pieces(memory.address, expected), RECIPE))
        writer.write(next(pieces))
        memory.seal()
        with pytest.raises(OtherLength):
            list(gops)


@pytest.mark.parametrize(
    ("pieces", "cause"),
    [
        ([Video(CLIP[:9]), Video(CLIP[:9, :64])], "one size and frame rate"),
        ([Video(CLIP[:9]), Video(CLIP[:9], fps=25)], "one size and frame rate"),
        ([Video(CLIP[:9]), Video(CLIP[:9], sound=SOUND)], "all the sound with the first piece, or some with every"),
        ([Video(CLIP[:9], sound=SOUND)] * 2 + [Video(CLIP[:9])], "all the sound with the first piece"),
        ([Video(CLIP[:9], sound=SOUND), Video(CLIP[:9], sound=SOUND[0])], "differs in rate, channels"),
        ([Video(CLIP[:9]), Video(CLIP[:9] / 127.5 - 1)], "range from -1 to 1"),
        ([Video(CLIP[:40], fps=1)] * 2, "longer than prepare.max_clip_seconds"),
        ([Video(np.broadcast_to(np.uint8(0), (400, 2160, 3840, 3)))], "2 GiB of memory; return so long a clip whole"),
    ],
)
def test_pieces_that_do_not_make_one_clip_are_refused(pieces, cause):
    with shared() as (_, writer):
        for piece in pieces[:-1]:
            writer.write(piece)
        with pytest.raises(BadFootage, match=cause):
            writer.write(pieces[-1])


def test_the_address_of_a_job_that_is_over_never_opens_another_file():
    (memory := PieceMemory("job")).close()
    with contextlib.closing(PieceMemory("next")) as other:
        assert other.address.descriptor == memory.address.descriptor
        with pytest.raises(BadFootage, match="its job is over"):
            memory.address.open()
