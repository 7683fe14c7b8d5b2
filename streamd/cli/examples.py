"""`streamd examples`."""

import shutil
from pathlib import Path

import click

PACKAGE = Path(__file__).parent.parent
FOLDERS = ("config", "systemd")


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path), default="streamd-examples")
def examples(folder: Path) -> None:
    """Copy the example settings, alert rules, dashboard and systemd units, with the GPU drop-in, into FOLDER."""
    # A wheel carries them inside the package. In a checkout they stand beside it.
    source = PACKAGE / "examples" if (PACKAGE / "examples").is_dir() else PACKAGE.parent
    try:
        if taken := [folder / name for name in FOLDERS if (folder / name).exists()]:
            raise click.ClickException(f"{taken[0]} exists, and may hold your changes; name another folder")
        for name in FOLDERS:
            shutil.copytree(source / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    except OSError as error:
        raise click.ClickException(f"cannot write to {folder}: {error.strerror}; name another folder") from error
    click.echo(f"The examples are in {folder}. Start with {folder / 'config' / 'streamd.toml'}.")
