"""Writing and reading clip files."""

from dataclasses import replace

import pytest

from streamd.core.clips import Clip
from streamd.media.format import Rendition
from streamd.store.clipfile import ClipWriter, DamagedClip, read_gops
from tests.support.media import FORMAT, RECIPE, ffmpeg, pcm_of, prepared, tone, write_clip


@pytest.fixture
def stored(tmp_path):
    format = replace(FORMAT, renditions=(*FORMAT.renditions, Rendition(112, 64, 300)))
    gops = prepared(write_clip(tmp_path / "a.mp4", range(243), tone(10.125)), replace(RECIPE, format=format))
    with ClipWriter(tmp_path / "clip.mp4", format) as writer:
        for gop in gops:
            writer.write(gop)
            assert not (tmp_path / "clip.mp4").exists()
    return tmp_path / "clip.mp4", Clip("a", "a", 243, 24, 0, "test"), gops


def test_a_clip_file_gives_back_the_same_gops_from_anywhere(stored):
    path, clip, gops = stored
    for first in range(len(gops)):
        assert read_gops(path, clip, first, 3) == gops[first : first + 3]
    assert pcm_of(gops).any()
    assert ffmpeg("-xerror", "-i", path, "-map", "0", "-f", "null", "-") == ""


@pytest.mark.slow
@pytest.mark.parametrize("damage", ["cut", "zeroed"])
def test_a_damaged_clip_file_is_noticed(stored, damage):
    path, clip, gops = stored
    data = path.read_bytes()
    path.write_bytes(data[: len(data) // 2] if damage == "cut" else data[:5000] + bytes(30_000) + data[35_000:])
    with pytest.raises(DamagedClip):
        read_gops(path, clip, 0, len(gops))


@pytest.mark.parametrize(("target", "cause"), [("nowhere", "No such file"), ("/proc/self/mem", "Input/output error")])
def test_a_clip_file_that_cannot_be_read_is_not_called_damaged(tmp_path, target, cause):
    (tmp_path / "clip.mp4").symlink_to(target)
    with pytest.raises(OSError, match=cause):
        read_gops(tmp_path / "clip.mp4", Clip("a", "a", 24, 24, 0, "test"), 0, 1)
