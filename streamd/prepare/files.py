"""Decodes the tracks that `MediaInfo` names, on the clip's own timeline."""

from collections.abc import Callable, Iterator
from itertools import chain, islice
from pathlib import Path

import av
from av.container import InputContainer
from av.stream import Stream

from streamd.media.demux import packets
from streamd.prepare import limits
from streamd.prepare.media_info import Joints, MediaInfo, video_file

_UNSPECIFIED = 2
# WebM keeps transparency beside the picture, where FFmpeg's own decoders do not look.
_ALPHA_DECODERS = {"vp8": "libvpx", "vp9": "libvpx-vp9"}
# These store no time for showing a frame, so their frames come out late by the decoder's delay.
_UNTIMED_FORMATS = ("avi", "asf")

Note = Callable[[str], None]
"""Takes a remark for the log about something that does not air as it is in the file."""


def pictures(path: Path, info: MediaInfo, *, roughly: bool = False) -> Iterator[tuple[float, av.VideoFrame]]:
    """Each frame, with its time from the start of the clip. `roughly` is for small stills, in half the time."""
    with video_file(path, info.probed_pixels) as container:
        video = container.streams[info.video_index]
        assert isinstance(video, av.VideoStream) and video.time_base
        decoder, stated_matrix = _decoder(video), video.codec_context.colorspace
        if roughly:
            # Not every B-frame may be skipped: P-frames refer to some. Scaled down, the deblocking makes no difference.
            decoder.skip_frame, decoder.thread_count = "NONREF", 8
            decoder.options = {**decoder.options, "skip_loop_filter": "all"}
        wanted = islice(_shifted(container, video, info), info.skipped_packets, None)
        delay, time = None if container.format.name in _UNTIMED_FORMATS else 0, -info.frame_seconds
        for frame in chain.from_iterable(map(decoder.decode, wanted)):
            limits.check_size(frame.width, frame.height)
            if frame.colorspace == _UNSPECIFIED:
                frame.colorspace = stated_matrix  # Some decoders ignore what the container says.
            if (stamp := frame.best_effort_timestamp) is None:
                time += info.frame_seconds
            else:
                delay = stamp if delay is None else delay
                time = float((stamp - delay) * video.time_base)
            yield time, frame


def sound(path: Path, info: MediaInfo, note: Note = lambda remark: None) -> Iterator[av.AudioFrame]:
    """The sound, timed from the first picture. A file without any yields nothing."""
    if info.sound_index is None:
        return
    with video_file(path, info.probed_pixels) as container:
        audio = container.streams[info.sound_index]
        assert isinstance(audio, av.AudioStream)
        for packet in _shifted(container, audio, info):
            # Within a PES packet FFmpeg counts time at the file's first sample rate, which may have changed since.
            if packet.pos is None and container.format.name == "mpegts":
                packet.pts = packet.dts = None
            try:
                yield from audio.codec_context.decode(packet)
            except av.InvalidDataError:
                note("some of its sound is damaged, and is left out")


def _decoder(video: av.VideoStream) -> av.VideoCodecContext:
    decoder = video.codec_context
    if decoder.name in _ALPHA_DECODERS and any(key.lower() == "alpha_mode" for key in video.metadata):
        with_alpha = av.CodecContext.create(_ALPHA_DECODERS[decoder.name], "r")
        assert isinstance(with_alpha, av.VideoCodecContext)
        decoder = with_alpha
    decoder.options = {"max_pixels": str(limits.MAX_PIXELS)}
    decoder.thread_count = 2
    decoder.thread_type = "AUTO"
    return decoder


def _shifted(container: InputContainer, track: Stream, info: MediaInfo) -> "Iterator[av.Packet[Stream]]":
    """The track's packets with the clip's times, and last the empty one that drains a decoder."""
    assert track.time_base
    joints, shifts = Joints(container), (round(shift / track.time_base) for shift in info.shifts)
    shift = next(shifts)
    for packet in packets(container, track):
        if not packet.size:
            continue
        if joints.is_at(packet):
            shift = next(shifts, shift)
        packet.pts, packet.dts = (None if stamp is None else stamp + shift for stamp in (packet.pts, packet.dts))
        yield packet
    last: av.Packet[Stream] = av.Packet()
    last.time_base = track.time_base
    yield last
