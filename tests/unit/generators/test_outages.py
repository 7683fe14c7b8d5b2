import pytest

from streamd.generators.outages import retry_after

NOON = 784_900_800
"""Tue, 15 Nov 1994 12:00:00 GMT."""


@pytest.mark.parametrize(
    ("value", "seconds"),
    [
        ("7", 7),
        (" 1.5 ", 1.5),
        ("Tue, 15 Nov 1994 12:00:30 GMT", 30),
        ("Tuesday, 15-Nov-94 12:00:30 GMT", 30),
        ("Tue Nov 15 12:00:30 1994", 30),
        ("Tue, 15 Nov 1994 11:00:00 GMT", 0),
        ("9" * 400, 3600),
        *((nonsense, 0) for nonsense in ("", "-5", "nan", "inf", "²", ".", "soon", "Tue, 99 Nov 1994 12:00:30 GMT")),
    ],
    ids=lambda value: str(value)[:32],
)
def test_retry_after_is_read_in_each_form_and_bounded(value, seconds):
    assert retry_after({"Retry-After": value}, NOON) == seconds


def test_a_date_is_measured_on_the_servers_own_clock():
    headers = {"Retry-After": "Tue, 15 Nov 1994 12:00:30 GMT", "Date": "Tue, 15 Nov 1994 12:00:10 GMT"}
    assert retry_after(headers, NOON + 9000) == 20
