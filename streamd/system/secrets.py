"""Secrets come from the environment, a systemd credential or a file, and no message repeats one."""

import codecs
import os
import re
from pathlib import Path

from streamd.system.files import UnreadableText, read_bytes

TOKEN_VARIABLE = "STREAMD_ADMIN_TOKEN"
_CREDENTIALS_VARIABLE = "CREDENTIALS_DIRECTORY"
_NAME_OF_A_SECRET = re.compile(r"(?:^|_)(?:API)?KEYS?(?:_|$)|TOKEN|SECRET|PASSW|CREDENTIAL", re.IGNORECASE)

_withheld = {TOKEN_VARIABLE, _CREDENTIALS_VARIABLE}
"""Reading a secret adds its variable, so a new setting cannot be forgotten here."""


def child_environment(*, runs_a_model: bool) -> dict[str, str]:
    """The environment without the channel's secrets. A child that needs one is sent it over its socket.

    A model keeps those that streamd does not use, such as HF_TOKEN. streamd's own workers have no use for any.
    """
    return {
        name: value
        for name, value in os.environ.items()
        if name not in _withheld and (runs_a_model or not _NAME_OF_A_SECRET.search(name))
    }


def configured_token(path: Path | None) -> str | None:
    """Blocks. The admin token, unless it is left to the daemon to make one."""
    named = os.environ.get(TOKEN_VARIABLE) or _credential_file(TOKEN_VARIABLE)
    return read_secret(TOKEN_VARIABLE if named else None, path)


def _credential_file(name: str) -> Path | None:
    """Blocks. Where systemd has put the credential of that name, if it has."""
    folder = os.environ.get(_CREDENTIALS_VARIABLE)
    return path if folder and (path := Path(folder, name)).exists() else None


def read_secret(variable: str | None, path: Path | None, *, one_line: bool = True) -> str | None:
    """Blocks. None if neither source is named. Raises ValueError if the named one is missing or malformed."""
    if variable:
        _withheld.add(variable)
    if variable and not os.environ.get(variable) and (credential := _credential_file(variable)):
        variable, path = None, credential
    if variable:
        source, secret = f"the environment variable {variable}", os.environ.get(variable, "").strip()
    elif path:
        source, secret = str(path), read_secret_file(path)
    else:
        return None
    if not secret:
        raise ValueError(f"{source} is empty or not set; put the secret there")
    if one_line and not secret.isprintable():
        raise ValueError(f"{source} must hold the secret alone, on one line")
    return secret


def read_secret_file(path: Path) -> str:
    """Blocks. UTF-8, or UTF-16 that says so, as PowerShell writes it. A wrong guess would be a wrong secret."""
    data = read_bytes(path)
    try:
        marked = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        return data.decode("utf-16" if marked else "utf-8-sig").strip()
    except UnicodeDecodeError:
        raise UnreadableText(f"{path} is not UTF-8; save the file as UTF-8") from None
