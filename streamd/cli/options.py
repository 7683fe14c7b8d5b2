"""The options that say which channel is meant, and the settings that they add up to."""

import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import click

from streamd.settings.loading import BadSettings, Mistake, Table, read_table, validate
from streamd.settings.model import Settings

Command = TypeVar("Command", bound=Callable[..., Any])
SYSTEM_STATE_DIR = Path("/var/lib/streamd")

config_option = click.option("--config", type=click.Path(path_type=Path), metavar="FILE", help="A TOML settings file.")
state_dir_option = click.option(
    "--state-dir", type=click.Path(path_type=Path), metavar="DIR", help="The channel's state directory."
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
omni_option = click.option("--omni", multiple=True, metavar="URL", help="A vLLM-Omni server. Repeat it for more.")
profile_option = click.option(
    "--profile",
    metavar="NAME",
    help="With --omni, how the servers were launched: h3, fasth3 or fasth3-v2. Without, a rehearsal's timing.",
)


class Number(click.FloatRange):
    """click's own range lets "nan" through."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if math.isnan(number := super().convert(value, param, ctx)):
            self.fail(f"{value} is not a number.", param, ctx)
        return number


def channel_options(command: Command) -> Command:
    folder = click.Path(exists=True, file_okay=False, path_type=Path)
    options = (
        config_option,
        click.option("--port", type=click.IntRange(0, 65535), help="The viewers' port.  [default: 8080]"),
        click.option("--admin-port", type=click.IntRange(0, 65535), help="The admin port.  [default: 8081]"),
        state_dir_option,
        click.option("--clips", multiple=True, type=folder, metavar="DIR", help="A folder of videos to air."),
        omni_option,
        profile_option,
    )
    for option in reversed(options):
        command = option(command)
    return command


class SettingsRefused(click.ClickException):
    """Settings that cannot be used, one mistake a line."""

    exit_code = 2

    def __init__(self, mistakes: Sequence[Mistake]) -> None:
        count = "1 mistake" if len(mistakes) == 1 else f"{len(mistakes)} mistakes"
        super().__init__("\n  ".join([f"{count} in the settings:", *map(str, mistakes)]))


def state_dirs(settings: Settings) -> list[Path]:
    """Where to look for a channel. Unless one is named, the systemd unit's is tried too."""
    return [settings.state_dir] if "state_dir" in settings.model_fields_set else [settings.state_dir, SYSTEM_STATE_DIR]


def settings_from(
    config: Path | None = None,
    port: int | None = None,
    admin_port: int | None = None,
    state_dir: Path | None = None,
    clips: Sequence[Path] = (),
    omni: Sequence[str] = (),
    profile: str | None = None,
) -> Settings:
    """The file with the flags laid over it. Generators named by flags join the file's. Raises BadSettings."""
    table = read_table(config) if config else {}
    if state_dir:
        table["state_dir"] = str(state_dir if str(state_dir).startswith("~") else state_dir.absolute())
    if isinstance(http := table.setdefault("http", {}), dict):
        http |= {key: value for key, value in (("port", port), ("admin_port", admin_port)) if value is not None}

    with_profile = {"profile": profile} if profile else {}
    flagged: list[Table] = [{"kind": "vllm-omni", "url": url, **with_profile} for url in omni]
    flagged += [{"kind": "folder", "path": str(folder.absolute())} for folder in clips]
    in_file = table.get("generators", [])
    if profile and not omni and (flagged or in_file):
        raise BadSettings([Mistake("--profile", "it needs --omni; for a generator in the file, set profile there")])
    if isinstance(in_file, list):
        table["generators"] = [*in_file, *flagged] or [{"kind": "rehearsal", **with_profile}]
    try:
        return validate(table, config.absolute().parent if config else Path.cwd())
    except BadSettings as error:
        from_file = len(in_file) if isinstance(in_file, list) else 0
        numbers = range(from_file + 1, from_file + 1 + max(len(omni), not from_file))
        flags = {"url": "--omni", "profile": "--profile", "lora": "--profile"}
        names = {f"generators[{number}].{key}": flag for number in numbers for key, flag in flags.items()}
        renamed = (Mistake(names.get(mistake.key, mistake.key), mistake.fix) for mistake in error.mistakes)
        raise BadSettings(list(dict.fromkeys(renamed)), error.remainder) from error
