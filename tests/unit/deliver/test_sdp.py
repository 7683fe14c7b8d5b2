"""Offers as clients may write them, damaged ones, and the fragments that follow."""

import contextlib
import re
from dataclasses import dataclass

import pytest
from aiortc import RTCDtlsFingerprint
from hypothesis import given, settings
from hypothesis import strategies as st

from streamd.deliver.webrtc import trickle
from streamd.deliver.webrtc.sdp import BadOffer, read_offer, write_answer

CODECS = {
    "video": {
        96: ("VP8/90000", None),
        102: ("H264/90000", "packetization-mode=1;profile-level-id=42e01f"),
        104: ("H264/90000", "packetization-mode=0;profile-level-id=42e01f"),
        106: ("h264/90000", "profile-level-id=64001F; packetization-mode=1"),
        108: ("H264/90000", "packetization-mode=1;profile-level-id"),
    },
    "audio": {0: ("PCMU/8000", None), 111: ("opus/48000/2", "minptime=10"), 109: ("OPUS/48000/2", None)},
}
PLAYABLE = {"video": {102, 106, 108}, "audio": {109, 111}}


@dataclass
class Section:
    kind: str
    types: list
    direction: str | None = "recvonly"
    port: int = 9
    bundle_only: bool = False

    def lines(self, mid):
        yield f"m={self.kind} {self.port} UDP/TLS/RTP/SAVPF {' '.join(map(str, self.types))}"
        yield from ("c=IN IP4 0.0.0.0", f"a=mid:{mid}", "a=rtcp-mux", f"a=ice-ufrag:user{mid}", f"a=ice-pwd:word{mid}")
        yield from ("a=setup:actpass", "a=candidate:1 1 udp 1 127.0.0.1 9 typ host")
        yield from [f"a={self.direction}"] if self.direction else []
        yield from ["a=bundle-only"] if self.bundle_only else []
        for number in self.types if self.kind in CODECS else ():
            name, parameters = CODECS[self.kind][number]
            yield f"a=rtpmap:{number} {name}"
            yield from [f"a=fmtp:{number} {parameters}"] if parameters else []

    def receives(self, default):
        return (self.direction or default or "sendrecv") in ("recvonly", "sendrecv") and (self.port or self.bundle_only)


def offer_of(sections, direction=None, end="\r\n"):
    lines = ["v=0", "o=- 1 1 IN IP4 0.0.0.0", "s=-", "t=0 0", "a=fingerprint:sha-256 AB:CD"]
    lines += ["a=group:BUNDLE " + " ".join(map(str, range(len(sections)))), *([f"a={direction}"] if direction else [])]
    return end.join(lines + [line for mid, section in enumerate(sections) for line in section.lines(mid)]) + end


def answer_to(offer):
    """Its sections as lists of lines, once it has been checked against what holds for every answer."""
    answer = write_answer(
        read_offer(offer, "baseline"), "us", "secret", RTCDtlsFingerprint("sha-256", "EF"), ["1 1 udp 1 ::1 9"]
    )
    assert re.fullmatch(r"([a-z]=[ -~]+\r\n)+", answer)
    session, *sections = (part.split("\r\n") for part in answer.split("\r\nm="))
    mids = [line.removeprefix("a=mid:") for section in sections for line in section if line.startswith("a=mid:")]
    assert len(set(mids)) == len(sections) == sum(line.startswith("m=") for line in offer.splitlines())
    live = {mid: section for mid, section in zip(mids, sections, strict=True) if section[0].split(" ")[1] != "0"}
    assert session[-1].split(" ") == ["a=group:BUNDLE", *live]
    assert all({"a=sendonly", "a=rtcp-mux", "a=rtcp-mux-only"} <= set(section) for section in live.values())
    assert all(re.fullmatch("[0-9a-fA-F]{6}", level) for level in re.findall(r"profile-level-id=(.*)\r", answer))
    return {mid: int(section[0].split()[3]) for mid, section in live.items()}


DIRECTION = st.sampled_from(["recvonly", "recvonly", "sendrecv", None, None, "sendonly", "inactive"])
SECTION = st.one_of(
    st.builds(
        Section,
        st.just(kind),
        st.lists(st.sampled_from(sorted(types)), min_size=1, unique=True),
        DIRECTION,
        st.sampled_from([9, 9, 0]),
        st.booleans(),
    )
    for kind, types in {**CODECS, "application": ["webrtc-datachannel"]}.items()
)
BROWSER = offer_of([Section("video", [96, 102]), Section("audio", [111, 0])])


@settings(max_examples=200)
@given(st.lists(SECTION, min_size=1, max_size=4), DIRECTION, st.sampled_from(["\r\n", "\n"]))
def test_an_offer_gets_one_track_of_each_kind_that_it_can_play_or_is_refused(sections, direction, end):
    offer, receiving = offer_of(sections, direction, end), [s for s in sections if s.receives(direction)]
    playable = {s.kind for s in receiving if PLAYABLE.get(s.kind, set()) & set(s.types)}
    if not playable or ("video" not in playable and any(s.kind == "video" for s in receiving)):
        with pytest.raises(BadOffer, match="must receive"):
            read_offer(offer, "baseline")
        return
    agreed = answer_to(offer)
    assert sorted(sections[int(mid)].kind for mid in agreed) == sorted(playable)
    for mid, number in agreed.items():
        section = sections[int(mid)]
        assert section.receives(direction) and number in PLAYABLE[section.kind] & set(section.types)
    assert read_offer(offer, "baseline").ice.usernameFragment == f"user{min(agreed)}", (
        "the bundle's first section has its transport"
    )


SPLICE = st.tuples(
    st.sampled_from([found.start() for found in re.finditer(r"\b", BROWSER)]),
    st.integers(0, 6),
    st.one_of(st.sampled_from(["", "0", "1", " ", "\0", "\t", "é", "\n", "\r\nm=", "-1", "9" * 5000]), st.text()),
)


@pytest.mark.slow
@settings(max_examples=500)
@given(st.lists(SPLICE, min_size=1, max_size=3))
def test_a_damaged_offer_is_refused_or_gets_a_well_formed_answer(splices):
    offer = BROWSER
    for start, length, text in sorted(splices, reverse=True):
        offer = offer[:start] + text + offer[start + length :]
    with contextlib.suppress(BadOffer):
        answer_to(offer)


@pytest.mark.parametrize("mid", ["0", "", "a b", "\0"])
def test_a_mid_that_cannot_stand_in_a_bundle_is_refused(mid):
    with pytest.raises(BadOffer, match="a mid of its own"):
        read_offer(BROWSER.replace("a=mid:1", f"a=mid:{mid}"), "baseline")


def test_lines_that_would_take_quadratic_time_are_not_read_or_are_refused():
    codecs = "a=rtpmap:0 x/1\r\n" * 500
    terms = read_offer(BROWSER + codecs + "a=rtcp-fb:* nack\r\n" * 2000, "baseline")
    assert not any(codec.rtcpFeedback for section in terms.sections for codec in section.rtp.codecs)
    with pytest.raises(BadOffer, match="too many codecs"):
        read_offer(BROWSER + codecs + "a=fmtp:9 x\r\n" * 2000, "baseline")


@given(
    st.sampled_from([None, "user0", "user1", "user", "USER0"]),
    st.sampled_from([None, "word0", "word00"]),
    st.lists(st.sampled_from(["a=candidate:1 1 udp 1 ::1 9 typ host ufrag old", "a=end-of-candidates", "a=mid:0"])),
    st.sampled_from(["\r\n", "\n", " \r\n"]),
)
def test_a_fragment_is_a_restart_when_either_credential_is_new(name, password, others, end):
    lines = [f"a=ice-{key}:{value}" for key, value in (("ufrag", name), ("pwd", password)) if value]
    restart = trickle.is_restart(end.join(lines + others), trickle.ice_credentials(BROWSER))
    assert restart == (name in ("user", "USER0") or password == "word00")


@pytest.mark.parametrize(
    ("offered", "high", "baseline"),
    [
        (["42001f", "42e01f", "4d001f", "f4001f"], "f4001f", "42e01f"),
        (["f4001f", "640032", "640c1f", "42001f"], "640c1f", "42001f"),
        (["64001F"], "64001F", "64001F"),
        (["42e01f", "4d001f"], None, "42e01f"),
    ],
)
def test_the_answer_names_the_closest_profile_that_decodes_the_channel(offered, high, baseline):
    lines = (
        f"a=rtpmap:{number} H264/90000\r\na=fmtp:{number} packetization-mode=1;profile-level-id={profile}\r\n"
        for number, profile in enumerate(offered, 120)
    )
    offer = offer_of([Section("video", [96])]).replace("SAVPF 96", "SAVPF 96 120 121 122 123") + "".join(lines)
    for profile, expected in (("high", high), ("baseline", baseline)):
        if expected:
            answer = write_answer(read_offer(offer, profile), "us", "secret", RTCDtlsFingerprint("sha-256", "EF"), [])
            assert f"a=fmtp:{120 + offered.index(expected)} " in answer
            assert f"profile-level-id={expected}\r" in answer
        else:
            with pytest.raises(BadOffer, match=r"High profile.*/hls/live.m3u8.*baseline"):
                read_offer(offer, profile)
