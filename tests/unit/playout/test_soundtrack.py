"""The sound across a cut within a GOP."""

from types import SimpleNamespace

import av
import numpy as np

from streamd.core.clips import AirKind
from streamd.core.values.slot import Slot
from streamd.playout.music.bed import MusicBed
from streamd.playout.music.beds import MusicBeds
from streamd.playout.music.messages import as_bytes
from streamd.playout.music.mixer import Mixer
from streamd.playout.soundtrack import Soundtrack
from streamd.system.clock import Clock
from tests.support.media import FORMAT, tone

SILENT_GOP = bytes(48_000 * 4)


def heard(folder, lengths):
    """The music under GOPs of a second, each of which is cut after so many frames."""
    bed = MusicBed(folder, -24, folder, Clock())
    bed._pcm += as_bytes(tone(10, 48_000, 437, 0.1))
    beds = MusicBeds(SimpleNamespace(schedule=SimpleNamespace(on_air=None)), lambda show: folder, lambda folder: bed)
    soundtrack, packets, frame = Soundtrack(FORMAT, (beds, Mixer(FORMAT, -18)), lambda: True), [], 240
    for frames in lengths:
        soundtrack.begin(Slot(AirKind.SLATE, None, 0, 24, continues=False), SILENT_GOP)
        packets += soundtrack.encode(range(frames), frame)[1]
        frame += frames
        if frames < 24:
            soundtrack.cut(frames)
    decoder = av.CodecContext.create("opus", "r")
    return np.hstack([piece.to_ndarray()[0] for packet in packets for piece in decoder.decode(av.Packet(packet.data))])


def test_the_music_neither_jumps_nor_dips_at_a_cut(tmp_path):
    straight, cut = heard(tmp_path, [24] * 4), heard(tmp_path, [9, 24, 3, 21, 15, 24])
    assert np.abs(straight[-4800:]).max() > 0.05
    assert np.abs(cut - straight).max() < 0.003


def test_opus_is_encoded_only_while_it_is_wanted_and_keeps_to_the_timeline():
    wanted = iter([True, False, True])
    soundtrack, made = Soundtrack(FORMAT, None, wanted.__next__), []
    for frame in (240, 264, 288):
        soundtrack.begin(Slot(AirKind.SLATE, None, 0, 24, continues=True), SILENT_GOP)
        made.append(soundtrack.encode(range(24), frame))
    assert [(bool(aac), bool(opus)) for aac, opus in made] == [(True, True), (True, False), (True, True)]
    assert made[2][1][0].pts - made[0][1][0].pts == 2 * 48_000
