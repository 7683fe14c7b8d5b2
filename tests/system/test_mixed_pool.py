"""A pool of one server of each kind, each a process of its own."""

import contextlib

from tests.support.channel import SMALL, Channel, generator
from tests.support.hls import Recorder
from tests.support.omni import OmniServer
from tests.support.servers import SERVERS, ServerProcess, keys_for
from tests.support.waiting import wait_for

# A target that is never reached keeps every server at work.
SETTINGS = SMALL + "[buffer]\nopen_after_seconds = 12\ntarget_seconds = 600\n[budget]\nper_day = 100000\n"


def test_the_channel_stays_on_air_while_each_is_killed_in_turn_and_no_job_is_left(tmp_path):
    with contextlib.ExitStack() as stack:
        servers = {"vllm-omni": stack.enter_context(OmniServer(tmp_path, seconds=2))}
        servers |= {kind: stack.enter_context(ServerProcess(kind, tmp_path, seconds=2)) for kind in SERVERS}
        tables = [generator(**keys_for(kind, servers[kind].url, tmp_path)) for kind in SERVERS]
        channel = stack.enter_context(Channel(tmp_path, SETTINGS + servers["vllm-omni"].table() + "".join(tables)))
        channel.wait_for_kind("fresh")
        recorder = stack.enter_context(Recorder(channel, tmp_path / "air.mp4"))

        def state(kind):
            return next(each for each in channel.status()["generators"] if each["name"] == kind)

        def set_drained(kinds, flag):
            for kind in kinds:
                channel.command("set", flag, kind)

        for kind, server in servers.items():
            if kind == "fal":  # Money is spent only where the free servers leave a gap.
                set_drained(servers.keys() - {"fal"}, "--drain")
            wait_for(server.jobs, describe=lambda: channel.log)
            server.kill()
            wait_for(lambda kind=kind: state(kind)["up"] is False)
            clips = state(kind)["clips"]
            server.start()
            wait_for(lambda kind=kind, clips=clips: state(kind)["clips"] > clips, describe=lambda: channel.log)
        set_drained(["fal"], "--drain")
        status = channel.wait(lambda status: not status["in_flight_seconds"])
        wait_for(lambda: not any(server.jobs() for server in servers.values()))
    assert (status["underruns"], status["problems"], status["aired_seconds"]["rerun"]) == (0, [], 0)
    assert not list((channel.state_dir / "spool").iterdir())
    recorder.check_unbroken()
