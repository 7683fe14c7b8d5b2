"""The options that choose clips, for a list or an export."""

import contextlib
import re
from datetime import datetime, timedelta
from typing import Any

import click

from streamd.cli.options import Command
from streamd.core.library.filter import STATES, ClipFilter

_UNITS = {"m": "minutes", "h": "hours", "d": "days"}


def filter_options(command: Command) -> Command:
    options = (
        click.option("--pinned", is_flag=True, help="Only pinned clips."),
        click.option("--show", metavar="NAME", help="Only the clips of that show."),
        click.option("--author", metavar="NAME", help="Only the clips that were asked for under that name."),
        click.option("--state", type=click.Choice(list(map(str, STATES))), help="Only the clips in that state."),
        click.option("--since", metavar="TIME", help="Only clips made since then: 24h, 7d, 14:05 or 2026-03-01."),
    )
    for option in reversed(options):
        command = option(command)
    return command


def take_filter(options: dict[str, Any]) -> ClipFilter:
    """Takes its options out."""
    pinned, show, author, state, since = map(options.pop, ("pinned", "show", "author", "state", "since"))
    return ClipFilter(pinned, show, author, state, None if since is None else max(0, date_of(since)))


def date_of(when: str) -> float:
    """Unix time. A time of day means the last one, in this machine's zone."""
    now = datetime.now()
    with contextlib.suppress(ValueError, OverflowError):
        if ago := re.fullmatch(r"([\d.]+) ?([mhd])", when):
            return now.timestamp() - timedelta(**{_UNITS[ago[2]]: float(ago[1])}).total_seconds()
        if not re.match(r"\d\d?:", when):
            return datetime.fromisoformat(when).timestamp()
        moment = datetime.fromisoformat(f"{now.date()}T{'0' * (when[1] == ':')}{when}")
        return (moment - timedelta(days=moment.timestamp() > now.timestamp())).timestamp()
    raise click.UsageError(f'"{when}" is not a time; write it as in 24h, 14:05, 14:05:30 or 2026-03-01T14:05')
