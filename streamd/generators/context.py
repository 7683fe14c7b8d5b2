"""What every generator is built with, besides its name and its own settings."""

from dataclasses import dataclass
from pathlib import Path

from streamd.settings.sections import PrepareSettings
from streamd.settings.workflow import Workflow
from streamd.store.directory import StateDirectory
from streamd.system.clock import Clock


@dataclass(frozen=True, repr=False)
class GeneratorContext:
    clock: Clock
    spool: Path
    """Where footage waits for a worker. A file's name must start with its job's id and a dot."""
    limits: PrepareSettings
    api_key: str | None = None
    state: StateDirectory | None = None
    """None in `streamd probe`, which builds only generators that take prompts."""
    measuring: bool = False
    """Whether exact times matter more than sparing the server."""
    workflow: Workflow | None = None
