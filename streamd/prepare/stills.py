"""Single pictures from video: a frame to chain from, small JPEGs, and a contact sheet."""

import io
from collections.abc import Mapping
from pathlib import Path

import av
from av.container import InputContainer
from av.video.reformatter import Interpolation
from PIL import Image, ImageDraw

from streamd.media.demux import packets
from streamd.media.fonts import font
from streamd.prepare.picture import may_be_transparent

# swscale's default way to RGB is a little too dark, which would add up from link to link of a chain.
_EXACT = Interpolation.BICUBIC | Interpolation.ACCURATE_RND | Interpolation.FULL_CHR_H_INT
_COLUMNS, _ROWS, _TILE_WIDTH = 4, 3, 400


def as_image(frame: av.VideoFrame) -> Image.Image:
    format = "rgba" if may_be_transparent(frame.format) else "rgb24"
    return on_black(Image.fromarray(frame.reformat(format=format, interpolation=_EXACT).to_ndarray()))


def on_black(image: Image.Image) -> Image.Image:
    """In RGB, whatever its mode."""
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "black"), image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")


def as_png(frame: av.VideoFrame) -> bytes:
    as_image(frame).save(file := io.BytesIO(), "PNG", compress_level=1)
    return file.getvalue()


def as_jpeg(frame: av.VideoFrame, width: int) -> bytes:
    height = max(1, round(width * frame.height / frame.width))
    small = frame.reformat(width, height, "rgb24", interpolation="AREA", threads=1)
    Image.fromarray(small.to_ndarray()).save(file := io.BytesIO(), "JPEG", quality=80)
    return file.getvalue()


def open_clip(clip_file: Path) -> InputContainer:
    return av.open(f"file:{clip_file}", format="mp4", options={"probesize": "32", "analyzeduration": "0"})


def keyframe_before(container: InputContainer, part: float) -> av.VideoFrame:
    """`part` is of the clip's length."""
    video = container.streams.video[0]
    container.seek(int(part * (video.duration or 0)), stream=video)
    keyframe = next(packets(container, video), None)
    return [*video.decode(keyframe), *video.decode(None)][0]


def middle_frame(clip_file: Path) -> av.VideoFrame:
    """It stands for the clip, since many fade in."""
    with open_clip(clip_file) as container:
        return keyframe_before(container, 0.5)


def contact_sheet(clip_file: Path) -> Image.Image:
    """Twelve frames from first to last, each with its time."""
    with av.open(str(clip_file)) as container:
        video, tiles = container.streams.video[0], _COLUMNS * _ROWS
        size = _TILE_WIDTH, _TILE_WIDTH * video.height // video.width
        places = {round(tile * (video.frames - 1) / (tiles - 1)): tile for tile in range(tiles)}
        sheet = Image.new("RGB", (size[0] * _COLUMNS, size[1] * _ROWS))
        for index, frame in enumerate(container.decode(video)):
            if index in places:
                picture = _labelled(as_image(frame).resize(size), f"{frame.time:.2f} s", 14)
                row, column = divmod(places[index], _COLUMNS)
                sheet.paste(picture, (column * size[0], row * size[1]))
    return sheet


def comparison_sheet(clip_files: Mapping[str, Path]) -> Image.Image:
    """The middle frame of each, with its label. They keep their full size, since a smaller one would hide the blur."""
    pictures = [_labelled(as_image(middle_frame(file)), label, 32) for label, file in clip_files.items()]
    (width, height), columns = pictures[0].size, min(len(pictures), 2)
    sheet = Image.new("RGB", (width * columns, height * -(-len(pictures) // columns)))
    for place, picture in enumerate(pictures):
        sheet.paste(picture, (place % columns * width, place // columns * height))
    return sheet


def _labelled(picture: Image.Image, label: str, points: int) -> Image.Image:
    ImageDraw.Draw(picture).text(
        (8, picture.height - 6), label, "white", font(points), "ld", stroke_width=2, stroke_fill="black"
    )
    return picture
