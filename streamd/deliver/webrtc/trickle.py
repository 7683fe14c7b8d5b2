"""Tells trickled candidates from an ICE restart. It runs in the daemon, which does not load aiortc."""

_CREDENTIALS = ("a=ice-ufrag:", "a=ice-pwd:")


def ice_credentials(sdp: str) -> frozenset[str]:
    """Those of every section, since a client may have gathered for each before it learnt of the bundle."""
    return frozenset(line.rstrip() for line in sdp.splitlines() if line.startswith(_CREDENTIALS))


def is_fragment(sdp: str) -> bool:
    return any(line.startswith((*_CREDENTIALS, "a=candidate:", "a=end-of-candidates")) for line in sdp.splitlines())


def is_restart(fragment: str, offered: frozenset[str]) -> bool:
    """New credentials make a restart, with or without candidates."""
    return not ice_credentials(fragment) <= offered
