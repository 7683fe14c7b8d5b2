"""A bug in one part is reported, and ends neither playout nor the daemon."""

import inspect

import pytest

from streamd.core.channel import ChannelCore
from streamd.core.health.health import Health
from streamd.core.library.table import Library
from streamd.playout.readahead import ReadAhead
from streamd.store.directory import StateDirectory
from streamd.store.open_jobs import OpenJobs
from tests.support.channel import rehearsal


def broken(*arguments):
    if inspect.currentframe().f_back.f_code.co_name != "move_on":  # There playout itself evicts, and is no such part.
        raise RuntimeError("a bug")


@pytest.mark.parametrize(
    ("owner", "method", "part"),
    [
        (ChannelCore, "decide_jobs", "scheduling"),
        (OpenJobs, "remove", "scheduling"),
        (Library, "evict", "evicting reruns"),
        (Health, "tick", "alarms"),
        (ChannelCore, "slot_committed", "logging what airs"),
        (ReadAhead, "fill", "reading clips"),
        (StateDirectory, "_look_at_space", "watching the disk"),
    ],
)
@pytest.mark.sampled(3)
def test_the_channel_goes_on_and_recovers(channel, monkeypatch, owner, method, part):
    channel.expects_tracebacks = True
    channel.start("[buffer]\ntarget_seconds = 5\n" + rehearsal()).run(3)
    with monkeypatch.context() as patch:
        patch.setattr(owner, method, broken)
        assert channel.wait_while_airing(12)["problems"][0].startswith(f"{part}: it has failed through a bug")
        assert (channel.metrics()["part_failures_total"] > 0, channel.log.count("RuntimeError: a bug")) == (True, 1)
    channel.wait(lambda status: status["on_air"]["kind"] == "fresh" and not status["problems"], 90)
