"""Incidents, and the alerts that tell a person of them."""

from dataclasses import dataclass
from enum import StrEnum


class Trouble(StrEnum):
    UNDERRUN = "underrun"
    NO_FIRST_CLIP = "no_first_clip"


@dataclass(frozen=True)
class Incident:
    trouble: Trouble
    opened: float


class AlertName(StrEnum):
    WARNING = "warning"
    INCIDENT_STARTED = "incident_started"
    INCIDENT_ENDED = "incident_ended"


@dataclass(frozen=True)
class Alert:
    name: AlertName
    summary: str
    cause: str | None = None
    action: str | None = None

    @property
    def severity(self) -> str:
        return {AlertName.WARNING: "ticket", AlertName.INCIDENT_STARTED: "page"}.get(self.name, "resolved")

    @property
    def text(self) -> str:
        return " ".join(filter(None, [self.summary, self.cause, self.action]))

    @property
    def details(self) -> dict[str, str | None]:
        """The fields that the webhook and MQTT share."""
        return {"severity": self.severity, "summary": self.summary, "cause": self.cause, "action": self.action}
