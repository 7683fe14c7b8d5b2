"""Filling the buffer, failures, and filler."""

import shutil

import pytest

from streamd.core.channel import ChannelCore
from tests.support.channel import STUCK, fresh_seconds, rehearsal
from tests.support.media import drop_in


def test_the_buffer_fills_to_the_target_and_no_further(channel):
    channel.start("[buffer]\ntarget_seconds = 15\n" + rehearsal(job_seconds=0.5))
    status = channel.wait(lambda status: status["lead_seconds"] >= 15 and status["on_air"]["rehearsal"])
    assert status["lead_seconds"] + status["in_flight_seconds"] < 15 + 107 / 24
    assert channel.metrics()["buffer_lead_seconds"] == pytest.approx(status["lead_seconds"], abs=0.001)


def test_each_jobs_time_is_measured(channel):
    metrics = channel.start(rehearsal(job_seconds=0.5)).run(3).metrics()
    assert metrics["generation_seconds_bucket:rehearsal:0.25"] == 0
    assert metrics["generation_seconds_bucket:rehearsal:3600.0"] >= 4


@pytest.fixture(params=[("failure_rate", "server_error"), ("hang_rate", "deadline")], ids=lambda pair: pair[1])
def reason(request, channel):
    """Why the channel's first two jobs have failed."""
    fault, reason = request.param
    channel.start(rehearsal(**{fault: 1}, deadline_seconds=0.5))
    channel.wait(lambda status: status["generators"][0]["failures"] == {reason: 2})
    return reason


def test_failed_jobs_are_retried_and_counted(channel, reason):
    assert (channel.status()["retries"], channel.metrics()[f"generation_retries_total:rehearsal:{reason}"]) == (2, 2)


def test_failures_before_the_first_clip_are_no_underrun_and_no_measurement(channel, reason):
    status = channel.status()
    assert (status["on_air"]["kind"], status["underruns"]) == ("slate", 0)
    assert status["generators"][0]["generation_seconds"] is None
    assert "generation_seconds_count:rehearsal" not in channel.metrics()


@pytest.fixture
def vanished(channel, clips):
    """The status, once the folder of the filler on air has gone."""
    drop_in(clips, "ident.mp4", range(48))
    assert (
        channel.start(f'[buffer]\nfiller_dir = "{clips}"\n' + STUCK).wait_for_kind("rerun")["on_air"]["title"]
        == "ident"
    )
    shutil.rmtree(clips)
    return channel.wait_for_kind("slate")


def test_when_the_filler_folder_vanishes_the_status_says_so_and_it_is_no_underrun(vanished, clips):
    assert vanished["problems"] == [f"filler: cannot read {clips}: No such file or directory"]
    assert (vanished["underruns"], fresh_seconds(vanished)) == (0, 0)


def test_the_copies_of_vanished_filler_are_deleted(channel, vanished):
    assert list((channel.state_dir / "clips").iterdir()) == []


def test_an_observer_that_raises_is_logged_and_counted_and_the_channel_goes_on(channel, monkeypatch):
    def broken(event):
        raise RuntimeError("a bug")

    monkeypatch.setattr("streamd.daemon.build.log_event", broken)
    status = channel.start(rehearsal()).run(6).status()
    assert (status["on_air"]["kind"], status["late_gops"], channel.as_run()[-1]["kind"]) == ("fresh", 0, "fresh")
    assert (channel.metrics()["observer_errors_total"] > 6, channel.log.count("RuntimeError: a bug")) == (True, 1)
    channel.expects_tracebacks = True


def test_a_slow_start_counts_no_late_gop_and_a_later_stall_does(channel, monkeypatch):
    delays, next_slot = [0.7], ChannelCore.next_slot

    def slow_at_first(*arguments):
        channel.time.spend(delays.pop() if delays else 0)
        return next_slot(*arguments)

    monkeypatch.setattr(ChannelCore, "next_slot", slow_at_first)
    assert channel.start(STUCK).run(5).status()["late_gops"] == 0
    delays.append(0.7)
    assert channel.run(5).status()["late_gops"] == 1
