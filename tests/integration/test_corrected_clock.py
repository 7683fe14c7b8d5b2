"""The wall clock is stepped while the channel is on air."""

from dataclasses import replace

import m3u8
import pytest

from tests.support.channel import STUCK, rehearsal
from tests.support.client import fetch
from tests.support.hls import media_playlist_url, playlist_of


@pytest.fixture
def step(virtual_time):
    steps, date = [], virtual_time.clock.date
    virtual_time.clock = replace(virtual_time.clock, date=lambda: date() + sum(steps))
    return steps.append


@pytest.mark.parametrize("seconds", [3600, -3600, 30, -30, 5, -5])
@pytest.mark.parametrize("generator", [STUCK, rehearsal()], ids=["slate", "clips"])
def test_the_as_run_log_the_playlist_and_the_programme_follow(channel, step, generator, seconds):
    before = playlist_of(channel.start(generator).run(15))
    step(seconds)
    now = channel.run(3 if seconds != -5 else 22).time.clock.date()

    item = channel.as_run()[-1]
    assert item["time"] + item["seconds"] == pytest.approx(now + 0.7, abs=0.6)
    after = m3u8.loads(fetch(media_playlist_url(channel))[2].decode())
    whole = [segment for segment in after.segments if segment.uri][-1]
    assert whole.program_date_time.timestamp() + whole.duration == pytest.approx(now - 0.25, abs=0.6)
    assert after.discontinuity_sequence == before.discontinuity_sequence
    last, fps = channel.public()["programme"][-1], 24
    assert now - (60 if generator == STUCK else 107 / fps) < last["date"] < now + 0.3
    assert channel.status()["late_gops"] == 0


@pytest.mark.parametrize("seconds", [3600, -3600])
def test_the_as_run_log_keeps_what_it_had_and_counts_each_second_once(channel, step, seconds):
    (first,) = channel.start(STUCK).run(10).as_run()
    step(seconds)
    earlier, later = channel.run(10).as_run()
    assert earlier == first
    assert later["time"] == pytest.approx(first["time"] + first["seconds"] + seconds, abs=0.01)
    assert earlier["seconds"] + later["seconds"] == channel.status()["aired_seconds"]["slate"]


@pytest.mark.parametrize("days", [2, -2])
def test_the_days_spending_outlasts_a_corrected_clock_and_a_restart(channel, step, days):
    channel.start("[budget]\nper_day = 100\n[buffer]\ntarget_seconds = 1\n" + rehearsal(price_per_hour=3600)).run(9)
    channel.command("set", "--drain", "rehearsal")
    spent = channel.run(9).status()["spending"]["spent"]
    step(days * 86_400)
    assert channel.run(3).kill().start().status()["spending"]["spent"] == pytest.approx(spent) != 0
