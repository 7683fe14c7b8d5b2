"""Reads a viewer's offer and writes the answer: one bundle, send-only, H.264 and Opus."""

import re
import secrets
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile
from operator import itemgetter

from aiortc import RTCDtlsFingerprint, RTCDtlsParameters, RTCIceParameters, RTCRtpCodecParameters
from aiortc.sdp import MediaDescription, SessionDescription

from streamd.deliver.webrtc.rtp import CNAME, SOUND_SSRC, VIDEO_SSRC
from streamd.media.format import Profile

MOST_SECTIONS = 8
MOST_LINES = 1000
"""aiortc's parser takes quadratic time, which the other viewers would wait for. A browser's offer has about 100."""
_DIRECTIONS = ("a=sendrecv", "a=recvonly", "a=sendonly", "a=inactive")
# Candidates are never read: we only answer the checks that reach us, so an offer cannot aim us at anybody.
_READ = (
    *("v=", "m=", "a=mid:", "a=bundle-only", "a=rtpmap:", "a=fmtp:", *_DIRECTIONS),
    *("a=ice-ufrag:", "a=ice-pwd:", "a=ice-lite", "a=fingerprint:", "a=setup:"),
)
_DECODERS: dict[Profile, tuple[str, ...]] = {"baseline": ("42e0", "42", ""), "high": ("640c", "64", "6e", "7a", "f4")}
"""How the `profile-level-id` of a decoder for each may start, the closest first. All decode Constrained Baseline."""


class BadOffer(Exception):
    """The message is for the viewer's developer."""


@dataclass(frozen=True)
class Terms:
    """What was agreed with one viewer. A track that it did not ask for has no codec."""

    sections: Sequence[MediaDescription]
    ice: RTCIceParameters
    dtls: RTCDtlsParameters
    video: tuple[MediaDescription, RTCRtpCodecParameters] | None
    sound: tuple[MediaDescription, RTCRtpCodecParameters] | None

    @property
    def we_are_dtls_server(self) -> bool:
        return self.dtls.role == "client"


def read_offer(sdp: str, profile: Profile, *, from_browser: bool = True) -> Terms:
    """Only a browser is held to the profiles that it offers. MediaMTX and aiortc offer Baseline alone, and take any."""
    sections = _read_sections(sdp)
    mids = {section.rtp.muxId for section in sections if re.fullmatch("[!-~]+", section.rtp.muxId)}
    if not 0 < len(sections) <= MOST_SECTIONS or len(mids) < len(sections):
        raise BadOffer(f"the offer must have 1 to {MOST_SECTIONS} media sections, each with a mid of its own")
    receiving = [section for section in sections if _is_receiving(section)]
    codecs = [(section, codec) for section in receiving for codec in section.rtp.codecs]
    h264 = [pair for pair in codecs if _is_our_h264(pair[1])]
    decoders = _DECODERS[profile] + (() if from_browser else _DECODERS["baseline"])
    ranked = [(rank, pair) for pair in h264 if (rank := _rank(pair[1], decoders)) is not None]
    if h264 and not ranked:
        fix = 'watch /hls/live.m3u8 instead, or have the operator set prepare.profile = "baseline"'
        raise BadOffer(f"the channel is in H.264 High profile, which the offer cannot receive; {fix}")
    video = min(ranked, key=itemgetter(0))[1] if ranked else None
    sound = next((pair for pair in codecs if pair[1].mimeType.lower() == "audio/opus"), None)
    if not video and (not sound or any(section.kind == "video" for section in receiving)):
        raise BadOffer("the offer must receive H.264 with packetization-mode=1, or Opus alone")
    # The bundle uses the transport of its first section. A bundle-only section has none of its own.
    agreed = [section for section, _ in filter(None, (video, sound))]
    preferred = sorted(sections, key=lambda section: section not in agreed)
    first = next((s for s in preferred if s.ice and s.ice.usernameFragment and s.ice.password and s.dtls), None)
    if not (first and first.ice and first.dtls and first.dtls.fingerprints):
        raise BadOffer("the offer lacks its ICE credentials or its DTLS fingerprint")
    return Terms(sections, first.ice, first.dtls, video, sound)


def _read_sections(sdp: str) -> list[MediaDescription]:
    lines = [line.rstrip() for line in sdp.splitlines() if line.startswith(_READ)]
    if len(lines) > MOST_LINES:
        raise BadOffer("the offer lists too many codecs")
    try:
        sections = SessionDescription.parse("\r\n".join(lines)).media
    except Exception as error:  # aiortc's parser raises whatever the first bad field happens to.
        raise BadOffer("the body is not valid SDP") from error
    # The answer repeats them.
    if not all(line.isascii() and line.isprintable() for line in lines if line.startswith("m=")):
        raise BadOffer("the body is not valid SDP")
    # aiortc does not read a direction that is given once for all sections.
    session = takewhile(lambda line: not line.startswith("m="), lines)
    direction = next((line.removeprefix("a=") for line in session if line in _DIRECTIONS), "sendrecv")
    for section in sections:
        section.direction = section.direction or direction
    return sections


def _is_receiving(section: MediaDescription) -> bool:
    """Port 0 switches a section off, unless it is bundle-only."""
    return section.direction in ("recvonly", "sendrecv") and (section.port != 0 or section.bundle_only)


def _is_our_h264(codec: RTCRtpCodecParameters) -> bool:
    return codec.mimeType.lower() == "video/h264" and str(codec.parameters.get("packetization-mode")) == "1"


def _rank(codec: RTCRtpCodecParameters, decoders: Sequence[str]) -> int | None:
    """None if it cannot decode our stream."""
    offered = (_profile(codec) or "42").lower()
    return next((rank for rank, start in enumerate(decoders) if offered.startswith(start)), None)


def _profile(codec: RTCRtpCodecParameters) -> str | None:
    profile = str(codec.parameters.get("profile-level-id"))
    return profile if re.fullmatch("[0-9a-fA-F]{6}", profile) else None


def write_answer(
    terms: Terms, username: str, password: str, fingerprint: RTCDtlsFingerprint, candidates: Sequence[str]
) -> str:
    transport = [
        f"a=ice-ufrag:{username}",
        f"a=ice-pwd:{password}",
        f"a=fingerprint:{fingerprint.algorithm} {fingerprint.value}",
        f"a=setup:{'passive' if terms.we_are_dtls_server else 'active'}",
        *(f"a=candidate:{candidate}" for candidate in candidates),
        "a=end-of-candidates",
    ]
    agreed = {id(section): codec for section, codec in filter(None, (terms.video, terms.sound))}
    bundle = " ".join(section.rtp.muxId for section in terms.sections if id(section) in agreed)
    lines = ["v=0", f"o=- {secrets.randbits(62)} 1 IN IP4 0.0.0.0", "s=-", "t=0 0", f"a=group:BUNDLE {bundle}"]
    for section in terms.sections:
        codec = agreed.get(id(section))
        port, formats = (9, codec.payloadType) if codec else (0, section.fmt[0])
        lines += [
            f"m={section.kind} {port} {section.profile} {formats}",
            "c=IN IP4 0.0.0.0",
            f"a=mid:{section.rtp.muxId}",
        ]
        if codec:
            lines += [*transport, *_track(section.kind, codec)]
    return "\r\n".join(lines) + "\r\n"


def _track(kind: str, codec: RTCRtpCodecParameters) -> Iterator[str]:
    number = codec.payloadType
    yield from ("a=sendonly", "a=rtcp-mux", "a=rtcp-mux-only", f"a=msid:{CNAME} {kind}")
    if kind == "video":
        profile = _profile(codec) or "42e01f"
        yield f"a=rtpmap:{number} H264/90000"
        yield f"a=fmtp:{number} level-asymmetry-allowed=1;packetization-mode=1;profile-level-id={profile}"
        yield f"a=rtcp-fb:{number} nack"
    else:
        yield f"a=rtpmap:{number} opus/48000/2"
        yield f"a=fmtp:{number} stereo=1;sprop-stereo=1"
    ssrc = VIDEO_SSRC if kind == "video" else SOUND_SSRC
    yield f"a=ssrc:{ssrc} cname:{CNAME}"
    yield f"a=ssrc:{ssrc} msid:{CNAME} {kind}"
