"""The list of Apprise URLs. Each is a secret, so a mistake names only its place in the list."""

import re
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from streamd.system.secrets import read_secret

MOST_URLS = 16
SEVERITIES = ("ticket", "page")
_START = r"(?:(\w+)\s*=\s*)?([A-Za-z][\w+]*)://"
_ENTRY = re.compile(rf"{_START}.*")
# A URL may itself hold commas and spaces, so they divide only where another entry begins.
_BETWEEN = re.compile(r"(?<![\s,=])[\s,]+(?=(?:\w+\s*=\s*)?[A-Za-z][\w+]*://)")


@dataclass(frozen=True)
class NotifyUrl:
    name: str
    """Its scheme, numbered from the second of a kind on."""
    least_severity: str
    url: str = field(repr=False)


def read_notify_urls(variable: str | None, path: Path | None) -> tuple[NotifyUrl, ...]:
    """Blocks. Those of the variable, and then those of the file. Raises ValueError."""
    sources = read_secret(variable, None, one_line=False), read_secret(None, path, one_line=False)
    lines = (line.strip() for text in filter(None, sources) for line in text.splitlines())
    entries = [entry for line in lines if line and not line.startswith("#") for entry in _BETWEEN.split(line)]
    if any(sources) and not 0 < len(entries) <= MOST_URLS:
        raise ValueError(f"there are {len(entries)} URLs; give 1 to {MOST_URLS}")
    found, counts = [], Counter[str]()
    for number, entry in enumerate(entries, 1):
        if not (match := _ENTRY.fullmatch(entry.strip("\"', "))):
            raise ValueError(
                f"entry {number} is not a URL; write it as in ntfy://host/topic, or page=ntfy://host/topic"
            )
        if (severity := (match[1] or "ticket").lower()) not in SEVERITIES:
            raise ValueError(f"entry {number} has an unknown severity before its =; use ticket or page")
        counts[scheme := match[2].lower()] += 1
        name = scheme if counts[scheme] == 1 else f"{scheme} {counts[scheme]}"
        found.append(NotifyUrl(name, severity, match[0][match.start(2) :]))
    return tuple(found)
