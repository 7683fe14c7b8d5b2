"""Sharing the WebRTC places among addresses."""

from unittest.mock import Mock

import pytest
from aiohttp.test_utils import make_mocked_request
from hypothesis import given
from hypothesis import strategies as st

from streamd.control.http.clients import Clients
from streamd.deliver.webrtc.connection_slots import PROBLEM_SECONDS, ConnectionSlots, Shortage
from streamd.settings.network import WebRtcSettings


def taken(places, address, offers=200):
    return sum(places.take(address, 0) is None for _ in range(offers))


def test_each_greedy_address_leaves_half_of_what_it_finds():
    places = ConnectionSlots(WebRtcSettings())
    assert [taken(places, address) for address in "abc"] == [50, 25, 12]
    assert (taken(places, None), places.take("d", 0)) == (13, Shortage.FULL)


def test_a_small_range_of_ports_is_the_cap_that_is_shared():
    places = ConnectionSlots(WebRtcSettings(udp_ports=[50_000, 50_009]))
    assert [taken(places, address) for address in "ab"] == [5, 2]
    assert "its share of the 10" in places.problem(0)


@given(st.integers(1, 12), st.lists(st.one_of(st.sampled_from(["a", "a", "b", None]), st.integers(0, 11)), min_size=20))
def test_no_address_holds_most_and_a_newcomer_gets_any_free_place(cap, steps):
    places, holders = ConnectionSlots(WebRtcSettings(max_viewers=cap)), []
    for step in steps:
        if isinstance(step, int):
            if holders:
                places.give_back(holders.pop(step % len(holders)))
        elif shortage := places.take(step, 0):
            assert len(holders) == cap if shortage is Shortage.FULL else step and step in holders
        else:
            holders.append(step)
        assert len(holders) <= cap and max(map(holders.count, "ab")) <= max(1, cap // 2)


def test_a_refusal_is_a_problem_for_a_minute():
    places = ConnectionSlots(WebRtcSettings(max_viewers=2))
    assert (places.take("a", 0), places.problem(0), places.take("a", 10)) == (None, None, Shortage.ADDRESS)
    assert "trusted_proxies" in places.problem(9 + PROBLEM_SECONDS)
    assert places.problem(10 + PROBLEM_SECONDS) is None


def limited(peer, forwarded=None):
    headers = {"Sec-Fetch-Site": "cross-site"} | ({"X-Forwarded-For": forwarded} if forwarded else {})
    transport = Mock(get_extra_info={"peername": (peer, 1)}.get)
    return Clients(["192.0.2.0/28"]).limited_address(make_mocked_request("POST", "/", headers, transport=transport))


@pytest.mark.parametrize("peer", ["127.0.0.9", "::1", "::ffff:127.0.0.1", "192.0.2.1"])
def test_loopback_and_trusted_proxies_are_not_limited(peer):
    assert limited(peer) is None


def test_only_a_trusted_proxy_can_say_whose_request_it_is():
    viewer = limited("198.51.100.7")
    assert viewer == limited("192.0.2.1", "127.0.0.1, 198.51.100.7, 192.0.2.2") == limited("198.51.100.7", "127.0.0.1")
    assert viewer == limited("::ffff:198.51.100.7") not in (None, limited("198.51.100.8"))


def test_an_ipv6_household_is_one_address():
    assert limited("2001:db8:0:1::1") == limited("2001:db8:0:1:ffff::2") != limited("2001:db8:0:2::1")
