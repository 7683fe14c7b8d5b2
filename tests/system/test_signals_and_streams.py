"""Signals while it starts, standard streams that are full or closed, and more connections than descriptors."""

import contextlib
import os
import resource
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.channel import SMALL, Channel, rehearsal
from tests.support.client import fetch
from tests.support.ports import free_port
from tests.support.waiting import wait_for


def catches(process, number):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.partition("SigCgt:")[2].split()[0], 16) >> (number - 1) & 1


@pytest.mark.parametrize("number", [signal.SIGHUP, signal.SIGUSR1])
def test_signals_all_through_the_start_do_not_end_it(tmp_path, number):
    channel = Channel(tmp_path, SMALL + rehearsal()).launch()
    try:
        wait_for(lambda: catches(channel.process, signal.SIGUSR2))
        assert "av/" not in Path(f"/proc/{channel.process.pid}/maps").read_text(), "it was caught too late"
        wait_for(
            lambda: channel.process.send_signal(number) or "is on air" in channel.log, describe=lambda: channel.log
        )
    finally:
        assert channel.stop() == 0


def test_sigterm_during_the_start_ends_it_cleanly(tmp_path):
    channel = Channel(tmp_path, SMALL + rehearsal()).launch()
    wait_for(lambda: catches(channel.process, signal.SIGUSR2))
    assert (channel.stop(), "Traceback" in channel.log) == (0, False)


def full_pipe(stack):
    ends = os.pipe()
    for end in ends:
        stack.callback(os.close, end)
    os.set_blocking(ends[1], False)
    with contextlib.suppress(BlockingIOError):
        while os.write(ends[1], bytes(4096)):
            pass
    os.set_blocking(ends[1], True)
    return ends[1]


def broken_pipe(stack):
    read, write = os.pipe()
    os.close(read)
    stack.callback(os.close, write)
    return write


@pytest.mark.parametrize(
    ("redirection", "pipe"), [("", full_pipe), ("", broken_pipe), ("<&- >&- 2>&-", None), (">/dev/full 2>&1", None)]
)
@pytest.mark.sampled(2)
def test_it_airs_and_stops_cleanly_whatever_its_output_is(tmp_path, redirection, pipe):
    (config := tmp_path / "streamd.toml").write_text(SMALL + rehearsal())
    flags = ["--config", config, "--state-dir", tmp_path / "state", "--port", port := free_port(), "--admin-port", 0]
    command = ["sh", "-c", f'exec "$@" {redirection}', "sh", sys.executable, "-m", "streamd", "run", *map(str, flags)]

    def airs_footage():
        with contextlib.suppress(OSError):
            return b'"fresh"' in fetch(f"http://127.0.0.1:{port}/api/channel")[2]

    with contextlib.ExitStack() as stack:
        output = pipe and pipe(stack)
        process = stack.enter_context(subprocess.Popen(command, stdout=output, stderr=output))
        stack.callback(process.kill)
        wait_for(airs_footage)
        process.terminate()
        assert process.wait(20) == 0


def test_connections_past_the_limit_on_descriptors_get_503_and_the_channel_goes_on(tmp_path):
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    program = "prlimit", "--nofile=1024:1024", sys.executable, "-m", "streamd"
    settings = SMALL + "[buffer]\ntarget_seconds = 3\n" + rehearsal()
    with Channel(tmp_path, settings, program=program) as channel:
        channel.wait_for_kind("fresh")
        with contextlib.ExitStack() as stack:
            answers = []
            for _ in range(1100):
                connection = stack.enter_context(socket.create_connection(("127.0.0.1", channel.port), timeout=30))
                connection.sendall(b"GET /healthz HTTP/1.1\r\nHost: x\r\n\r\n")
                answers.append(connection.recv(999).split()[1])
            assert (answers.count(b"200"), answers.count(b"503")) == (704, 396)
            made = channel.status()["generators"][0]["clips"]
            status = channel.wait(lambda status: status["generators"][0]["clips"] > made)
            assert (status["verdict"]["level"] != "ok", status["retries"]) == (True, 0)
            assert [problem for problem in status["problems"] if "LimitNOFILE" in problem] == status["problems"] != []
            assert channel.metrics()["connections_refused_total:full"] == 396
        wait_for(lambda: fetch(f"{channel.url}/healthz")[0] == 200)
        assert channel.stop() == 0
