"""`streamd state`: checking, repairing, backing up and restoring."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import click

from streamd.cli.library import export, import_, trim
from streamd.cli.offline import find_state, progress, refusals
from streamd.cli.options import config_option, state_dir_option
from streamd.store import backup, layout, repair
from streamd.store.examination import Findings
from streamd.store.migrations import FORMAT_VERSION


@click.group()
def state() -> None:
    """Look after the library and the state directory."""


@state.command("check")
@config_option
@state_dir_option
def check_state(config: Path | None, state_dir: Path | None) -> None:
    """Say what is wrong with the database and the clip files.

    It changes nothing, and the channel may be running. The exit status is 1 if anything is wrong.
    """
    directory = find_state(config, state_dir).state_dir
    with refusals():
        findings = repair.check(directory)
    if findings.needs_repair:
        click.echo("\n".join([f"{directory} needs a repair:", *_problems(findings)]))
        click.echo(f"Stop streamd, and run `streamd state repair`. It would keep {_contents(findings)}.")
        if not findings.damage:
            click.echo("If `streamd status` names a lock or a full disk, put that right first, and check again.")
    elif not findings.obstacle:
        upgrade = ", which the next start upgrades" if findings.format < FORMAT_VERSION else ""
        click.echo(f"{directory} is sound. It has {_contents(findings)}, in state format {findings.format}{upgrade}.")
    _fail_on_an_obstacle(findings)
    raise SystemExit(int(findings.needs_repair))


@state.command("repair")
@config_option
@state_dir_option
def repair_state(config: Path | None, state_dir: Path | None) -> None:
    """Build a new database from all that can be read.

    It keeps every clip and each row that can be read, and moves the old database to the folder `damaged`. Stop the
    channel first.
    """
    directory = find_state(config, state_dir).state_dir
    with refusals():
        findings, kept = repair.repair(directory)
    if findings.needs_repair:
        click.echo("\n".join([f"{directory} has been repaired:", *_problems(findings)]))
        click.echo(f"It now has {_contents(findings)}.")
        if findings.damaged_files:
            click.echo(f"The damaged clip files are in {directory / layout.DAMAGED_FOLDER}.")
        if kept:
            click.echo(f"The old database is kept as {kept}.")
    elif not findings.obstacle:
        click.echo(f"{directory} is sound, so nothing was changed.")
    _fail_on_an_obstacle(findings)


@state.command("backup")
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
@config_option
@state_dir_option
def back_up(folder: Path, config: Path | None, state_dir: Path | None) -> None:
    """Back the channel up to DIR. It may be running. A later backup there copies only what is new."""
    directory = find_state(config, state_dir).state_dir
    with refusals():
        made = backup.back_up(directory, folder, partial(progress, "Copying clips"))
    click.echo(f"{directory} is backed up in {folder}. Clips: {made.clips:,}, of which new: {made.copied:,}.")


@state.command("restore")
@click.argument("folder", metavar="DIR", type=click.Path(exists=True, file_okay=False, path_type=Path))
@config_option
@state_dir_option
def restore(folder: Path, config: Path | None, state_dir: Path | None) -> None:
    """Bring the channel back from the backup in DIR. Stop it first.

    Clips and takedowns that the state directory has gained since the backup are kept.
    """
    directory = find_state(config, state_dir, for_writing=True).state_dir
    with refusals():
        findings = backup.restore(folder, directory, partial(progress, "Copying clips"))
    click.echo(f"{directory} is restored. It has {_contents(findings)}.")
    if findings.missing or findings.damaged_files:
        click.echo(f"Clips that were missing or damaged: {findings.missing + len(findings.damaged_files):,}.")
    _fail_on_an_obstacle(findings)


for command in (export, import_, trim):
    state.add_command(command)


def _problems(findings: Findings) -> Iterator[str]:
    if findings.damage:
        yield f"  {findings.damage}."
    if findings.incomplete_tables:
        yield f"  Tables with rows that cannot be read: {', '.join(sorted(findings.incomplete_tables))}."
    if findings.unrecorded:
        yield f"  Clip files without a right record: {findings.unrecorded:,}."
    if findings.missing:
        yield f"  Records whose clip file has gone: {findings.missing:,}."
    if findings.damaged_files:
        yield f"  Damaged clip files: {len(findings.damaged_files):,}."


def _contents(findings: Findings) -> str:
    nouns = {"clips": "clip", "prompts": "prompt", "open_jobs": "open job", "as_run": "as-run item"}
    *most, last = (f"{rows:,} {nouns[table]}{'s' * (rows != 1)}" for table, rows in findings.rows.items())
    return f"{', '.join(most)} and {last}"


def _fail_on_an_obstacle(findings: Findings) -> None:
    if findings.obstacle:
        raise click.ClickException(findings.obstacle)
