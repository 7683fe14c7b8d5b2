"""`streamd report`."""

import json
import time
from pathlib import Path

import click

from streamd.cli.client import say
from streamd.cli.filters import date_of
from streamd.cli.options import (
    SETTINGS_FILE,
    SettingsRefused,
    config_option,
    database_of,
    json_option,
    settings_from,
    state_dir_option,
)
from streamd.report.summary import GAP_SECONDS, make_report
from streamd.report.text import as_lines
from streamd.settings.loading import BadSettings
from streamd.store.database import DatabaseFailed
from streamd.system.durations import format_duration


@click.command()
@click.option("--since", default="24h", show_default=True, metavar="TIME", help="Such as 8h, 30d, 22:00 or 2026-03-01.")
@config_option
@state_dir_option
@json_option
def report(since: str, config: Path | None, state_dir: Path | None, as_json: bool) -> None:
    """Say what happened, and recommend a target. It reads the database, so the channel need not be running."""
    try:
        database = database_of(settings_from(config, state_dir=state_dir))
        made = make_report(database, date_of(since))
    except BadSettings as error:
        raise SettingsRefused(error.mistakes) from error
    except DatabaseFailed as error:
        fix = "run this in the channel's folder, give its --state-dir, or use sudo for the system unit"
        raise click.ClickException(f"cannot read {database}: {error}; {fix}") from error
    if (silence := time.time() - made["until"]) > GAP_SECONDS:
        made["notes"].append(f"The channel has been off air since then, for {format_duration(silence)}.")
    if as_json:
        click.echo(json.dumps(made, indent=2))
    if not (config or state_dir):
        click.echo(f"There is no ./{SETTINGS_FILE}, so this is of the channel in {database.parent}.", err=True)
    for line in () if as_json else as_lines(made):
        say(line)
