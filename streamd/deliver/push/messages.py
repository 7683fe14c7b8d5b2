"""What the daemon and a push process say to each other, besides the chunks themselves."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Target:
    """The key travels here, and so is on no command line."""

    url: str = field(repr=False)
    ca_file: str | None
    sound: str
    fps: int
    width: int
    height: int
    constant_kbps: int = 0


@dataclass(frozen=True)
class Ready:
    pass


@dataclass(frozen=True)
class Sent:
    """The chunk has gone, and the process wants the next."""


@dataclass(frozen=True)
class Broke:
    cause: str
