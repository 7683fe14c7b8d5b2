"""How the channel stands, as operators are told it."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Literal, NamedTuple


class Level(StrEnum):
    OK = "ok"
    STARTING = "starting"
    ATTENTION = "attention"
    SLATE = "held"
    WARNING = "warning"
    INCIDENT = "incident"


@dataclass(frozen=True)
class Remedy:
    """One operator action, which is a button in the console and a command everywhere else."""

    label: str
    action: Literal["slate_off", "resume", "remove", "set"]
    target: str | None = None
    """A generator, a clip, or a setting's dotted key."""
    value: float | str | None = None

    @property
    def command(self) -> str:
        if self.action == "set":
            return f"streamd set {str(self.target).partition('.')[2]}={self.value}"
        return "streamd set --slate off" if self.action == "slate_off" else f"streamd set --{self.action} {self.target}"


class Advice(NamedTuple):
    cause: str
    action: str
    remedies: tuple[Remedy, ...] = ()


@dataclass(frozen=True)
class Verdict:
    level: Level
    summary: str
    cause: str | None = None
    advice: str | None = None
    remedies: tuple[Remedy, ...] = ()

    @property
    def action(self) -> str | None:
        """The advice, with the command for each remedy."""
        commands = "; to ".join(f"{each.label[0].lower()}{each.label[1:]}: {each.command}" for each in self.remedies)
        return " ".join(filter(None, [self.advice, commands and f"To {commands}"])) or None
