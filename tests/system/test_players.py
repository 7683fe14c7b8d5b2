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
from tests.support.players import Ffmpeg, Mpv, StockHlsJs, Vlc, port_keepers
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
