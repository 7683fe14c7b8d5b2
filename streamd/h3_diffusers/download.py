"""Finds the model's folder, and fetches its files from the Hugging Face Hub if it is named and not yet cached."""

import contextlib
import io
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from huggingface_hub import get_cached_repo_tree, snapshot_download
from huggingface_hub.errors import (
    CachedRepoTreeNotFoundError,
    GatedRepoError,
    LocalEntryNotFoundError,
    RepositoryNotFoundError,
)
from tqdm import tqdm

from streamd.h3_diffusers.errors import CannotLoad

INDEX = "modular_model_index.json"
_TOKEN = "give streamd that account's token in HF_TOKEN, or run: hf auth login"


def fetch_configs(model: str) -> Path:
    """They are small, and show whether the weights will fit before those are fetched."""
    folder = Path(model) if Path(model).is_absolute() else _fetch(model, [INDEX, "*/config.json"], lambda done: None)
    if not (folder / INDEX).is_file():
        raise CannotLoad(f"it has no {INDEX}; name H3 in diffusers' format, or a folder that holds it")
    return folder


def fetch_parts(model: str, folder: Path, parts: Sequence[str], report: Callable[[str], None]) -> Path:
    """Only those subfolders, since the repository also holds H3 in other formats."""
    if Path(model).is_absolute():
        return folder
    missing = 0
    with contextlib.suppress(CachedRepoTreeNotFoundError):  # Offline, with a cache that another program filled.
        files = (file for file in get_cached_repo_tree(model) if file.path.partition("/")[0] in parts)
        missing = sum(file.size for file in files if not (folder / file.path).exists())

    def on_bytes(done: int) -> None:
        if missing:
            report(f"downloading {missing / 1e9:.3g} GB, {min(done / missing, 1):.0%} done")

    return _fetch(model, [INDEX, *(f"{part}/*" for part in parts)], on_bytes)


def _fetch(model: str, patterns: list[str], on_bytes: Callable[[int], None]) -> Path:
    class Bar(tqdm):  # type: ignore[misc]
        """The Hub's client counts bytes both as they arrive and as they are written."""

        most = 0

        def __init__(self, *arguments: Any, **options: Any) -> None:
            super().__init__(*arguments, **options | {"file": io.StringIO(), "disable": False})

        def display(self, *arguments: Any, **options: Any) -> None:
            if self.unit == "B" and self.n > Bar.most:
                Bar.most = self.n
                on_bytes(self.n)

    try:
        return Path(snapshot_download(model, allow_patterns=patterns, tqdm_class=Bar))
    except GatedRepoError as error:
        raise CannotLoad(f"it is gated; accept its terms at https://huggingface.co/{model}, and {_TOKEN}") from error
    except RepositoryNotFoundError as error:
        raise CannotLoad(f"the Hub shows no such model; correct its name, or if it is private, {_TOKEN}") from error
    except LocalEntryNotFoundError as error:
        raise CannotLoad("the Hub cannot be reached; check the network, or set model to a folder") from error
    except OSError as error:
        cause = error.strerror or str(error).partition("\n")[0]
        raise CannotLoad(f"its download failed ({cause}); check the network, and the space under HF_HOME") from error
