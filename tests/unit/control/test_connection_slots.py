"""Sharing a listener's connections among addresses."""

import resource

import pytest

from streamd.control.http.clients import Clients
from streamd.control.http.connection_slots import ConnectionSlots, Refusal
from streamd.system.clock import Clock


def granted(places, host, tries):
    return sum(places.take(places.holder(host)) is None for _ in range(tries))


@pytest.fixture
def places():
    return ConnectionSlots(100, Clients(["198.51.100.0/24"]), Clock())


@pytest.mark.parametrize(
    ("first", "same_household"), [("192.0.2.1", "::ffff:192.0.2.1"), ("2001:db8::1", "2001:db8::ffff")]
)
def test_one_address_gets_half_at_the_most(places, first, same_household):
    assert granted(places, first, 200) == 50
    assert places.take(places.holder(same_household)) is Refusal.ADDRESS
    assert granted(places, "192.0.2.2", 6) == 6
    assert "one address holds 50" in places.problems()["connections"]


@pytest.mark.parametrize("host", ["127.0.0.1", "::1", "198.51.100.7"])
def test_loopback_and_trusted_proxies_may_hold_all(places, host):
    assert granted(places, host, 200) == 100
    assert "raise http.max_connections" in places.problems()["connections"]


def test_a_place_that_is_given_back_can_be_taken_again(places):
    granted(places, "192.0.2.1", 200)
    places.release(places.holder("192.0.2.1"))
    assert granted(places, "192.0.2.1", 2) == 1


def test_the_caps_leave_descriptors_for_the_daemon_itself(monkeypatch):
    monkeypatch.setattr(resource, "getrlimit", lambda _: (1024, 1024))
    viewer, admin = ConnectionSlots(4096, Clients(()), Clock()), ConnectionSlots(256, Clients(()), Clock(), admin=True)
    assert (granted(viewer, "127.0.0.1", 1100), granted(admin, "127.0.0.1", 1100)) == (704, 128)
    assert "LimitNOFILE" in viewer.problems()["connections"]
