import contextlib

import pytest

from tests.support.canned import stay_in_process
from tests.support.channel import HEIGHT, WIDTH, generator
from tests.support.hook import Hook
from tests.support.in_process import InProcessChannel
from tests.support.standin import Server
from tests.support.virtual_time import VirtualTime


@pytest.fixture
def virtual_time(monkeypatch):
    stay_in_process(monkeypatch)
    with contextlib.closing(VirtualTime()) as virtual_time:
        yield virtual_time


@pytest.fixture
def channel(tmp_path, virtual_time):
    """Not yet started."""
    channel = InProcessChannel(tmp_path, virtual_time)
    yield channel
    channel.stop()


@pytest.fixture
def omni(virtual_time):
    """The stand-in for vLLM-Omni, at 3 s a job, with the settings that use it in `table`."""
    server = Server(seconds=3)
    server.url = virtual_time.serve(server.app())
    server.table = generator("vllm-omni", url=server.url, width=WIDTH, height=HEIGHT, frames=362)
    return server


@pytest.fixture
def hook(virtual_time):
    return Hook(virtual_time)
