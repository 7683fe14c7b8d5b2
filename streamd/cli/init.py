"""`streamd init`."""

import os
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from streamd.cli.client import say
from streamd.cli.examples import EXAMPLES
from streamd.cli.options import SETTINGS_FILE, SettingsRefused, generator_options, settings_from
from streamd.cli.outside import try_generators
from streamd.settings.ambient_list import BUILT_IN_PROMPTS
from streamd.settings.generators.kinds import GeneratorSettings
from streamd.settings.inputs import read_inputs
from streamd.settings.loading import BadSettings, shown
from streamd.settings.model import Settings
from streamd.system.plain_text import one_line

SCHEMA_FILE = "streamd.schema.json"
_SETTINGS = """\
#:schema ./{schema}
# A relative path starts at this file. After a change, run: streamd check --live

state_dir = "streamd-state"          # the clips, the database and the console's admin-token

[channel]
name = {name}
# url = "https://channel.example.org"        # the address that viewers use
# terms_url = "https://example.org/terms"    # linked at the prompt box

[prompts]
ambient_file = "ambient.txt"         # what is made while nobody asks for anything

[alerts]
# notify_file = "alert-urls.txt"     # Apprise URLs, one on each line
# heartbeat_url_file = "heartbeat-url.txt"

[http]
port = 8080                          # for viewers; each channel on a machine needs its own two ports
admin_port = 8081                    # for the console
"""
_AMBIENT = "# One prompt a line. A clip knows only its own text, so name the place and the subject each time.\n"
_SIZES = '# sizes = ["1344x768", "864x480", "672x384", "576x320"]    # smaller is quicker: streamd probe --sizes'
_RESTART = '# restart_command = ["systemctl", "--user", "restart", "{kind}"]'
_LORA = '# lora = { path = "minimax_h3_fl2v_turbo_4step_v1.0_768p_bf16.safetensors" }    # four steps in place of 50'
_HINTS = {
    "diffusers": [_LORA, _SIZES],
    "rehearsal": ["# Drawn footage, which needs no GPU. Replace this table to air real clips."],
    "folder": [],
}


@click.command()
@click.argument("folder", metavar="[DIR]", type=click.Path(file_okay=False, path_type=Path), default=".")
@generator_options
def init(folder: Path, **flags: Any) -> None:
    """Start a channel in DIR: write streamd.toml, its JSON Schema and an ambient list. It overwrites nothing.

    DIR is the working directory by default. With no generator, the channel airs a rehearsal.
    """
    if os.path.lexists(folder / SETTINGS_FILE):
        raise click.ClickException(f"{folder / SETTINGS_FILE} exists, and was left alone; edit it, or name another DIR")
    try:
        inputs = read_inputs(settings := settings_from(**flags))
    except BadSettings as error:
        raise SettingsRefused(error.mistakes) from error
    files = {
        "ambient.txt": _AMBIENT + "".join(f"{prompt}\n" for prompt in BUILT_IN_PROMPTS),
        SCHEMA_FILE: (EXAMPLES / "config" / SCHEMA_FILE).read_text(),
        SETTINGS_FILE.name: _text_of(settings, Path(os.path.abspath(folder))),  # noqa: PTH100 - it resolves no link
    }
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name, text in files.items():
            say(f"{'Wrote' if _create(folder / name, text.encode()) else 'Kept'} {folder / name}")
    except OSError as error:
        raise click.ClickException(f"cannot write to {folder}: {error.strerror}; name another DIR") from error
    except UnicodeEncodeError as error:
        raise click.ClickException("a path is not UTF-8, so TOML cannot hold it; rename it") from error
    findings = try_generators(settings, inputs)
    for finding in findings:
        say(f"{finding.subject}: {finding.words}")
    there = "" if folder.samefile(".") else f"cd {shlex.quote(str(folder))} && "
    if any(finding.ok is False for finding in findings):
        say(f"Put that right, on the server or in {SETTINGS_FILE}. Then: {there}streamd check --live && streamd run")
    else:
        say(f"Next: {there}streamd run")


def _create(path: Path, content: bytes) -> bool:
    try:
        with path.open("xb") as file:
            file.write(content)
    except FileExistsError:
        return False
    return True


def _text_of(settings: Settings, folder: Path) -> str:
    head = _SETTINGS.format(schema=SCHEMA_FILE, name=shown(one_line(folder.name)[:60] or "streamd"))
    return "\n".join([head, *(line for section in settings.generators for line in _table(section, folder))])


def _table(section: GeneratorSettings, folder: Path) -> Iterator[str]:
    yield "[[generators]]"
    keys = {"kind": section.kind} | section.model_dump(exclude_unset=True)
    for key, value in keys.items():
        if isinstance(value, Path):  # One inside the folder moves with it.
            value = str(value.relative_to(folder) if value.is_relative_to(folder) else value)
        yield f"{key} = {shown(value)}"
    yield from _HINTS.get(section.kind, [_SIZES, _RESTART.format(kind=section.kind)])
    yield ""
