"""The settings' tables for listeners, the broker, WebRTC and push targets."""

import math
from ipaddress import ip_address
from typing import Annotated, Literal

from pydantic import Field, ValidationInfo, field_validator
from yarl import URL

from streamd.media.format import SOUND_KBPS
from streamd.settings.fields import (
    IpAddress,
    Line,
    LocalPath,
    MqttUrl,
    Name,
    Network,
    Origins,
    Port,
    PortRange,
    RtmpUrl,
    Section,
    Variable,
    matching,
)

LOOPBACK = ["127.0.0.0/8", "::1/128"]


class MqttSettings(Section):
    url: MqttUrl
    """The broker, such as `mqtt://host:1883`, or `mqtts://` for TLS."""
    prefix: Annotated[str, matching(r"^[\w.-]+(/[\w.-]+)*$", "use words separated by slashes, such as tv/lakes")] = (
        "streamd"
    )
    """The first part of every topic. Each channel on a broker needs its own."""
    username: str | None = None
    """The user to log in as."""
    password_env: Variable | None = None
    """The environment variable or systemd credential that holds the password."""
    password_file: LocalPath | None = None
    ca_file: LocalPath | None = None
    """A PEM file of the certificates to trust, in place of the system's."""
    commands: bool = False
    """Obey `<prefix>/command`. Whoever may publish there is then an operator."""


class HttpSettings(Section):
    host: str = "127.0.0.1"
    """Where viewers connect. `"0.0.0.0"` is every interface."""
    port: Port = 8080
    """The viewer port. 0 picks a free one."""
    admin_host: str = "127.0.0.1"
    """Where the console, the admin API and the metrics listen. They have no TLS."""
    admin_port: Port = 8081
    """The admin port. 0 picks a free one."""
    admin_token_file: LocalPath | None = None
    """Holds the admin token. `STREAMD_ADMIN_TOKEN` wins over it. With neither, streamd makes one in
    `<state_dir>/admin-token`."""
    trusted_proxies: list[Network] = LOOPBACK
    """Addresses or networks whose `X-Forwarded-For` is believed. List a proxy that is on another machine, or its
    viewers count as one. A list replaces the default, so keep loopback in it for a local proxy."""
    allowed_origins: Origins = []
    """Sites such as `"https://example.org"`, whose pages may use the viewer API. Once it is set, only they may frame
    the page."""
    max_connections: Annotated[int, Field(ge=16, le=1_000_000)] = 4000
    """The most connections to the viewer port. Past it, a connection gets 503."""
    hold_port_seconds: Annotated[float, Field(ge=0, le=60)] = 10
    """While third-party players are watching, a small process keeps the viewer port open for this long after the daemon
    ends, so that they survive a restart. 0 never does."""

    @field_validator("admin_port")
    @classmethod
    def _own_port(cls, port: int, info: ValidationInfo) -> int:
        if port and port == info.data.get("port"):
            raise ValueError(f"viewers already have port {port}; give the admin listener another")
        return port


class IceServer(Section):
    """For viewers to use, so all of it is public."""

    url: Annotated[str, matching(r"^(stuns?|turns?):[\w.:\[\]?=-]+$", "write it as in stun:example.org:3478")]
    """The server, such as `stun:example.org:3478`."""
    username: Line | None = None
    """The user name for a TURN server."""
    credential: Line = ""
    """The password for a TURN server. Every viewer is given it, so it is no secret."""


class WebRtcSettings(Section):
    enabled: bool = True
    """False gives every viewer HLS."""
    processes: Annotated[int, Field(ge=1, le=64)] = 1
    """Viewers are shared among them."""
    max_viewers: Annotated[int, Field(ge=1, le=100_000)] = 100
    """The most WebRTC viewers in all. Further ones get HLS. One address can use at most half of the places."""
    addresses: Annotated[list[IpAddress], Field(min_length=1, max_length=8)] = ["127.0.0.1"]
    """The addresses of this machine that WebRTC listens on. While they are loopback, other machines get HLS."""
    public_address: IpAddress | None = None
    """Offered as well, for a machine behind a NAT that forwards `udp_ports` unchanged."""
    udp_ports: PortRange | None = None
    """The first and the last port, such as `[50000, 50099]`. Each viewer takes one. The default is any."""
    ice_servers: Annotated[list[IceServer], Field(max_length=8)] = []
    """STUN and TURN servers for viewers to use. streamd itself contacts none."""
    connect_seconds: Annotated[float, Field(ge=0.5, le=60)] = 10
    """A session that has not connected by then is closed."""
    silence_seconds: Annotated[float, Field(ge=2, le=120)] = 15
    """A session whose peer has sent nothing for this long is closed."""

    @property
    def is_local_only(self) -> bool:
        """No other machine can reach it. A TURN server on this one could relay to loopback."""
        addresses = filter(None, [*self.addresses, self.public_address])
        return not self.ice_servers and all(ip_address(address).is_loopback for address in addresses)

    def advertised(self, address: str) -> list[str]:
        """The addresses under which viewers are told of a socket. A NAT must forward its port unchanged."""
        behind_nat = self.public_address and (":" in self.public_address) == (":" in address)
        return [self.public_address, address] if self.public_address and behind_nat else [address]


TWITCH_MOST_KBPS = 6000
_PLATFORMS = {".twitch.tv": "Twitch", "contribute.live-video.net": "Twitch", ".youtube.com": "YouTube"}


class PushSettings(Section):
    name: Name
    """Its label in metrics and the log."""
    url: RtmpUrl
    """`rtmp://` or `rtmps://`. It is never logged or shown, so it may hold the key."""
    key_env: Variable | None = None
    """The environment variable or systemd credential that holds the stream key, which is added to `url`."""
    key_file: LocalPath | None = None
    sound: Literal["aac", "opus"] = "aac"
    """Opus is for a server that passes the stream on by WebRTC. Twitch and YouTube do not take it."""
    rendition: str | None = None
    """The rendition to push, such as `"384p"`. The default is the largest."""
    ca_file: LocalPath | None = None
    """A PEM file of the certificates to trust for RTMPS, in place of the system's."""
    stall_seconds: Annotated[float, Field(ge=2, le=120)] = 10
    """A target that takes nothing for this long is connected again, after a pause that doubles to 10 s."""
    constant_kbps: Annotated[int, Field(ge=0, le=120_000)] | None = None
    """Pads picture and sound together to this rate, without encoding again. It must be at least `max_kbps` + 128, or 0
    for no padding. For Twitch and YouTube the default is 8% over that, which is 4500 with the default cap, and at most
    6000 for Twitch. Other targets are not padded by default."""

    def padded_kbps(self, max_kbps: int) -> int:
        """0 for no padding. A platform gets a little over the cap, so that a keyframe is soon made up for."""
        if self.constant_kbps is not None or not self.platform:
            return self.constant_kbps or 0
        kbps = 100 * math.ceil(1.08 * (max_kbps + SOUND_KBPS) / 100)
        return min(kbps, TWITCH_MOST_KBPS) if self.platform == "Twitch" else kbps

    @property
    def platform(self) -> str | None:
        """Whose ingest server the address names, if that is known."""
        host = f".{URL(self.url).host}"
        return next((name for domain, name in _PLATFORMS.items() if host.endswith(domain)), None)
