"""What the commands share that work on a state directory, and not through its daemon."""

import contextlib
import sys
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import TypeVar

import click

from streamd.cli.options import rehearsal_state_dir, settings_from, state_dirs
from streamd.settings.loading import BadSettings
from streamd.settings.model import Settings, default_state_dir
from streamd.store.database import StateError
from streamd.store.directory import is_in_use

T = TypeVar("T")


def find_state(config: Path | None, state_dir: Path | None, *, for_writing: bool = False) -> Settings:
    """The settings, with the directory that is meant. A stopped rehearsal's is written to only if it is named."""
    try:
        settings = settings_from(config, state_dir=state_dir)
    except BadSettings as error:
        if not error.remainder:
            raise click.ClickException(f"{error}\nTo go on meanwhile, give only --state-dir.") from error
        settings = error.remainder
    candidates = [state_dir] if state_dir == rehearsal_state_dir() else state_dirs(settings)
    found = (each for each in candidates if not for_writing or each != rehearsal_state_dir() or is_in_use(each))
    otherwise = candidates[0] if len(candidates) == 1 else default_state_dir()
    return settings.model_copy(update={"state_dir": next(filter(Path.is_dir, found), otherwise)})


def progress(label: str, items: Collection[T]) -> Iterator[T]:
    with click.progressbar(items, label=label, show_pos=True, file=sys.stderr, hidden=not items) as bar:
        yield from bar


@contextlib.contextmanager
def refusals() -> Iterator[None]:
    try:
        yield
    except StateError as error:
        raise click.ClickException(str(error)) from error
