"""What the settings point to: prompt lists, secrets and folders. They are read before anything starts."""

import contextlib
import os
import ssl
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from PIL.Image import Image

from streamd.h3.rules import FPS
from streamd.settings.ambient_list import read_ambient
from streamd.settings.block_file import read_blocked
from streamd.settings.fields import check_webhook_url
from streamd.settings.generators.common import PromptedSettings
from streamd.settings.generators.local import FolderSettings
from streamd.settings.generators.servers import ComfySettings
from streamd.settings.loading import BadSettings, Mistake
from streamd.settings.model import Settings
from streamd.settings.notify_list import NotifyUrl, read_notify_urls
from streamd.settings.pictures import Logo, read_logo, read_slate_picture
from streamd.settings.show_file import Show, read_heading, read_show
from streamd.settings.workflow import Workflow, WorkflowError, read_workflow
from streamd.system.secrets import configured_token, read_secret

T = TypeVar("T")
LEAST_TOKEN_CHARACTERS = 16
QUICK_SHOW_BYTES = 250_000
"""So much of shows' files takes about a third of a second to read."""
_RELOADED = {"ambient", "blocked", "shows"}
_KINDS = {"workflows": "workflow", "logo": "logo", "slate_picture": "slate picture"}


@dataclass(frozen=True, repr=False)
class Inputs:
    ambient: Sequence[str]
    blocked: Sequence[str]
    admin_token: str | None
    api_keys: dict[str, str | None]
    """By generator name."""
    workflows: dict[str, Workflow]
    """By generator name."""
    stream_keys: dict[str, str | None]
    """By push target name."""
    moderation_key: str | None
    expansion_key: str | None
    mqtt_password: str | None
    webhook_url: str | None
    heartbeat_url: str | None
    notify_urls: Sequence[NotifyUrl]
    shows: dict[str, Show]
    review_key: str | None
    bot_token: str | None
    chat_keys: dict[str, str | None]
    """By chat name."""
    logo: Logo | None
    slate_picture: Image | None

    def changes_for_a_restart(self, other: "Inputs") -> list[str]:
        changed = {name for name, value in vars(self).items() if value != getattr(other, name)} - _RELOADED
        return sorted({f"a changed {_KINDS.get(name, 'secret')}" for name in changed})


def read_inputs(settings: Settings, *, quickly: bool = False) -> Inputs:
    """Blocks. Raises BadSettings with everything that is wrong. Read `quickly`, long shows have only their headings."""
    mistakes: list[Mistake] = []

    def attempt(key: str, read: Callable[..., T], *arguments: Any) -> T | None:
        try:
            return read(*arguments)
        except ValueError as error:
            mistakes.append(Mistake(key, str(error)))
            return None

    def secret(table: str, section: object, name: str) -> str | None:
        """From the section's `<name>_env` or `<name>_file`, if it has them."""
        variable, path = getattr(section, f"{name}_env", None), getattr(section, f"{name}_file", None)
        return attempt(f"{table}.{name}_{'env' if variable else 'file'}", read_secret, variable, path)

    prompts, pushes = settings.prompts, {f"push[{n}]": target for n, target in enumerate(settings.push, 1)}
    alerts, generators = settings.alerts, enumerate(settings.named_generators.items(), 1)
    channel, chats = settings.channel, {f"chat[{n}]": chat for n, chat in enumerate(settings.chat, 1)}
    workflows = read_workflows(settings, mistakes)
    inputs = Inputs(
        ambient=attempt("prompts.ambient_file", read_ambient, prompts.ambient_file) or (),
        blocked=attempt("prompts.block_file", read_blocked, prompts.block_file) or (),
        admin_token=attempt("http.admin_token_file", configured_token, settings.http.admin_token_file),
        api_keys={name: secret(f"generators[{n}]", section, "api_key") for n, (name, section) in generators},
        workflows=workflows,
        stream_keys={target.name: secret(table, target, "key") for table, target in pushes.items()},
        moderation_key=secret("prompts.moderation", prompts.moderation, "api_key"),
        expansion_key=secret("prompts.expansion", prompts.expansion, "api_key"),
        mqtt_password=secret("mqtt", settings.mqtt, "password"),
        webhook_url=secret("alerts", settings.alerts, "webhook_url") or settings.alerts.webhook_url,
        heartbeat_url=secret("alerts", alerts, "heartbeat_url") or alerts.heartbeat_url,
        notify_urls=attempt(alerts.notify_key, read_notify_urls, alerts.notify_env, alerts.notify_file) or (),
        shows=read_shows(settings, workflows, mistakes, headings=quickly and _show_bytes(settings) > QUICK_SHOW_BYTES),
        review_key=secret("review", settings.review, "api_key"),
        bot_token=secret("prompts", prompts, "bot_token"),
        chat_keys={chat.name: secret(table, chat, "api_key") for table, chat in chats.items()},
        logo=attempt("channel.logo", read_logo, channel.logo),
        slate_picture=attempt(
            "channel.slate_picture", read_slate_picture, channel.slate_picture, channel.width, channel.height
        ),
    )
    if (token := inputs.bot_token) and (len(token) < LEAST_TOKEN_CHARACTERS or token == inputs.admin_token):
        fix = f"give the bot a token of its own, of at least {LEAST_TOKEN_CHARACTERS} characters: openssl rand -hex 16"
        mistakes.append(Mistake(f"prompts.bot_token_{'env' if prompts.bot_token_env else 'file'}", fix))
    for key, url in {"webhook_url": inputs.webhook_url, "heartbeat_url": inputs.heartbeat_url}.items():
        if url:
            attempt(f"alerts.{key}", check_webhook_url, url)
    for table, section in [*pushes.items(), *chats.items(), ("mqtt", settings.mqtt)]:
        if ca_file := getattr(section, "ca_file", None):
            attempt(f"{table}.ca_file", _check_certificates, ca_file)
    if mistakes:
        raise BadSettings(mistakes)
    return inputs


def read_workflows(settings: Settings, mistakes: list[Mistake]) -> dict[str, Workflow]:
    """Blocks. Those that cannot be used are added to `mistakes`."""
    workflows = {}
    for number, (name, section) in enumerate(settings.named_generators.items(), 1):
        if isinstance(section, ComfySettings):
            try:
                workflows[name] = read_workflow(section, settings.channel.width / settings.channel.height)
            except WorkflowError as error:
                mistakes.append(Mistake(f"generators[{number}].{error.key}", str(error)))
    return workflows


def read_shows(
    settings: Settings, workflows: dict[str, Workflow], mistakes: list[Mistake], *, headings: bool = False
) -> dict[str, Show]:
    """Blocks. Those that cannot be used are added to `mistakes`."""
    shows, read = {}, read_heading if headings else read_show
    for section in settings.shows:
        try:
            shows[section.name] = read(section.name, section.file, shortest_clip_seconds(settings, workflows))
        except BadSettings as error:
            mistakes += error.mistakes
            continue
        if shows[section.name].writer and not settings.prompts.expansion:
            fix = "a writer needs a chat endpoint; add [prompts.expansion] to the settings, or remove [writer]"
            mistakes.append(Mistake(f"{section.file.name}, writer", fix))
    return shows


def _show_bytes(settings: Settings) -> int:
    with contextlib.suppress(OSError):  # Reading the file will name the cause.
        return sum(section.file.stat().st_size for section in settings.shows)
    return 0


def reference_takers(settings: Settings, workflows: dict[str, Workflow]) -> set[str]:
    """The generators that a cast's pictures and voices are sent to."""
    return {
        name
        for name, section in settings.named_generators.items()
        if section.takes_references or (name in workflows and workflows[name].reference_node)
    }


def shortest_clip_seconds(settings: Settings, workflows: dict[str, Workflow]) -> float:
    lengths = (
        workflows[name].frames / FPS if name in workflows else section.spec(name).clip_seconds
        for name, section in settings.named_generators.items()
        if isinstance(section, PromptedSettings)
    )
    return min(filter(None, lengths), default=124 / FPS)


def _check_certificates(path: Path) -> None:
    try:
        ssl.create_default_context(cafile=path)
    except OSError as error:
        raise ValueError(f"cannot read certificates from {path}; give a PEM file") from error


def missing_folders(settings: Settings) -> list[Mistake]:
    """These do not stop the daemon, which waits for a share to come back, but they are worth telling."""
    folders: dict[str, Path | None] = {"buffer.filler_dir": settings.buffer.filler_dir}
    folders["sound.music_dir"] = settings.sound.music_dir
    for number, section in enumerate(settings.generators, 1):
        if isinstance(section, FolderSettings):
            folders[f"generators[{number}].path"] = section.path
    return not_folders(folders)


def not_folders(folders: dict[str, Path | None]) -> list[Mistake]:
    """`folders` are by the key that names each."""
    return [
        Mistake(key, f"{folder} is not a folder; create it or correct the path")
        for key, folder in folders.items()
        if folder and not os.path.isdir(folder)  # noqa: PTH112 - Path.is_dir raises when access is denied
    ]
