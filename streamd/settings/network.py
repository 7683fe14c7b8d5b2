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
    prefix: Annotated[str, matching(r"^[\w.-]+(/[\w.-]+)*$", "use words separated by slashes, such as tv/lakes")] = (
        "streamd"
    )
    username: str | None = None
    password_env: Variable | None = None
    password_file: LocalPath | None = None
    ca_file: LocalPath | None = None
    commands: bool = False


class HttpSettings(Section):
    host: str = "127.0.0.1"
    port: Port = 8080
    admin_host: str = "127.0.0.1"
    admin_port: Port = 8081
    admin_token_file: LocalPath | None = None
    trusted_proxies: list[Network] = LOOPBACK
    allowed_origins: Origins = []
    max_connections: Annotated[int, Field(ge=16, le=1_000_000)] = 4000
    hold_port_seconds: Annotated[float, Field(ge=0, le=60)] = 10

    @field_validator("admin_port")
    @classmethod
    def _own_port(cls, port: int, info: ValidationInfo) -> int:
        if port and port == info.data.get("port"):
            raise ValueError(f"viewers already have port {port}; give the admin listener another")
        return port


class IceServer(Section):
    """For viewers to use, so all of it is public."""

    url: Annotated[str, matching(r"^(stuns?|turns?):[\w.:\[\]?=-]+$", "write it as in stun:example.org:3478")]
    username: Line | None = None
    credential: Line = ""


class WebRtcSettings(Section):
    enabled: bool = True
    processes: Annotated[int, Field(ge=1, le=64)] = 1
    max_viewers: Annotated[int, Field(ge=1, le=100_000)] = 100
    addresses: Annotated[list[IpAddress], Field(min_length=1, max_length=8)] = ["127.0.0.1"]
    public_address: IpAddress | None = None
    udp_ports: PortRange | None = None
    ice_servers: Annotated[list[IceServer], Field(max_length=8)] = []
    connect_seconds: Annotated[float, Field(ge=0.5, le=60)] = 10
    silence_seconds: Annotated[float, Field(ge=2, le=120)] = 15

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
    url: RtmpUrl
    key_env: Variable | None = None
    key_file: LocalPath | None = None
    sound: Literal["aac", "opus"] = "aac"
    rendition: str | None = None
    ca_file: LocalPath | None = None
    stall_seconds: Annotated[float, Field(ge=2, le=120)] = 10
    constant_kbps: Annotated[int, Field(ge=0, le=120_000)] | None = None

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
