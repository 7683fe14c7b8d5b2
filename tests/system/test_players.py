"""Real players with their default settings, through restarts of the daemon."""

import contextlib
import shutil
import signal
import socket
import time

import pytest

from tests.conftest import require
from tests.support.browser import Viewer
from tests.support.channel import SMALL, Channel, rehearsal
from tests.support.cuts import cutting
from tests.support.players import Ffmpeg, Mpv, Shaka, StockHlsJs, Vlc, port_keepers
from tests.support.programs import MediaMtx
from tests.support.relay import Relay
from tests.support.shows import NIGHT, show_table
from tests.support.waiting import wait_for


def play(players, seconds):
    """Until each has played that much more of both picture and sound."""
    for player, before in [(player, player.played) for player in players]:

        def has_played(player=player, before=before):
            assert not player.gave_up, f"{type(player).__name__} gave up: {player.log}"
            return all(now >= then + seconds for now, then in zip(player.played, before, strict=True))

        wait_for(has_played, describe=lambda player=player: f"{type(player).__name__}: {player.played} {player.log}")


def port_of(channel):
    return int(channel.url.rsplit(":", 1)[1])


@pytest.mark.timeout(300)
@pytest.mark.parametrize(
    ("rounds", "subtitles"), [(1, False), (1, True), pytest.param(5, False, marks=pytest.mark.long)]
)
@pytest.mark.sampled(1)
def test_cuts_pass_and_a_restart_is_only_a_stall_to_ffmpeg_mpv_vlc_and_hls_js(tmp_path, browser, rounds, subtitles):
    require(shutil.which("mpv") and shutil.which("vlc"), "mpv and VLC")
    show = show_table(tmp_path, "night", NIGHT) if subtitles else ""
    with Channel(tmp_path, SMALL + show + rehearsal()) as channel, contextlib.ExitStack() as stack:
        playlist = f"{channel.url}/hls/live.m3u8"
        players = [stack.enter_context(StockHlsJs(browser, playlist))]
        players += [stack.enter_context(kind(tmp_path, playlist)) for kind in (Ffmpeg, Mpv, Vlc)]
        with cutting(channel, (0.05, 0.5)):
            play(players, 3)
        for how, pause in [(signal.SIGKILL, 2), (signal.SIGTERM, 0)] * rounds:
            channel.stop(how)
            assert ("stays open for up to 10 s" in channel.log) == (how == signal.SIGTERM)
            time.sleep(pause)  # The pause is the fault under test.
            channel.start()
            play(players, 5)  # More than any of them can have had left from the last run.
    wait_for(lambda: not port_keepers(port_of(channel)))


@pytest.mark.long
@pytest.mark.usefixtures("mediamtx")
def test_a_hundred_cuts_stall_no_player_and_none_logs_an_error(tmp_path, browser):
    require(Shaka.LIBRARY.exists(), "Shaka Player, which make test-long fetches")
    with Channel(tmp_path, SMALL + rehearsal()) as channel, contextlib.ExitStack() as stack:
        playlist = f"{channel.url}/hls/live.m3u8"
        channel.wait_for_kind("fresh")
        puller = stack.enter_context(MediaMtx(tmp_path, f"  pulled:\n    source: {playlist}"))
        puller.wait_for_log(r"path pulled.* 2 tracks")
        ffmpeg = stack.enter_context(Ffmpeg(tmp_path, playlist))
        pages = [stack.enter_context(kind(browser, playlist)) for kind in (StockHlsJs, Shaka)]
        play([ffmpeg, *pages], 3)
        # What they said while they started is not about cuts.
        logged = [len(ffmpeg.log), len(puller.log)]
        for page in pages:
            page.page.evaluate("stalls = errors.length = 0")
        with cutting(channel, (0.1, 0.9)) as cuts:
            while len(cuts) < 100:
                play([ffmpeg, *pages], 1)
        play([ffmpeg, *pages], 3)
        assert [page.page.evaluate("[stalls, errors]") for page in pages] == [[0, []], [0, []]]
        assert (ffmpeg.log[logged[0] :], puller.log[logged[1] :]) == ("", "")


def test_vlc_plays_on_when_a_restart_comes_between_its_playlist_and_a_segment(tmp_path):
    require(shutil.which("vlc"), "VLC")
    with (
        Channel(tmp_path, SMALL + rehearsal()) as channel,
        Relay(channel.port) as relay,
        Vlc(tmp_path, f"{relay.url}/hls/live.m3u8") as vlc,
    ):
        play([vlc], 1)
        relay.hold(".m4s")
        wait_for(relay.is_holding.is_set)
        channel.stop()
        channel.start()
        relay.released.set()
        play([vlc], 12)  # More than the first playlist held.


def test_the_viewer_page_leaves_no_process_and_no_open_port_behind(tmp_path, browser):
    with Channel(tmp_path, SMALL + rehearsal()) as channel, Viewer(browser, f"{channel.url}/?transport=hls") as viewer:
        viewer.watch(24)
        assert not port_keepers(port_of(channel))
        channel.stop(signal.SIGKILL)
        socket.create_server(("127.0.0.1", port_of(channel))).close()
