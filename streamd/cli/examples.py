"""`streamd examples`."""

import shutil
from pathlib import Path

import click

PACKAGE = Path(__file__).parent.parent
EXAMPLES = PACKAGE / "examples" if (PACKAGE / "examples").is_dir() else PACKAGE.parent
"""A wheel carries them inside the package. In a checkout they stand beside it."""
FOLDERS = ("config", "systemd")


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path), default="streamd-examples")
def examples(folder: Path) -> None:
    """Copy the example settings, JSON Schemas, nginx file, alert rules, dashboard and systemd units into FOLDER."""
    try:
        if taken := [folder / name for name in FOLDERS if (folder / name).exists()]:
            raise click.ClickException(f"{taken[0]} exists, and may hold your changes; name another folder")
        for name in FOLDERS:
            shutil.copytree(EXAMPLES / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    except OSError as error:
        raise click.ClickException(f"cannot write to {folder}: {error.strerror}; name another folder") from error
    click.echo(f"The examples are in {folder}. Start with {folder / 'config' / 'streamd.toml'}.")
