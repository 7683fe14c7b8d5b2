"""An HLS client built on the independent `m3u8` parser, and the draft's rules as assertions."""

import threading
from itertools import pairwise
from urllib.parse import urljoin

import av
import m3u8
import numpy as np

from tests.support.client import fetch
from tests.support.media import ffmpeg


def media_playlist_url(channel, rendition=0):
    url = f"{channel.url}/hls/live.m3u8"
    return urljoin(url, m3u8.loads(fetch(url)[2].decode()).playlists[rendition].uri)


def check_playlist(text):
    """draft-pantos-hls-rfc8216bis-22, sections 4.4 and 6.2."""
    playlist = m3u8.loads(text)
    target, part_target = playlist.target_duration, playlist.part_inf.part_target
    whole = [segment for segment in playlist.segments if segment.uri]
    assert playlist.version >= 6
    assert playlist.playlist_type is None
    assert not playlist.is_endlist
    assert playlist.server_control.can_block_reload == "YES"
    assert playlist.server_control.part_hold_back >= 3 * part_target - 1e-9
    assert sum(segment.duration for segment in whole) >= 3 * target
    assert len(whole) >= 6, "Apple's rule 8.11"
    assert all(int(segment.duration + 0.5) == target for segment in whole)
    assert all(segment.init_section.uri for segment in whole)
    for earlier, later in pairwise(whole):
        assert not later.discontinuity
        step = (later.program_date_time - earlier.program_date_time).total_seconds()
        # A corrected clock may step back, if no two segments then share a date.
        assert step > earlier.duration - 0.002 or step < -len(whole) * target

    from_edge = 0
    for segment in reversed(playlist.segments):
        assert bool(segment.parts) == (from_edge < 3 * target - 1e-3), "parts are listed for three target durations"
        for index, part in enumerate(segment.parts):
            assert part.duration <= part_target
            assert index or part.independent == "YES"
            is_last = segment.uri and index == len(segment.parts) - 1
            assert part.independent == "YES" or is_last or part.duration >= 0.85 * part_target
        if segment.uri and segment.parts:
            assert abs(sum(part.duration for part in segment.parts) - segment.duration) < 1e-3
        from_edge += segment.duration or sum(part.duration for part in segment.parts)
    assert playlist.preload_hint.hint_type == "PART"
    return playlist


def playlist_of(channel):
    return check_playlist(fetch(media_playlist_url(channel))[2].decode())


def check_succession(before, after):
    """What may change between two loads of one playlist."""
    assert after.media_sequence >= before.media_sequence
    assert (after.discontinuity_sequence or 0) >= (before.discontinuity_sequence or 0)
    assert (after.target_duration, after.part_inf.part_target) == (before.target_duration, before.part_inf.part_target)
    assert after.server_control.part_hold_back == before.server_control.part_hold_back
    for old, new in zip(before.segments[after.media_sequence - before.media_sequence :], after.segments, strict=False):
        if old.uri:
            assert (old.uri, old.duration, old.program_date_time) == (new.uri, new.duration, new.program_date_time)
    old_parts, new_parts = ([part.uri for segment in p.segments for part in segment.parts] for p in (before, after))
    if old_parts[-1] in new_parts[:-1]:
        assert new_parts[new_parts.index(old_parts[-1]) + 1] == before.preload_hint.uri


class Recorder:
    """Saves every segment from the oldest listed on, checking each playlist on the way."""

    def __init__(self, channel, path, rendition=0, *, through_pauses=False):
        self.path = path
        self._through_pauses = through_pauses
        self.seconds = 0
        self._url = media_playlist_url(channel, rendition)
        self._stopping = False
        self._error = None
        self._thread = threading.Thread(target=self._run)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *exception):
        self._stopping = True
        self._thread.join()
        if self._error:
            raise self._error

    def _get(self, uri):
        status, _, body = fetch(urljoin(self._url, uri))
        if status == 503 and self._through_pauses:
            status, _, body = fetch(urljoin(self._url, uri))
        assert status == 200, (uri, status)
        return body

    def _run(self):
        try:
            self._begin()
            while not self._stopping:
                self._save(f"?_HLS_msn={self._sequence}")
            self._save(f"?_HLS_msn={self._sequence}")
        except Exception as error:
            self._error = error

    def _begin(self):
        self._playlist = check_playlist(self._get("").decode())
        self._sequence = self._playlist.media_sequence
        self.path.write_bytes(self._get(self._playlist.segments[0].init_section.uri))
        self._save_segments()  # By the next playlist, its oldest segment may have gone from the list.

    def _save(self, query):
        playlist = check_playlist(self._get(query).decode())
        check_succession(self._playlist, playlist)
        self._playlist = playlist
        assert self._sequence >= playlist.media_sequence, "the recorder fell out of the window"
        self._save_segments()

    def _save_segments(self):
        playlist = self._playlist
        with self.path.open("ab") as file:
            for segment in playlist.segments[self._sequence - playlist.media_sequence :]:
                if segment.uri:
                    file.write(self._get(segment.uri))
                    self._sequence, self.seconds = self._sequence + 1, self.seconds + segment.duration

    def check_unbroken(self):
        """It decodes with no error, and both tracks have evenly spaced timestamps."""
        assert ffmpeg("-xerror", "-i", self.path, "-f", "null", "-") == ""
        with av.open(str(self.path)) as container:
            packets = [(packet.stream.type, packet.pts) for packet in container.demux() if packet.size]
        for track, step in (("video", 3750), ("audio", 1024)):
            stamps = [pts for kind, pts in packets if kind == track]
            assert {later - earlier for earlier, later in pairwise(stamps)} == {step}

    def frames(self):
        with av.open(str(self.path)) as container:
            yield from container.decode(video=0)

    def check_sources(self, programme, folder):
        """Each fresh item holds every frame of its source file, once and in order. Returns how many that is."""
        frames = [(frame.pts // 3750, _thumbnail(frame)) for frame in self.frames()]
        aired, found = np.array([thumbnail for _, thumbnail in frames]), 0
        for item in (item for item in programme if item["kind"] == "fresh"):
            with av.open(folder / f"{item['title']}.mp4") as container:
                source = np.array([_thumbnail(frame) for frame in container.decode(video=0)])
            start = item["frame"] - frames[0][0]
            errors = [np.abs(aired[start + shift :][: len(source)] - source).mean(axis=1) for shift in (0, -1, 1)]
            assert errors[0].max() < 3
            # No half second of the clip fits its source better one frame early or late.
            in_place, early, late = (np.convolve(error, np.ones(12), "valid") for error in errors)
            assert (in_place < np.minimum(early, late)).all()
            found += len(source)
        return found


class SimulatedRecorder(Recorder):
    """For a channel on the simulated clock, which waits for it every few seconds."""

    def __init__(self, channel, path):
        super().__init__(channel, path)
        self._channel = channel

    def __enter__(self):
        self._begin()
        self._channel.time.meanwhile = lambda: self._save("")
        return self

    def __exit__(self, *exception):
        self._channel.time.meanwhile = None
        self._save("")


def _thumbnail(frame):
    return frame.reformat(112, 64, "gray", interpolation="AREA", threads=1).to_ndarray().ravel().astype(float)
