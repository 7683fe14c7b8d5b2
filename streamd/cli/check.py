"""`streamd check`."""

from pathlib import Path
from typing import Any

import click

from streamd.cli.options import SettingsRefused, channel_options, settings_from
from streamd.h3.prompt_format import is_script
from streamd.settings.inputs import missing_folders, read_inputs
from streamd.settings.loading import BadSettings, Mistake
from streamd.settings.model import UNSEEN_VIEWERS


@click.command()
@click.argument("file", required=False, type=click.Path(path_type=Path))
@channel_options
def check(file: Path | None, config: Path | None, **options: Any) -> None:
    """Report every mistake in the settings, with its fix. It starts nothing and contacts nothing."""
    mistakes: list[Mistake] = []
    try:
        settings = settings_from(file or config, **options)
    except BadSettings as error:
        if error.remainder is None:
            raise SettingsRefused(error.mistakes) from error
        settings, mistakes = error.remainder, error.mistakes
    mistakes += missing_folders(settings)
    try:
        inputs = read_inputs(settings)
    except BadSettings as error:
        mistakes += error.mistakes
    if mistakes:
        raise SettingsRefused(mistakes)
    channel = settings.channel
    click.echo("The settings are good.")
    click.echo(f"  channel     {channel.name}, {channel.width}x{channel.height} at {channel.fps} fps")
    target = settings.policy.target_seconds
    click.echo(f"  buffer      {f'{target:g} s' if target else 'auto'}")
    scripts = sum(map(is_script, inputs.ambient))
    click.echo(f"  prompts     {len(inputs.ambient)} ambient" + (f", {scripts} in H3's own format" if scripts else ""))
    if settings.prompts.block_file:
        click.echo(f"  block list  {len(inputs.blocked)} {'entry' if len(inputs.blocked) == 1 else 'entries'}")
    click.echo(f"  generators  {', '.join(settings.named_generators)}")
    click.echo(f"  state       {settings.state_dir}")
    if settings.idling_hides_viewers:
        click.echo(f"Note: {UNSEEN_VIEWERS}.")
    if settings.prompts.block_file and not inputs.blocked:
        click.echo(f"Note: {settings.prompts.block_file} holds no entries, so it blocks nothing.")
    if (expansion := settings.prompts.expansion) and not expansion.model:
        click.echo("Note: prompts.expansion.model is not set. OpenAI and most other servers refuse a chat without it.")
