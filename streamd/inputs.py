"""What the settings point to: prompt lists, secrets and folders. They are read once, before anything starts."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from streamd.config import FolderSettings, OmniSettings, Settings
from streamd.config_file import BadSettings, Mistake
from streamd.credentials import read_secret
from streamd.prompts.ambient import read_ambient
from streamd.textfile import read_text

T = TypeVar("T")
TOKEN_VARIABLE = "STREAMD_ADMIN_TOKEN"


@dataclass(frozen=True, repr=False)
class Inputs:
    ambient: Sequence[str]
    admin_token: str | None
    api_keys: dict[str, str | None]
    """By generator name."""
    stream_keys: dict[str, str | None]
    """By push target name."""


def read_inputs(settings: Settings) -> Inputs:
    """Blocks. Raises BadSettings with everything that is wrong."""
    mistakes: list[Mistake] = []

    def attempt(key: str, read: Callable[..., T], *arguments: Any) -> T | None:
        try:
            return read(*arguments)
        except ValueError as error:
            mistakes.append(Mistake(key, str(error)))
            return None

    ambient = attempt("prompts.ambient_file", read_ambient, settings.prompts.ambient_file)
    variable = TOKEN_VARIABLE if os.environ.get(TOKEN_VARIABLE) else None
    token = attempt(variable or "http.admin_token_file", read_secret, variable, settings.http.admin_token_file)
    api_keys = {}
    for number, (name, section) in enumerate(settings.named_generators.items(), 1):
        if isinstance(section, OmniSettings):
            key = f"generators[{number}].{'api_key_env' if section.api_key_env else 'api_key_file'}"
            api_keys[name] = attempt(key, read_secret, section.api_key_env, section.api_key_file)
    stream_keys = {}
    for number, target in enumerate(settings.push, 1):
        key = f"push[{number}].{'key_env' if target.key_env else 'key_file'}"
        stream_keys[target.name] = attempt(key, read_secret, target.key_env, target.key_file)
        if target.ca_file:
            attempt(f"push[{number}].ca_file", read_text, target.ca_file)
    if mistakes:
        raise BadSettings(mistakes)
    return Inputs(ambient or (), token, api_keys, stream_keys)


def missing_folders(settings: Settings) -> list[Mistake]:
    """These do not stop the daemon, which waits for a share to come back, but they are worth telling."""
    folders: dict[str, Path | None] = {"buffer.filler_dir": settings.buffer.filler_dir}
    for number, section in enumerate(settings.generators, 1):
        if isinstance(section, FolderSettings):
            folders[f"generators[{number}].path"] = section.path
    return [
        Mistake(key, f"{folder} is not a folder; create it or correct the path")
        for key, folder in folders.items()
        if folder and not os.path.isdir(folder)  # noqa: PTH112 - Path.is_dir raises when access is denied
    ]
