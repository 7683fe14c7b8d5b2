"""The whole way from footage to GOPs."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

import av

from streamd.media.caption import Caption
from streamd.media.footage import MediaFile, RawSource
from streamd.media.format import SAMPLE_RATE, Gop, split_into_gops
from streamd.prepare.caption import captioned
from streamd.prepare.clip_sound import ClipSound
from streamd.prepare.encoder import encode_gops
from streamd.prepare.errors import BadFootage, ReadFailed
from streamd.prepare.files import Note
from streamd.prepare.material import Material, from_file, from_memory
from streamd.prepare.picture import conform, retime
from streamd.prepare.tasks import Recipe

MIN_CLIP_SECONDS = 0.5
"""Shorter, and a clip would be an HLS segment whose duration rounds to nothing."""
NO_MEMORY = "it needs more memory than the worker may use; scale it down, or raise the limit"

OnFrame = Callable[[av.VideoFrame, int], None]
"""Is shown each source frame that will air, before it is conformed, and told how many frames the clip will have."""


def prepare(
    source: MediaFile | RawSource,
    recipe: Recipe,
    *,
    caption: Caption | None = None,
    skip_first_frame: bool = False,
    stretch: float = 1,
    fill: bool = False,
    takes_slow_preset: Callable[[int], bool] = lambda frames: False,
    by_part: bool = False,
    on_frame: OnFrame = lambda frame, count: None,
    on_defect: Note = lambda defect: None,
    note: Note = lambda remark: None,
) -> Iterator[Gop]:
    """Raises BadFootage, possibly after some GOPs. With `by_part`, each also comes a few times before it is whole."""
    try:
        material = from_file(source, recipe, note) if isinstance(source, MediaFile) else from_memory(source)
        if material.defect:
            on_defect(material.defect)
        skipped = material.frame_seconds if skip_first_frame else 0
        yield from _encode(
            material, skipped, stretch, fill, recipe, caption, takes_slow_preset, by_part, on_frame, on_defect, note
        )
    except MemoryError as error:
        raise BadFootage(NO_MEMORY) from error
    except av.FFmpegError as error:
        raise BadFootage(f"it cannot be decoded: {error.strerror or error}") from error
    except OSError as error:
        raise ReadFailed.of(error) from error


def _encode(
    material: Material,
    skipped: float,
    stretch: float,
    fill: bool,
    recipe: Recipe,
    caption: Caption | None,
    takes_slow_preset: Callable[[int], bool],
    by_part: bool,
    on_frame: OnFrame,
    on_defect: Note,
    note: Note,
) -> Iterator[Gop]:
    format, seconds = recipe.format, material.seconds - skipped
    count, step = round(seconds * format.fps), format.samples_per_frame
    if count < MIN_CLIP_SECONDS * format.fps or seconds > recipe.max_seconds + 1 / format.fps:
        raise BadFootage(f"it lasts {seconds:.2f} s; a clip must last {MIN_CLIP_SECONDS} to {recipe.max_seconds:g} s")
    lead_in = round(skipped * SAMPLE_RATE)
    aired = round(count * stretch)

    sound = ClipSound(
        material, range(lead_in, lead_in + count * step), aired * step, recipe.loudness_lufs, on_defect, note
    )

    # Slow motion starts from the footage's own frames, since those that a higher rate repeats would make it stutter.
    rate = format.fps if aired == count else min(max(round(1 / material.frame_seconds), 2), format.fps)
    taken = round(seconds * rate)

    def shown() -> Iterator[av.VideoFrame]:
        for frame in retime(((time - skipped, frame) for time, frame in material.pictures), taken, rate):
            on_frame(frame, aired)
            yield frame

    frames = conform(shown(), format, material.pixel_aspect, material.untagged_matrix, fill=fill)
    if aired != count:
        from streamd.prepare.motion import slowed

        frames = slowed(frames, taken, aired)
    if caption:
        frames = captioned(frames, caption, format, aired, note)
    spans = deque(split_into_gops(aired, format.fps))
    # The decoder and the encoder leave a core free while they start.
    with ThreadPoolExecutor(1, "sound") as thread:
        first, pcm = thread.submit(sound.pcm, 0, spans[0].stop * step), None
        for video in encode_gops(frames, aired, format, slow=takes_slow_preset(aired), by_part=by_part):
            span = spans[0]
            pcm = pcm or (sound.pcm(span.start * step, span.stop * step) if span.start else first.result())
            gop = Gop(video, pcm, len(span) - len(video[0]))
            if not gop.missing_frames:
                spans.popleft()
                pcm = None
            if arriving := material.arriving:
                if not spans:
                    arriving.wait_until_whole()
                if arriving.defect:
                    on_defect(arriving.defect)
            yield gop
