"""Incidents, and the alerts that tell a person of them."""

from dataclasses import dataclass
from enum import StrEnum

WARN_AFTER_SECONDS = 3.0
"""How long the buffer must have been at risk before the warning."""


class IncidentKind(StrEnum):
    UNDERRUN = "underrun"
    NO_FIRST_CLIP = "no_first_clip"


@dataclass(frozen=True)
class Incident:
    kind: IncidentKind
    opened: float


class AlertName(StrEnum):
    WARNING = "warning"
    INCIDENT_STARTED = "incident_started"
    INCIDENT_ENDED = "incident_ended"
    PROBLEM_STARTED = "problem_started"
    PROBLEM_ENDED = "problem_ended"
    GENERATOR_RESTARTED = "generator_restarted"
    CRASHED = "crashed"
    TEST = "test"


@dataclass(frozen=True)
class OpenAlert:
    """A problem that has been announced, and whose end has not."""

    subject: str
    kind: str
    summary: str
    pages: bool
    date: float


@dataclass(frozen=True)
class Alert:
    name: AlertName
    summary: str
    cause: str | None = None
    action: str | None = None
    subject: str = ""
    """Of a problem."""
    urgent: bool = False
    """The problem is one to page for."""

    @property
    def pages(self) -> bool:
        """Whether it is a page, or the end of one."""
        return self.urgent or self.name in (AlertName.INCIDENT_STARTED, AlertName.INCIDENT_ENDED)

    @property
    def severity(self) -> str:
        if self.name in (AlertName.INCIDENT_ENDED, AlertName.PROBLEM_ENDED):
            return "resolved"
        return "test" if self.name is AlertName.TEST else "page" if self.pages else "ticket"

    @property
    def text(self) -> str:
        return " ".join(filter(None, [self.summary, self.cause, self.action]))

    @property
    def details(self) -> dict[str, str | None]:
        """The fields that the webhook and MQTT share."""
        subject = self.subject or ("warning" if self.name is AlertName.WARNING else "incident")
        texts = {"summary": self.summary, "cause": self.cause, "action": self.action}
        return {"severity": self.severity, "subject": subject, **texts}
