"""Secrets come from the environment, a systemd credential or a file, and no message repeats one."""

import os
from pathlib import Path

from streamd.system.files import read_text

TOKEN_VARIABLE = "STREAMD_ADMIN_TOKEN"


def configured_token(path: Path | None) -> str | None:
    """Blocks. The admin token, unless it is left to the daemon to make one."""
    named = os.environ.get(TOKEN_VARIABLE) or _credential_file(TOKEN_VARIABLE)
    return read_secret(TOKEN_VARIABLE if named else None, path)


def _credential_file(name: str) -> Path | None:
    """Blocks. Where systemd has put the credential of that name, if it has."""
    folder = os.environ.get("CREDENTIALS_DIRECTORY")
    return path if folder and (path := Path(folder, name)).exists() else None


def read_secret(variable: str | None, path: Path | None) -> str | None:
    """Blocks. None if neither source is named. Raises ValueError if the named one is missing or malformed."""
    if variable and not os.environ.get(variable) and (credential := _credential_file(variable)):
        variable, path = None, credential
    if variable:
        source, secret = f"the environment variable {variable}", os.environ.get(variable, "").strip()
    elif path:
        source, secret = str(path), read_text(path).strip()
    else:
        return None
    if not secret:
        raise ValueError(f"{source} is empty or not set; put the secret there")
    if not secret.isprintable():
        raise ValueError(f"{source} must hold the secret alone, on one line")
    return secret
