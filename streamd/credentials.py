"""Secrets come from the environment or a file, never from the settings, and no message repeats one."""

import os
from pathlib import Path

from streamd.textfile import read_text


def read_secret(variable: str | None, path: Path | None) -> str | None:
    """Blocks. None if neither source is named. Raises ValueError if the named one is missing or malformed."""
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
