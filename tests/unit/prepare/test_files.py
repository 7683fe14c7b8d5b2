"""Files as phones, editors and other models write them."""

import select
import socket
from dataclasses import replace

import av
import numpy as np
import pytest

from streamd.media.footage import MediaFile
from streamd.prepare import filters
from streamd.prepare.errors import BadFootage
from tests.support.media import RECIPE, decode, ffmpeg, number_of, prepared, rgb, tone, write_clip

RED = (200, 40, 40)


def lavfi(path, source, *options):
    ffmpeg("-f", "lavfi", "-i", source, *options, path)
    return path


def red(size="224x128", rate=24, seconds=1):
    return f"color=0xC82828:s={size}:r={rate}:d={seconds},format=rgb24"


def picture_box(frame):
    """The width and height of what is not black."""
    lit = rgb(frame).max(axis=2) > 100
    return int(lit.any(axis=0).sum()), int(lit.any(axis=1).sum())


def test_a_conforming_file_keeps_every_frame_and_never_becomes_rgb(tmp_path, monkeypatch):
    path = write_clip(tmp_path / "a.mp4", range(124), tone(5.175))
    monkeypatch.setattr("streamd.prepare.filters._ends", only_sound(filters._ends))
    assert [number_of(rgb(frame)) for frame in decode(prepared(path))] == list(range(124))


def only_sound(ends):
    def checked(frame):
        assert isinstance(frame, av.AudioFrame), "a picture went through a filter"
        return ends(frame)

    return checked


@pytest.mark.parametrize(("fps", "frames"), [(8, 16), (16, 33), (23.976, 48), (25, 50), (30, 90), (60, 120)])
def test_any_frame_rate_keeps_its_true_duration(tmp_path, fps, frames):
    path = write_clip(tmp_path / "a.mp4", range(frames), fps=str(fps))
    numbers = [number_of(rgb(frame)) for frame in decode(prepared(path))]
    assert len(numbers) == round(frames / fps * 24)
    assert all(abs(number + 0.5 - (index + 0.5) * fps / 24) <= 0.65 for index, number in enumerate(numbers))


def test_a_variable_frame_rate_holds_each_frame_for_its_time(tmp_path):
    source = write_clip(tmp_path / "a.mp4", range(48))
    ffmpeg("-i", source, "-vf", "select='not(between(n,10,29))'", "-fps_mode", "vfr", tmp_path / "b.mkv")
    numbers = [number_of(rgb(frame)) for frame in decode(prepared(tmp_path / "b.mkv"))]
    assert numbers == [*range(10), *[9] * 20, *range(30, 48)]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("size", "options", "box"),
    [
        ("640x640", [], (128, 128)),
        ("448x128", [], (224, 64)),
        ("72x128", [], (72, 128)),
        ("161x91", ["-pix_fmt", "yuv444p"], (224, 126)),
        ("128x128", ["-vf", "setsar=2"], (224, 112)),
    ],
)
def test_any_shape_is_letterboxed_never_stretched(tmp_path, size, options, box):
    frame = decode(prepared(lavfi(tmp_path / "a.mp4", red(size), *options)))[0]
    assert (frame.width, frame.height) == (224, 128)
    assert picture_box(frame) == pytest.approx(box, abs=2)


@pytest.mark.parametrize("rotation", [90, 180, 270])
def test_a_phones_rotation_is_applied_as_ffmpeg_applies_it(tmp_path, rotation):
    source, turned = write_clip(tmp_path / "a.mp4", [0b101] * 12), tmp_path / "b.mp4"
    with av.open(source) as reading, av.open(turned, "w") as writing:
        stream = writing.add_stream_from_template(reading.streams.video[0])
        stream.set_display_rotation(rotation)
        for packet in reading.demux():
            if packet.size:
                packet.stream = stream
                writing.mux(packet)
    ffmpeg("-i", turned, tmp_path / "upright.mp4")
    ours, theirs = (rgb(decode(prepared(path))[0]).astype(int) for path in (turned, tmp_path / "upright.mp4"))
    assert np.abs(ours - theirs).mean() < 2 < np.abs(ours - rgb(decode(prepared(source))[0])).mean()


BT709 = ["-colorspace", "bt709", "-color_primaries", "bt709", "-color_trc", "bt709"]
COLOURS = {
    "untagged.mp4": ["-pix_fmt", "yuv420p"],
    "bt709.mp4": ["-vf", "scale=out_color_matrix=bt709,format=yuv420p", *BT709],
    "bt709-large.mp4": ["-vf", "scale=1280:720:out_color_matrix=bt709,format=yuv420p", *BT709],
    "bt709-full.mp4": ["-vf", "scale=out_color_matrix=bt709:out_range=pc,format=yuv420p", "-color_range", "pc", *BT709],
    "bt709-10bit.mov": ["-vf", "scale=out_color_matrix=bt709,format=yuv422p10", "-c:v", "prores", *BT709],
    "jpeg.avi": ["-c:v", "mjpeg", "-q:v", "2", "-pix_fmt", "yuvj420p"],
    "rgb.mkv": ["-c:v", "ffv1", "-pix_fmt", "bgr0"],
    "vp9.webm": ["-pix_fmt", "yuv420p", "-deadline", "realtime"],
    "b-frames.avi": ["-c:v", "mpeg4", "-q:v", "2", "-bf", "2"],
    "interlaced.ts": ["-c:v", "mpeg2video", "-q:v", "2", "-flags", "+ilme+ildct", "-vf", "setfield=tff"],
    "palette.gif": ["-vf", "split[a][b];[a]palettegen[p];[b][p]paletteuse"],
}


@pytest.mark.slow
@pytest.mark.parametrize("name", COLOURS)
@pytest.mark.sampled(4)
def test_colour_is_right_whatever_the_file(tmp_path, name):
    frames = decode(prepared(lavfi(tmp_path / name, red(), *COLOURS[name])))
    assert len(frames) == 24
    assert np.abs(rgb(frames[5])[64, 112].astype(int) - RED).max() <= 5


def test_a_folder_can_say_that_its_untagged_files_are_bt709(tmp_path):
    path = lavfi(tmp_path / "a.mp4", red(), "-vf", "scale=out_color_matrix=bt709,format=yuv420p,setparams=colorspace=2")
    told, untold = (rgb(decode(prepared(MediaFile(path, matrix)))[0])[64, 112] for matrix in ("bt709", "bt601"))
    assert np.abs(told.astype(int) - RED).max() <= 5 < np.abs(untold.astype(int) - RED).max()


def test_a_title_that_is_not_utf8_does_no_harm(tmp_path):
    path = lavfi(tmp_path / "a.avi", red(), "-metadata", "title=Cafe")
    path.write_bytes(path.read_bytes().replace(b"Cafe", b"Caf\xe9"))
    assert len(decode(prepared(path))) == 24


@pytest.mark.slow
def test_hdr_is_tone_mapped(tmp_path):
    source = "color=0x404040:s=224x128:d=1:r=24"
    tags = ["-colorspace", "bt2020nc", "-color_primaries", "bt2020", "-color_trc", "smpte2084"]
    pixel = rgb(decode(prepared(lavfi(tmp_path / "a.mp4", source, "-pix_fmt", "yuv420p10", *tags)))[0])[64, 112]
    # A quarter of the PQ scale is 5 cd/m2, which is darker than the 64 that ignoring the curve would show.
    assert 20 < pixel.min() < 56
    assert np.ptp(pixel) <= 3


def truncated(path, *options):
    whole = lavfi(path.with_stem("whole"), "testsrc2=s=224x128:d=4", "-pix_fmt", "yuv420p", *options).read_bytes()
    path.write_bytes(whole[: len(whole) // 2])


UNREADABLE = {
    "empty.mp4": (lambda path: path.touch(), "empty"),
    "page.mp4": (lambda path: path.write_text("<html>Please sign in</html>"), "not a video"),
    "cut.mp4": (truncated, "cut short"),
    "cut-faststart.mp4": (lambda path: truncated(path, "-movflags", "faststart"), "cut short"),
    "cut.mkv": (truncated, "cut short"),
    "sound.mp4": (lambda path: lavfi(path, "sine=d=1"), "no video"),
    "long.mp4": (lambda path: lavfi(path, red(rate=1, seconds=400)), "longer than 300 s"),
    "gone.mp4": (lambda path: None, "No such file"),
    "list.mp4": (
        lambda path: path.write_text(f"ffconcat version 1.0\nfile {lavfi(path.with_stem('x'), red()).name}\n"),
        "not a video",
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", UNREADABLE)
def test_an_unreadable_file_says_why(tmp_path, name):
    make, cause = UNREADABLE[name]
    make(tmp_path / name)
    with pytest.raises(BadFootage, match=cause):
        prepared(tmp_path / name)


def test_a_file_over_the_size_limit_is_refused(tmp_path):
    with pytest.raises(BadFootage, match="max_clip_megabytes"):
        prepared(write_clip(tmp_path / "a.mp4", range(24)), replace(RECIPE, max_bytes=100))


@pytest.mark.parametrize(
    "text",
    [
        "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{url}/a.ts\n#EXT-X-ENDLIST\n",
        "ffconcat version 1.0\nfile {url}/a.mp4\n",
        '<MPD profiles="urn:mpeg:dash:profile:isoff-on-demand:2011"><BaseURL>{url}/</BaseURL></MPD>',
    ],
)
def test_a_file_cannot_make_streamd_open_a_url(tmp_path, text):
    with socket.create_server(("127.0.0.1", 0)) as server:
        (tmp_path / "a.mp4").write_text(text.format(url=f"http://127.0.0.1:{server.getsockname()[1]}"))
        with pytest.raises(BadFootage, match="not a video"):
            prepared(tmp_path / "a.mp4")
        assert select.select([server], [], [], 0)[0] == []
