"""A folder's `include` and `exclude` patterns."""

import fnmatch
import re
from collections.abc import Sequence


class Patterns:
    """One with a slash is matched against the path within the folder, and any other against the name alone."""

    def __init__(self, patterns: Sequence[str] = ()) -> None:
        self._given = bool(patterns)
        tidy = [pattern.removeprefix("./").rstrip("/") for pattern in patterns]
        paths = [pattern.lstrip("/") for pattern in tidy if "/" in pattern]
        self._names = _any_of([pattern for pattern in tidy if "/" not in pattern])
        self._paths = _any_of([*paths, *(path.replace("**/", "") for path in paths)])  # "**/" may be no folder at all.

    def __bool__(self) -> bool:
        return self._given

    def match(self, within: str, name: str) -> bool:
        """`within` is empty, or the subfolder with a slash after it."""
        return bool(self._names.match(name) or self._paths.match(within + name))


def _any_of(patterns: Sequence[str]) -> re.Pattern[str]:
    return re.compile("|".join(map(fnmatch.translate, patterns)) or "(?!)", re.IGNORECASE)
