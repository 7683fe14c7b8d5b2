"""How the channel stands, as operators are told it."""

from dataclasses import dataclass
from enum import StrEnum


class Level(StrEnum):
    OK = "ok"
    STARTING = "starting"
    ATTENTION = "attention"
    HELD = "held"
    WARNING = "warning"
    INCIDENT = "incident"


@dataclass(frozen=True)
class Verdict:
    level: Level
    summary: str
    cause: str | None = None
    action: str | None = None
