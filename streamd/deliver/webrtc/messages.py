"""What the daemon and a WebRTC process say to each other, besides the chunks themselves."""

from dataclasses import dataclass

from streamd.core.refusals import RefusalReason
from streamd.media.format import Format
from streamd.settings.network import WebRtcSettings


@dataclass(frozen=True)
class Start:
    settings: WebRtcSettings
    format: Format


@dataclass(frozen=True)
class Started:
    pass


@dataclass(frozen=True)
class Offer:
    """Answered by Answer or Refusal."""

    session: str
    sdp: str
    from_browser: bool


@dataclass(frozen=True)
class Answer:
    session: str
    sdp: str


@dataclass(frozen=True)
class Refusal:
    session: str
    reason: RefusalReason
    message: str


@dataclass(frozen=True)
class Ended:
    """From the daemon, an order to end a session. From the process, the news that it has ended."""

    session: str


@dataclass(frozen=True)
class Congested:
    """The viewer has been moved to that rendition, or with None is being let go."""

    rendition: str | None
