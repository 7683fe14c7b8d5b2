"""The viewer port between two runs: with a real keeper, and with a stand-in for systemd's store."""

import asyncio
import contextlib
import os
import socket
import subprocess
import sys

import pytest

from streamd.system import held_port
from streamd.system.held_port import held_for_players
from streamd.system.ports import CannotListen, bind
from tests.support.players import port_keepers
from tests.support.ports import free_port
from tests.support.waiting import wait_for

HOST = "127.0.0.1"


async def run_once(seconds=60, *, stays=True):
    """A run that had a player, who `stays` to its end or does not. Returns its port and its keeper."""
    present = True
    with bind(HOST, 0, "--port") as listener:
        port = listener.getsockname()[1]
        async with held_for_players(listener, lambda: present, seconds):
            (keeper,) = await asyncio.to_thread(wait_for, lambda: port_keepers(port))
            with pytest.raises(CannotListen, match="is taken"):
                await asyncio.to_thread(bind, HOST, port, "--port")
            present = stays
    return port, keeper


def wait_until_free(port):
    def can_bind():
        with contextlib.suppress(OSError), socket.create_server((HOST, port)):
            return True

    # A process that is ending loses its command line before its sockets.
    wait_for(lambda: not port_keepers(port) and can_bind())


async def test_the_next_run_gets_the_port_with_the_players_who_waited_and_the_keeper_ends():
    port, keeper = await run_once()
    assert keeper.environ().keys() <= {"LC_CTYPE"}
    with socket.create_connection((HOST, port)) as player:
        player.sendall(b"GET")
        with bind(HOST, port, "--port") as listener, listener.accept()[0] as connection:
            assert connection.recv(3) == b"GET"
            assert not listener.get_inheritable()
    wait_until_free(port)


async def test_the_next_run_may_listen_on_another_address():
    port, _ = await run_once()
    with socket.create_connection((HOST, port)), bind("0.0.0.0", port, "--port") as listener:
        assert listener.getsockname() == ("0.0.0.0", port)
    wait_until_free(port)


@pytest.mark.slow
@pytest.mark.parametrize(("seconds", "stays", "connects"), [(1, True, True), (600, True, False), (600, False, True)])
async def test_the_port_is_let_go_when_time_is_up_or_no_player_comes_or_none_was_left(seconds, stays, connects):
    port, _ = await run_once(seconds, stays=stays)
    with socket.socket() as client:
        if connects:
            client.connect_ex((HOST, port))
        wait_until_free(port)


@pytest.mark.parametrize(("seconds", "present", "store"), [(10, False, "0"), (0, True, "0"), (10, True, "1")])
async def test_there_is_no_keeper_without_a_player_or_if_turned_off_or_under_systemd(
    monkeypatch, seconds, present, store
):
    monkeypatch.setenv("FDSTORE", store)
    started = []
    monkeypatch.setattr(held_port.socket, "socketpair", lambda: started.append(1) or pytest.fail("a keeper"))
    with bind(HOST, 0, "--port") as listener:
        async with held_for_players(listener, lambda: present, seconds):
            await asyncio.sleep(0)  # The first check needs one turn of the loop.
    assert not started


RUN = """
import os, sys
from streamd.system.ports import bind_viewer_port
if stored := int(sys.argv[3]):
    os.dup2(stored, 3)
    if stored != 3:
        os.close(stored)
    os.environ.update(LISTEN_PID=str(os.getpid()), LISTEN_FDS="1", LISTEN_FDNAMES="viewer-port")
bind_viewer_port(sys.argv[1], int(sys.argv[2]))
assert "LISTEN_FDS" not in os.environ
"""


def run_as_a_unit(notify, host, port, stored=None):
    """Does systemd's part, as sd_notify(3) describes it. Returns the socket that is in the store afterwards."""
    environment = {**os.environ, "FDSTORE": "1", "NOTIFY_SOCKET": notify.getsockname()}
    passed = [stored.fileno()] if stored else []
    command = [sys.executable, "-c", RUN, host, str(port), str(sum(passed))]
    with subprocess.Popen(command, env=environment, pass_fds=passed) as run:
        while True:
            message, descriptors, *_ = socket.recv_fds(notify, 4096, 1)
            if stored and message.startswith((b"FDSTOREREMOVE=1", b"FDSTORE=1")):
                stored.close()
            if message == b"FDSTORE=1\nFDNAME=viewer-port":
                assert run.wait() == 0
                return socket.socket(fileno=descriptors[0])
            for barrier in descriptors:
                os.close(barrier)


def test_under_systemd_the_port_is_stored_taken_back_and_replaced_when_the_address_changes(tmp_path):
    port = free_port()
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as notify:
        notify.bind(str(tmp_path / "notify"))
        notify.settimeout(30)
        stored = run_as_a_unit(notify, HOST, port)
        with socket.create_connection((HOST, port)) as player:
            stored = run_as_a_unit(notify, HOST, port, stored)
            with stored.accept()[0] as connection:
                assert connection.getpeername() == player.getsockname()
        with run_as_a_unit(notify, "0.0.0.0", port, stored) as stored:
            assert stored.getsockname() == ("0.0.0.0", port)
