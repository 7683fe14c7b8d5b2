"""Chat in real time: a real IRC server over TLS, and a flood."""

import contextlib
import socket
import ssl

from tests.conftest import require
from tests.support.background import BackgroundLoop
from tests.support.channel import SMALL, Channel, rehearsal
from tests.support.chat import Twitch, flood
from tests.support.hls import Recorder
from tests.support.programs import INSPIRCD, InspIrcd


def chat(channel, state):
    return channel.wait(lambda status: status["chat"][0]["state"] == state)["chat"][0]


@contextlib.contextmanager
def chatter(server, nick):
    """Yields a function that says a line in #slowlakes, and one that waits for the server's next ping."""
    tls = ssl.create_default_context(cafile=server.cert)
    with tls.wrap_socket(socket.create_connection(("127.0.0.1", server.port), 20), server_hostname="127.0.0.1") as link:
        lines = link.makefile()

        def until(word):
            while word not in (line := lines.readline()):
                assert line
            return line

        link.sendall(f"NICK {nick}\r\nUSER {nick} 0 * :Test\r\n".encode())
        until(" 001 ")
        link.sendall(b"JOIN #slowlakes\r\n")
        until(" 366 ")
        yield (
            lambda text: link.sendall(f"PRIVMSG #slowlakes :{text}\r\n".encode()),
            lambda: link.sendall(until("PING").replace("PING", "PONG").encode()),
        )


def test_a_real_irc_server_over_verified_tls_brings_prompts_also_after_its_restart(tmp_path):
    require(INSPIRCD, "inspircd")
    with InspIrcd(tmp_path) as server:
        table = f'[[chat]]\nkind = "twitch"\nurl = "ircs://127.0.0.1:{server.port}"\n'
        tables = f'{table}channel = "slowlakes"\nca_file = "{server.cert}"\n{table}channel = "untrusted"\n'
        with Channel(tmp_path, SMALL + tables + rehearsal()) as channel:
            for run, (nick, text) in enumerate([("otter", "Un lac à l'aube"), ("heron", "A hill")], 1):
                chat(channel, "connected")
                with chatter(server, nick) as (say, await_a_ping):
                    for _ in range(4):
                        await_a_ping()  # A client that did not answer would be dropped by now.
                    say(f"!prompt {text}")
                    status = channel.wait(lambda status, text=text: status["on_air"]["title"] == text)
                assert status["chat"][0]["connections"] == run
                assert "is not trusted" in channel.log
                server.stop()
                chat(channel, "down")
                server.start()


def test_a_thousand_messages_a_second_leave_the_picture_unbroken(tmp_path):
    (tmp_path / "blocked.txt").write_text("gore")
    with BackgroundLoop() as loop:
        twitch = loop.run(Twitch().start())
        settings = SMALL + '[prompts]\nblock_file = "blocked.txt"\n' + twitch.table() + rehearsal()
        with Channel(tmp_path, settings) as channel:
            chat(channel, "connected")
            with Recorder(channel, tmp_path / "air.mp4") as recorder:
                _, sent = loop.run(flood(twitch, 8))
                status = channel.wait(lambda status: sum(status["chat"][0]["messages"].values()) == sent)
    recorder.check_unbroken()
    assert status["chat"][0]["connections"] == 1
    assert min(count for outcome, count in status["chat"][0]["messages"].items() if outcome != "like") > 0
