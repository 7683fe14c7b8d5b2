"""Playlists, fragments and blocking requests, with the test publishing each part itself."""

import asyncio
import io
from dataclasses import replace
from itertools import pairwise

import aiohttp
import av
import numpy as np
import pytest
from aiohttp import web
from aiohttp.test_utils import TestClient, TestServer
from hypothesis import given, settings
from hypothesis import strategies as st

from streamd.deliver.hls import output, plain_players
from streamd.deliver.hls.output import HlsOutput
from streamd.deliver.hls.parts import PartBuilder
from streamd.deliver.hls.routes import HlsRoutes
from streamd.media import h264
from streamd.media.format import split_into_gops
from streamd.playout.chunks import cut_points, split_into_chunks, split_into_parts
from streamd.playout.feed import Chunk
from streamd.playout.slate import make_slate
from streamd.playout.sound import SoundEncoder
from streamd.store.sequences import Start
from tests.support.hls import check_playlist, check_succession
from tests.support.media import FORMAT
from tests.support.waiting import wait_for

SLATE = make_slate(FORMAT, "Test")
PLAYLIST = "/hls/128p/media.m3u8"


class Origin:
    def __init__(self, lengths, discontinuity=0, sequence=100, frame=240):
        self.hls = HlsOutput(FORMAT, SLATE, Start(discontinuity, sequence))
        self._parts = self._cut(lengths, sequence, frame)

    def _cut(self, lengths, first_sequence, frame):
        """A length may be a pair: the GOP's frames, and the number of the cut point that is used."""
        aac, builder = SoundEncoder("aac"), PartBuilder(FORMAT)
        for sequence, length in enumerate(lengths, first_sequence):
            frames, cut = length if isinstance(length, tuple) else (length, 99)
            end = [*sorted(cut_points(frames, 24)), frames][:cut][-1]
            for span in (span for span in split_into_chunks(frames, 24) if span.stop <= end):
                sound = aac.encode(np.zeros((len(span) * 2000, 2), np.int16), frame * 2000)
                video, place = (SLATE.video[0][span.start : span.stop],), (span.start, frames - span.stop)
                yield from builder.add(
                    Chunk(sequence, frame, frame / 24, 1.8e9 + frame / 24, video, sound, (), 0, *place)
                )
                frame += len(span)

    def publish(self, parts=1):
        for _ in range(parts):
            self.air_time, segment, part = next(self._parts)
            self.hls.publish(segment, part)
        return self

    def playlists(self):
        """One after each of the parts that are left."""
        for _, segment, part in self._parts:
            self.hls.publish(segment, part)
            yield self.playlist

    @property
    def playlist(self):
        return check_playlist(self.hls.playlist(0).decode())


def test_the_short_part_comes_first_and_each_is_due_at_its_first_frame():
    assert [len(part) for part in split_into_parts(21, 24)] == [3, 6, 6, 6]
    origin = Origin([21, 24])
    assert [origin.publish().air_time * 24 for _ in range(6)] == pytest.approx([240, 243, 249, 255, 261, 267])


@pytest.mark.slow
@settings(max_examples=15)
@given(st.lists(st.integers(12, 130), min_size=4, max_size=8))
def test_every_playlist_follows_the_rules_whatever_the_clip_lengths(clips):
    lengths = [len(gop) for frames in clips for gop in split_into_gops(frames, 24)]
    origin = Origin([24] * 7 + lengths).publish(28)
    before = origin.playlist
    for _ in range(sum(len(split_into_parts(frames, 24)) for frames in lengths)):
        after = origin.publish().playlist
        check_succession(before, after)
        before = after
    assert before.part_inf.part_target == 0.25


@settings(max_examples=10)
@given(st.lists(st.tuples(st.integers(12, 24), st.integers(1, 8) | st.just(1)), min_size=5, max_size=50))
def test_cuts_keep_the_rules_and_every_frame_decodes(cuts):
    origin = Origin([24] * 7 + cuts + [24]).publish(28)
    for before, after in pairwise(origin.playlists()):
        check_succession(before, after)
    parts = [part for segment in origin.hls.window.segments for part in segment.parts]
    with av.open(io.BytesIO(origin.hls.init_segments[0] + b"".join(part.data[0] for part in parts))) as container:
        stamps = [frame.pts for frame in container.decode(video=0)]
    assert stamps == list(range(stamps[0], stamps[0] + 3750 * sum(part.frames for part in parts), 3750))


@pytest.mark.parametrize(
    ("chunks", "frames"), [(1, [27]), (2, [30]), (3, [12, 24]), (4, [15, 24]), (5, [18, 24]), (7, [24, 24])]
)
def test_a_segment_ends_at_the_first_keyframe_after_half_a_second(chunks, frames):
    *_, playlist = Origin([24] * 7 + [(24, chunks), 24]).publish(28).playlists()
    assert [round(24 * segment.duration) for segment in playlist.segments[7:]] == frames


@pytest.mark.parametrize("gop", [24, 21, (24, 4)])
def test_a_segments_length_is_listed_with_its_last_part(gop):
    for playlist in Origin([24] * 7 + [gop, 24]).publish(28).playlists():
        if len(playlist.segments) == 8:
            last_listed = playlist.segments[7]
    assert last_listed.duration == pytest.approx(sum(part.duration for part in last_listed.parts))


def test_a_lost_gop_starts_the_playlist_anew_at_a_higher_number():
    builder, numbers = PartBuilder(FORMAT), []
    for sequence, frame, frames in [(5, 0, 3), (6, 3, 24), (7, 27, 24), (9, 75, 24)]:
        chunk = Chunk(sequence, frame, 0, 0, (SLATE.video[0][:frames],), (), frames_after=24 - frames)
        numbers += [segment.sequence for _, segment, _ in builder.add(chunk)]
    assert list(dict.fromkeys(numbers)) == [5, 6, 9]


def test_a_run_of_cuts_leaves_the_playlist_long_enough_and_bounded():
    *_, playlist = (origin := Origin([24] * 7 + [(24, 1)] * 200).publish(28)).playlists()
    assert sum(segment.duration or 0 for segment in playlist.segments) in (6, 6.5)
    assert len(origin.hls.window.parts) <= 20 * 8


@pytest.mark.parametrize(("profile", "codec", "rest"), [("baseline", "42c0", b""), ("high", "6400", b"\xfd\xf8\xf8\0")])
def test_the_playlist_and_the_decoder_record_name_the_profile(profile, codec, rest):
    format = replace(FORMAT, profile=profile)
    hls = HlsOutput(format, slate := make_slate(format, "Test"), Start())
    with av.open(io.BytesIO(hls.init_segments[0])) as container:
        record = container.streams.video[0].codec_context.extradata
    assert f'CODECS="avc1.{codec}' in hls.multivariant.decode()
    assert (record[1:3].hex(), record.partition(h264.parameter_sets(slate.video[0][0])[1])[2]) == (codec, rest)


def test_a_restart_is_marked_by_the_count_and_never_by_the_tag_that_stops_vlc():
    playlist = Origin([24] * 20, discontinuity=3).publish(28).playlist
    assert (playlist.discontinuity_sequence, playlist.segments[0].discontinuity) == (3, False)


def test_the_initialisation_segment_keeps_its_name_for_as_long_as_its_contents():
    wider = replace(FORMAT, renditions=(replace(FORMAT.renditions[0], width=256),))
    first, second, third = (HlsOutput(each, make_slate(each, "Test"), Start()) for each in (FORMAT, FORMAT, wider))
    assert first.token != second.token
    assert first.init_token == second.init_token != third.init_token


@pytest.mark.parametrize("ticks", [2**31, 2**32, 2**33])
def test_nothing_happens_when_the_timeline_passes_a_power_of_two(ticks):
    first = ticks // 3750 - 48
    hls = Origin([24] * 5, frame=first).publish(20).hls
    data = hls.init_segments[0] + b"".join(part.data[0] for segment in hls.window.segments for part in segment.parts)
    with av.open(io.BytesIO(data)) as container:
        frames = list(container.decode())
    assert [f.pts for f in frames if isinstance(f, av.VideoFrame)] == [(first + n) * 3750 for n in range(120)]
    assert {b.pts - a.pts for a, b in pairwise(f for f in frames if isinstance(f, av.AudioFrame))} == {1024}


@pytest.fixture
async def served():
    origin = Origin([24] * 60)
    app = web.Application()
    app.add_routes(HlsRoutes(origin.hls).table())
    async with TestClient(TestServer(app)) as client:
        yield origin, client


async def held(client, path):
    """A request that has been overtaken by later ones, and so is being held."""
    request = asyncio.ensure_future(client.get(path))
    for _ in range(3):
        await client.get(PLAYLIST)
    assert not request.done()
    return request


async def test_warming_up_is_a_503_that_nobody_caches(served):
    _, client = served
    for path in ("/hls/live.m3u8", PLAYLIST):
        response = await client.get(path)
        assert (response.status, response.headers["Cache-Control"]) == (503, "no-store")


@pytest.mark.parametrize(
    ("query", "parts_needed"),
    [
        ("_HLS_msn=107&_HLS_part=1", 1),
        ("_HLS_msn=107", 3),
        ("_HLS_msn=107&_HLS_part=4", 4),
        ("_HLS_msn=109&_HLS_part=0", 8),
    ],
)
async def test_a_blocking_reload_waits_for_exactly_what_it_names(served, query, parts_needed):
    origin, client = served
    origin.publish(29)
    origin.publish(parts_needed - 1)
    request = await held(client, f"{PLAYLIST}?{query}")
    origin.publish()
    response = await request
    assert await response.read() == origin.hls.playlist(0)
    assert (response.headers["Cache-Control"], response.headers["Content-Encoding"]) == ("max-age=6", "gzip")


@pytest.mark.parametrize(
    ("query", "status"),
    [
        ("_HLS_msn=3", 200),
        ("_HLS_part=1", 400),
        ("_HLS_msn=110", 400),
        ("_HLS_msn=107&_HLS_part=13", 400),
        ("_HLS_msn=-1", 400),
        ("_HLS_msn=²", 400),
        ("_HLS_msn=108", 503),
    ],
)
async def test_other_blocking_reloads_get_the_drafts_answers(served, monkeypatch, query, status):
    monkeypatch.setattr(output, "BLOCK_SECONDS", 0.05)
    origin, client = served
    origin.publish(29)
    response = await client.get(f"{PLAYLIST}?{query}")
    assert (response.status, response.headers["Access-Control-Allow-Origin"]) == (status, "*")


async def test_the_hinted_part_is_held_until_it_is_whole_and_no_other_is(served):
    origin, client = served
    hint = f"/hls/128p/{origin.publish(28).playlist.preload_hint.uri}"
    assert (await client.get(hint.replace("part28", "part29"))).status == 404
    assert (await client.get(hint.replace(origin.hls.token, "0badc0de"))).status == 404
    request = await held(client, hint)
    origin.publish()
    assert await (await request).read() == origin.hls.window.segments[-1].parts[0].data[0]


async def test_the_hinted_part_is_served_though_a_cut_puts_it_in_the_next_segment():
    origin, app = Origin([24] * 7 + [(24, 3), 24]).publish(30), web.Application()
    app.add_routes(HlsRoutes(origin.hls).table())
    async with TestClient(TestServer(app)) as client:
        hinted = await held(client, f"/hls/128p/{origin.playlist.preload_hint.uri}")
        reload = await held(client, f"{PLAYLIST}?_HLS_msn=107&_HLS_part=2")
        origin.publish()
        assert await (await hinted).read() == origin.hls.window.segment(108).parts[0].data[0]
        assert await (await reload).read() == origin.hls.playlist(0)


async def test_a_segment_is_its_parts_and_outlives_its_listing(served):
    origin, client = served
    segment = origin.publish(29).playlist.segments[-2]
    parts = [await (await client.get(f"/hls/128p/{part.uri}")).read() for part in segment.parts]
    origin.publish(4 * 24)
    assert await (await client.get(f"/hls/128p/{segment.uri}")).read() == b"".join(parts)
    origin.publish(4 * 20)
    assert (await client.get(f"/hls/128p/{segment.uri}")).status == 404


async def test_only_vlc_gets_a_stand_in_for_a_segment_of_the_last_run_and_no_cache_keeps_it(served):
    origin, client = served
    oldest, lost = f"/hls/128p/{origin.publish(29).playlist.segments[0].uri}", "/hls/128p/0badc0de-42.m4s"
    response = await client.get(lost, headers={"User-Agent": "VLC/3.0.24 LibVLC/3.0.24"})
    assert await response.read() == await (await client.get(oldest)).read()
    assert response.headers["Cache-Control"] == "no-store"
    assert (await client.get(lost, headers={"User-Agent": "Lavf/59.27.100"})).status == 404


@pytest.mark.parametrize(
    ("headers", "present"),
    [
        ({"User-Agent": "Lavf/59.27.100"}, True),
        ({"User-Agent": "Lavf/59.27.100", "Connection": "close"}, True),
        ({"User-Agent": "libmpv"}, True),
        ({"User-Agent": "VLC/3.0.21 LibVLC/3.0.21"}, True),
        ({"User-Agent": "Mozilla/5.0"}, True),
        ({"User-Agent": "Mozilla/5.0", "Streamd-Page": "1"}, False),
        ({"User-Agent": "curl/7.88.1"}, False),
    ],
)
async def test_only_a_player_that_would_give_up_counts_and_only_while_it_reloads(served, monkeypatch, headers, present):
    origin, client = served
    origin.publish(29)
    await (await client.get(PLAYLIST, headers=headers)).read()
    assert origin.hls.plain_players.present() == present
    monkeypatch.setattr(plain_players, "RELOAD_SECONDS", 0)
    assert not origin.hls.plain_players.present()


async def test_a_player_that_hangs_up_has_left_at_once(served, monkeypatch):
    monkeypatch.setattr(plain_players, "RELOAD_SECONDS", 3600)
    origin, client = served
    origin.publish(29)
    async with aiohttp.ClientSession(headers={"User-Agent": "Lavf"}) as player:
        await (await player.get(client.make_url(PLAYLIST))).read()
        assert origin.hls.plain_players.present()
    await asyncio.to_thread(wait_for, lambda: not client.server.runner.server.connections)
    assert not origin.hls.plain_players.present()
