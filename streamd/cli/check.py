"""`streamd check`."""

import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from streamd.cli.options import SettingsRefused, channel_options, settings_from
from streamd.generators.local import lookup
from streamd.h3.prompt_format import is_script
from streamd.settings.generators import PythonSettings
from streamd.settings.inputs import Inputs, missing_folders, read_inputs
from streamd.settings.loading import BadSettings, Mistake
from streamd.settings.model import UNSEEN_VIEWERS, Settings

LOOKUP_SECONDS = 30


@click.command()
@click.argument("file", required=False, type=click.Path(path_type=Path))
@channel_options
def check(file: Path | None, config: Path | None, **options: Any) -> None:
    """Report every mistake in the settings, with its fix. It runs no model and contacts nothing."""
    mistakes: list[Mistake] = []
    try:
        settings = settings_from(file or config, **options)
    except BadSettings as error:
        if error.remainder is None:
            raise SettingsRefused(error.mistakes) from error
        settings, mistakes = error.remainder, error.mistakes
    mistakes += [*missing_folders(settings), *_missing_functions(settings)]
    try:
        inputs = read_inputs(settings)
        mistakes += _unusable_urls(settings, inputs)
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
    if routes := ["webhook"] * bool(inputs.webhook_url) + [address.name for address in inputs.notify_urls]:
        click.echo(f"  alerts      {', '.join(routes)}")
    click.echo(f"  state       {settings.state_dir}")
    if settings.idling_hides_viewers:
        click.echo(f"Note: {UNSEEN_VIEWERS}.")
    if settings.prompts.block_file and not inputs.blocked:
        click.echo(f"Note: {settings.prompts.block_file} holds no entries, so it blocks nothing.")
    if (expansion := settings.prompts.expansion) and not expansion.model:
        click.echo("Note: prompts.expansion.model is not set. OpenAI and most other servers refuse a chat without it.")


def _missing_functions(settings: Settings) -> Iterator[Mistake]:
    for number, section in enumerate(settings.generators, 1):
        if not isinstance(section, PythonSettings):
            continue
        command = [str(section.python or sys.executable), "-P", lookup.__file__, str(section.path), section.function]
        try:
            done = subprocess.run(command, capture_output=True, text=True, timeout=LOOKUP_SECONDS, check=True)
        except (OSError, subprocess.SubprocessError):
            yield Mistake(f"generators[{number}].python", f"cannot run {command[0]}; give a Python of 3.11 or newer")
        else:
            yield from [Mistake(f"generators[{number}].function", found)] if (found := done.stdout.strip()) else []


def _unusable_urls(settings: Settings, inputs: Inputs) -> list[Mistake]:
    if not inputs.notify_urls:
        return []
    from streamd.monitoring.alerts.apprise_process import deliver  # Apprise takes a second to load.

    answers = ((address.name, deliver(address.url, None).problem) for address in inputs.notify_urls)
    return [Mistake(settings.alerts.notify_key, f"{name}: {problem}") for name, problem in answers if problem]
