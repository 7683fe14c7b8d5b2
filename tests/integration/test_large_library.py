"""With a large library or a long queue, no step on the event loop does work for all of it."""

import contextlib
import sqlite3

from streamd.core.dispatch.dispatcher import Dispatcher
from streamd.core.library.table import EVICTED_AT_ONCE
from tests.support.channel import STUCK, rehearsal
from tests.support.library import multiply_clips


def test_a_deep_cut_of_the_budget_goes_in_steps_and_leaves_a_record_for_each_file(channel):
    channel.start(rehearsal()).wait(lambda status: status["lead_seconds"] > 4)
    size = multiply_clips(channel.stop().state_dir, reruns=3000, fresh=0)
    before = channel.start(STUCK).status()["reruns"]["clips"]
    channel.command("set", f"buffer.rerun_megabytes={300 * size / 1e6}")
    channel.command("state", "trim", "--yes")
    assert before - 2 * EVICTED_AT_ONCE <= channel.status()["reruns"]["clips"] < before
    assert channel.run(3).status()["reruns"]["clips"] <= 300
    files = {path.stem for path in (channel.stop().state_dir / "clips").iterdir()}
    with contextlib.closing(sqlite3.connect(channel.state_dir / "streamd.db")) as database:
        assert {clip_id for (clip_id,) in database.execute("SELECT id FROM clips")} == files


def test_polling_every_prompt_estimates_the_queue_once(channel, monkeypatch):
    channel.start("[prompts]\ncooldown_seconds = 0\n" + rehearsal(job_seconds=20)).run(25)
    asked, estimates, estimate = [channel.ask(f"Wish {number}") for number in range(40)], [], Dispatcher.estimates
    channel.run(2)
    monkeypatch.setattr(Dispatcher, "estimates", lambda *arguments: estimates.append(1) or estimate(*arguments))
    assert all(channel.prompt(prompt_id)["eta_seconds"] for prompt_id in asked)
    assert len(estimates) == 1


def test_the_event_loops_lag_is_a_metric(channel, virtual_time):
    assert channel.start(STUCK).run(1).metrics()["event_loop_lag_seconds"] < 0.001
    virtual_time.stall(0.7)
    assert 0.6 <= channel.run(1).metrics()["event_loop_lag_seconds"] <= 0.701
    assert channel.run(61).metrics()["event_loop_lag_seconds"] < 0.001
