import time
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from random import Random
from zoneinfo import ZoneInfo

import pytest

from streamd.settings.loading import BadSettings, validate
from streamd.settings.timetable import Timetable, parse_hours
from tests.support.shows import BERLIN, berlin


def utc(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC).timestamp()


@pytest.mark.parametrize(
    ("hours", "when", "is_on"),
    [
        ("08:00-20:00", "2027-01-11 08:00", True),
        ("08:00-20:00", "2027-01-11 20:00", False),
        ("8:00 \N{EN DASH} 20:00", "2027-01-11 19:59", True),
        ("Fri 22:00-02:00", "2027-01-16 01:59", True),
        ("Fri 22:00-02:00", "2027-01-15 01:00", False),
        ("Sunday 22:00-02:00", "2027-01-11 00:30", True),
        ("Fri-Mon", "2027-01-11 23:59", True),
        ("Fri-Mon", "2027-01-12 00:00", False),
        ("sat, sun 00:00-24:00", "2027-01-17 12:00", True),
        ("20:00-00:00", "2027-01-11 23:59", True),
    ],
)
def test_hours_as_people_write_them(hours, when, is_on):
    assert (Timetable({"show": [hours]}, BERLIN).turn_at(berlin(when)).show == "show") == is_on


@pytest.mark.parametrize(
    "text", ["", "8-20", "08:00", "25:00-26:00", "08:00-08:00", "Fry 08:00-09:00", "8am-8pm", "Mon-"]
)
def test_other_hours_are_refused_with_an_example(text):
    with pytest.raises(ValueError, match=r'"\d\d:00-\d\d:00"'):
        parse_hours(text)


def test_an_hour_that_spring_skips_starts_when_the_clocks_jump():
    turn = Timetable({"show": ["02:30-05:00"]}, BERLIN).turn_at(utc("2027-03-28 01:00"))
    assert turn == ("show", utc("2027-03-28 01:00"), utc("2027-03-28 03:00"))


def test_an_hour_that_autumn_repeats_starts_once():
    timetable = Timetable({"show": ["02:30-05:00"]}, BERLIN)
    assert timetable.turn_at(utc("2026-10-25 01:15")) == ("show", utc("2026-10-25 00:30"), utc("2026-10-25 04:00"))


@pytest.mark.parametrize("zone", [BERLIN, "America/Santiago", "Australia/Lord_Howe", "Asia/Kathmandu"])
def test_a_year_of_turns_has_no_gap_and_agrees_with_the_wall_clock(zone):
    timetable, random = Timetable({"a": ["Mon-Fri 08:00-20:00"], "b": ["Sat 23:30-02:15"], "c": []}, zone), Random(1)
    turns = [timetable.turn_at(utc("2027-01-01"))]
    while turns[-1].end < utc("2028-01-01"):
        turns.append(timetable.turn_at(turns[-1].end))
    assert all(before.end == after.start and before.show != after.show for before, after in pairwise(turns))
    for turn in turns:
        wall = datetime.fromtimestamp(random.uniform(turn.start, turn.end), ZoneInfo(zone))
        late = wall - timedelta(hours=2, minutes=15)
        is_b = late.weekday() == 5 and (late.hour, late.minute) >= (21, 15)
        assert wall.fold or turn.show == ("a" if wall.weekday() < 5 and 8 <= wall.hour < 20 else "b" if is_b else "c")


def test_without_a_zone_the_machines_is_used(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3")
        time.tzset()
        turn = Timetable({"show": ["02:30-05:00"]}, None).turn_at(utc("2027-03-28 01:00"))
    time.tzset()
    assert turn == ("show", utc("2027-03-28 01:00"), utc("2027-03-28 03:00"))


@pytest.mark.parametrize(
    ("hours", "said"),
    [
        ([["Sun 22:00-09:00"], ["08:00-20:00"]], "the hours of s0 and s1 overlap on Monday at 08:00"),
        ([["08:00-20:00", "Tue 09:00-10:00"]], "two of the hours of s0 overlap on Tuesday"),
        ([[], []], "s0 and s1 both have no hours"),
    ],
)
def test_overlaps_are_a_settings_error(tmp_path, hours, said):
    shows = [{"name": f"s{number}", "file": "x", "hours": own} for number, own in enumerate(hours)]
    with pytest.raises(BadSettings, match=f"shows: {said}"):
        validate({"shows": shows}, tmp_path)


@pytest.mark.parametrize("zone", ["Berlin", "../etc/passwd", "Europe", ""])
def test_an_unknown_zone_is_a_settings_error(tmp_path, zone):
    with pytest.raises(BadSettings, match="is not a time zone"):
        validate({"channel": {"timezone": zone}}, tmp_path)
