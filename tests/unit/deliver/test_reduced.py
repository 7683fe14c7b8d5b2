"""The picture that is encoded on air for a narrow link."""

from dataclasses import replace

import numpy as np

from streamd.deliver.webrtc.reduced import Reducer, reduced_rendition
from streamd.media import h264
from streamd.media.format import Gop, Rendition
from tests.support.media import FORMAT, InMemory, decode, prepared, rgb


def test_it_is_smaller_than_the_smallest_rendition_and_has_its_shape():
    full = Rendition(1344, 768, 4000)
    assert reduced_rendition(replace(FORMAT, renditions=(full,))) == Rendition(504, 288, 400)
    assert reduced_rendition(replace(FORMAT, renditions=(full, Rendition(336, 192, 300)))) == Rendition(168, 96, 60)


def test_each_frame_comes_out_at_once_with_keyframes_in_their_places():
    greys = np.arange(48, dtype=np.uint8) * 5
    gops, reducer = (
        prepared(InMemory(np.broadcast_to(greys[:, None, None, None], (48, 128, 224, 3)).copy())),
        Reducer(FORMAT),
    )
    reduced = [
        Gop((tuple(reducer.reduce(frame, keyframe=not n) for n, frame in enumerate(gop.video[-1])),), b"")
        for gop in gops
    ]
    assert h264.parameter_sets(reduced[1].video[0][0])
    pictures = np.array([rgb(frame) for frame in decode(reduced)])
    assert pictures.shape[1:] == (64, 112, 3)
    assert np.abs(pictures.mean(axis=(1, 2, 3)) - greys).max() < 4


def test_a_frame_that_cannot_be_decoded_is_left_out():
    assert Reducer(FORMAT).reduce(h264.length_prefixed([b"\x41nonsense"]), keyframe=False) is None
