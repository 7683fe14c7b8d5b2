"""The files that are generated from the code: the manual's lists, and the JSON Schemas."""

import json

from streamd.settings.model import Settings
from streamd.settings.show_file import ShowFile
from tools.references import commands, keys, metrics
from tools.references.schemas import schema_of

_STAMP = "<!-- `make docs` generates this page from the code. -->\n\n"


def generated() -> dict[str, str]:
    """Each file's text, by its path in the repository."""
    pages = {
        "settings": keys.page(keys.SETTINGS_HEAD, Settings),
        "show-file": keys.page(keys.SHOW_HEAD, ShowFile),
        "commands": commands.page(),
        "metrics": metrics.page(),
    }
    schemas = {"streamd": schema_of(Settings, "streamd's settings"), "show": schema_of(ShowFile, "A streamd show")}
    return {f"docs/reference/{name}.md": _STAMP + text for name, text in pages.items()} | {
        f"config/{name}.schema.json": json.dumps(schema, indent=1) + "\n" for name, schema in schemas.items()
    }
