"""The options that say which channel is meant, and the settings that they add up to."""

import math
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import click

from streamd.media.size import Size, parse_size
from streamd.settings.fields import MOST_SIZES
from streamd.settings.generators.local import DEFAULT_MODEL
from streamd.settings.loading import BadSettings, Mistake, Table, read_table, validate
from streamd.settings.model import Settings, default_state_dir
from streamd.settings.workflow_file import EXPORT
from streamd.store.directory import is_in_use
from streamd.store.layout import DATABASE_FILE

Command = TypeVar("Command", bound=Callable[..., Any])
SYSTEM_STATE_DIR = Path("/var/lib/streamd")
SETTINGS_FILE = Path("streamd.toml")


def _config_option(*unless: str) -> Callable[[Command], Command]:
    """Without it the working directory's file is read, `unless` one of those parameters names another channel."""

    def find(context: click.Context, _: click.Parameter, named: Path | None) -> Path | None:
        if named or any(map(context.params.get, unless)) or not os.path.lexists(SETTINGS_FILE):
            return named
        # Settings name programs to run and secrets to send, so a file that a stranger left in /tmp must not count.
        if str(SETTINGS_FILE.lstat().st_uid) not in ("0", str(os.geteuid()), os.environ.get("SUDO_UID")):
            raise click.ClickException(f"./{SETTINGS_FILE} is another user's; to use it, give --config {SETTINGS_FILE}")
        if context.params.get("log_format") != "json":
            click.echo(f"Using ./{SETTINGS_FILE}.", err=True)
        return SETTINGS_FILE

    help = f"A TOML settings file.  [default: ./{SETTINGS_FILE}, if there is one]"
    return click.option("--config", type=click.Path(path_type=Path), metavar="FILE", callback=find, help=help)


config_option = _config_option("state_dir", "url")
state_dir_option = click.option(
    "--state-dir", type=click.Path(path_type=Path), metavar="DIR", help="The channel's state directory."
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
_SERVER_OPTIONS = (
    click.option("--omni", multiple=True, metavar="URL", help="A vLLM-Omni server. Repeat it for more."),
    click.option("--sglang", multiple=True, metavar="URL", help="An SGLang server. Repeat it for more."),
    click.option("--comfyui", multiple=True, metavar="URL", help="A ComfyUI server. Repeat it for more."),
    click.option("--workflow", type=click.Path(path_type=Path), metavar="FILE", help="ComfyUI's Export (API)."),
    click.option(
        "--diffusers",
        is_flag=False,
        flag_value=DEFAULT_MODEL,
        metavar="[MODEL]",
        help=f"Run H3 on this machine's GPU, from a name or a folder.  [default: {DEFAULT_MODEL}]",
    ),
    click.option(
        "--profile",
        metavar="NAME",
        help="How the --omni or --sglang servers were launched, such as h3 or pi-h3. Alone, a rehearsal's timing.",
    ),
)
SERVER_FLAGS = ("omni", "sglang", "comfyui", "workflow", "diffusers", "profile")


class Number(click.FloatRange):
    """click's own range lets "nan" through."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if math.isnan(number := super().convert(value, param, ctx)):
            self.fail(f"{value} is not a number.", param, ctx)
        return number


def server_options(command: Command) -> Command:
    for option in reversed(_SERVER_OPTIONS):
        command = option(command)
    return command


def generator_options(command: Command) -> Command:
    folder = click.Path(exists=True, file_okay=False, path_type=Path)
    clips = click.option("--clips", multiple=True, type=folder, metavar="DIR", help="A folder of videos to air.")
    return clips(server_options(command))


def channel_options(command: Command) -> Command:
    options = (
        _config_option("file"),
        click.option(
            "--host", metavar="ADDRESS", help="Where viewers connect; 0.0.0.0 is every interface.  [default: 127.0.0.1]"
        ),
        click.option("--port", type=click.IntRange(0, 65535), help="The viewers' port.  [default: 8080]"),
        click.option("--admin-host", metavar="ADDRESS", help="Where the admin port listens.  [default: 127.0.0.1]"),
        click.option("--admin-port", type=click.IntRange(0, 65535), help="The admin port.  [default: 8081]"),
        state_dir_option,
        generator_options,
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


def rehearsal_state_dir() -> Path:
    return default_state_dir().with_name("streamd-rehearsal")


def state_dirs(settings: Settings) -> list[Path]:
    """Where to look for a channel. Unless one is named, a running one comes first, and else the rehearsal last."""
    if "state_dir" in settings.model_fields_set and settings.state_dir != rehearsal_state_dir():
        return [settings.state_dir]
    return sorted([default_state_dir(), SYSTEM_STATE_DIR, rehearsal_state_dir()], key=is_in_use, reverse=True)


def database_of(settings: Settings) -> Path:
    """The first that exists, of the places where the channel may be."""
    found = (path for folder in state_dirs(settings) for path in folder.glob(DATABASE_FILE))
    return next(found, settings.state_dir / DATABASE_FILE)


def _from_here(path: Path) -> str:
    """A flag's path starts at the working directory, and not at the settings file."""
    return str(path if str(path).startswith("~") else path.absolute())


def _is_the_same(flagged: Table, in_file: object, base: Path) -> bool:
    """Whether both tables name one server, one folder or this machine's GPU."""
    if not isinstance(in_file, dict) or in_file.get("kind") != flagged["kind"]:
        return False
    if "path" in flagged:
        folder = base / os.path.expanduser(str(in_file.get("path")))  # noqa: PTH111 - Path's raises for an unknown user
        return os.path.realpath(folder) == os.path.realpath(str(flagged["path"]))
    return str(in_file.get("url")).rstrip("/") == str(flagged.get("url")).rstrip("/")


def settings_from(
    config: Path | None = None,
    port: int | None = None,
    admin_port: int | None = None,
    state_dir: Path | None = None,
    clips: Sequence[Path] = (),
    omni: Sequence[str] = (),
    profile: str | None = None,
    sglang: Sequence[str] = (),
    comfyui: Sequence[str] = (),
    workflow: Path | None = None,
    host: str | None = None,
    admin_host: str | None = None,
    diffusers: str | None = None,
) -> Settings:
    """The file with the flags laid over it. Their generators replace only a rehearsal. Raises BadSettings."""
    table, base = (read_table(config), config.absolute().parent) if config else ({}, Path.cwd())
    if state_dir:
        table["state_dir"] = _from_here(state_dir)
    if isinstance(http := table.setdefault("http", {}), dict):
        listeners = {"host": host, "port": port, "admin_host": admin_host, "admin_port": admin_port}
        http |= {key: value for key, value in listeners.items() if value is not None}

    with_profile = {"profile": profile} if profile else {}
    flagged: list[Table] = [{"kind": "vllm-omni", "url": url, **with_profile} for url in omni]
    flagged += [{"kind": "sglang", "url": url, **with_profile} for url in sglang]
    if comfyui and not workflow:
        raise BadSettings([Mistake("--comfyui", f"it needs --workflow FILE; {EXPORT}")])
    if workflow and not comfyui:
        raise BadSettings([Mistake("--workflow", "it needs --comfyui URL; for a generator in the file, set it there")])
    flagged += [{"kind": "comfyui", "url": url, "workflow": _from_here(workflow)} for url in comfyui if workflow]
    flags = ["--omni"] * len(omni) + ["--sglang"] * len(sglang) + ["--comfyui"] * len(comfyui)
    if diffusers:
        is_folder = diffusers.startswith((".", "~")) or Path(diffusers).is_dir()
        flagged.append({"kind": "diffusers", "model": _from_here(Path(diffusers)) if is_folder else diffusers})
        flags.append("--diffusers")
    flagged += [{"kind": "folder", "path": str(folder.absolute())} for folder in clips]
    in_file = table.get("generators", [])
    if profile and not (omni or sglang) and (flagged or in_file):
        fix = "it needs --omni or --sglang; for a generator in the file, set profile there"
        raise BadSettings([Mistake("--profile", fix)])
    if isinstance(in_file, list):
        if flagged:
            in_file = [each for each in in_file if not (isinstance(each, dict) and each.get("kind") == "rehearsal")]
        for index, each in enumerate(flagged):
            # Two generators on one GPU would each find it half as fast.
            if same := next((other for other in in_file if _is_the_same(each, other, base)), None):
                in_file.remove(same)
                flagged[index] = same | each
        table["generators"] = [*in_file, *flagged] or [{"kind": "rehearsal", **with_profile}]
    try:
        settings = validate(table, base)
    except BadSettings as error:
        from_file = len(in_file) if isinstance(in_file, list) else 0
        names = {
            f"generators[{number}].{key}": flag
            for number, url_flag in enumerate(flags or ["--omni"] * (not from_file), from_file + 1)
            for key, flag in {"url": url_flag, "model": url_flag, "profile": "--profile", "lora": "--profile"}.items()
        }
        renamed = (Mistake(names.get(mistake.key, mistake.key), mistake.fix) for mistake in error.mistakes)
        raise BadSettings(list(dict.fromkeys(renamed)), error.remainder) from error
    if settings.state_dir_is_default and not (in_file or flagged):
        return settings.model_copy(update={"state_dir": rehearsal_state_dir()})
    return settings


def sizes_from(context: click.Context, option: click.Parameter, text: str | None) -> list[Size]:
    try:
        sizes = [*dict.fromkeys(map(parse_size, text.split(",")))] if text else []
    except ValueError as error:
        raise click.BadParameter("expected sizes with commas between them, such as 1344x768,576x320") from error
    if len(sizes) > MOST_SIZES:
        raise click.BadParameter(f"give at most {MOST_SIZES} sizes")
    return sizes
