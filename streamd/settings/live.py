"""The settings in force: the file's, with the operator's changes laid over them."""

import contextlib
import logging
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from streamd.settings.loading import BadSettings, Mistake, validate
from streamd.settings.model import Settings

log = logging.getLogger(__name__)

_LIVE = {
    "buffer": "target_seconds min_target_seconds max_target_seconds expected_fresh_share rerun_megabytes",
    "alerts": "warning_seconds recovery_seconds first_clip_seconds",
    "prompts": "style soundscape music viewers max_characters queue_limit cooldown_seconds approval cut_in"
    " cut_after_seconds cancel_ambient",
}
LIVE_KEYS = tuple(f"{section}.{key}" for section, keys in _LIVE.items() for key in keys.split())
RELOADED_KEYS = (*LIVE_KEYS, "prompts.ambient_file", "prompts.block_file")
"""The API may not name files, so only a reload changes those two."""


class LiveSettings:
    def __init__(self, file: Settings, changes: dict[str, Any]) -> None:
        """`changes` are by dotted key, and win over the file until they are reset."""
        self.file = self.current = file
        self.changes: dict[str, Any] = {}
        self.awaiting_restart: list[str] = []
        self.problem: str | None = None
        with contextlib.suppress(BadSettings):
            self.current, self.changes = _with(file, changes), changes
        for key in changes.keys() - self.changes.keys():
            try:
                self.change({key: changes[key]})
            except BadSettings as error:
                self.problem = f"the live change of {key} no longer fits it, and is ignored: {error}"
                log.error("settings file: %s", self.problem)

    @property
    def differences(self) -> list[dict[str, Any]]:
        values = ((key, value_of(self.file, key), value_of(self.current, key)) for key in self.changes)
        return [{"key": key, "file": file, "live": live} for key, file, live in values if file != live]

    def change(self, wanted: Mapping[str, Any]) -> None:
        """None, or the file's own value, hands a key back to the file. Raises BadSettings, and then changes nothing."""
        if fixed := [key for key in wanted if key not in LIVE_KEYS]:
            _with(self.file, {key: wanted[key] for key in fixed})  # It explains a misspelt key better.
            fix = "it cannot change while the channel runs; edit the settings file and restart"
            raise BadSettings([Mistake(key, fix) for key in fixed])
        changes = {key: value for key, value in (self.changes | dict(wanted)).items() if value is not None}
        self.current = _with(self.file, changes)
        unchanged = {key for key in wanted if value_of(self.current, key) == value_of(self.file, key)}
        self.changes = {key: value for key, value in changes.items() if key not in unchanged}

    def reload(self, fresh: Settings) -> None:
        """Raises BadSettings, and then changes nothing."""
        file = _with(self.file, {key: value_of(fresh, key) for key in RELOADED_KEYS})
        self.current, self.file = _with(file, self.changes), file
        ours, theirs = (dict(flattened(settings.model_dump())) for settings in (file, fresh))
        self.awaiting_restart = sorted(key for key in ours | theirs if ours.get(key) != theirs.get(key))


def value_of(settings: Settings, key: str) -> Any:
    section, name = key.split(".")
    return getattr(getattr(settings, section), name)


def flattened(table: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """From {"buffer": {"target_seconds": 45}} to "buffer.target_seconds" and 45."""
    for section, keys in table.items():
        if isinstance(keys, dict):
            yield from ((f"{section}.{key}", value) for key, value in keys.items())
        else:
            yield section, keys


def _with(settings: Settings, values: Mapping[str, Any]) -> Settings:
    table: dict[str, Any] = {}
    for key, value in values.items():
        section, _, name = key.partition(".")
        if not name:
            homes = [live for live in LIVE_KEYS if live.endswith(f".{key}")]
            raise BadSettings([Mistake(key, f"name its section too, as in {(homes or LIVE_KEYS)[0]}")])
        known = getattr(settings, section).model_dump() if section in _LIVE else {}
        table.setdefault(section, known)[name] = value
    checked = validate(table, Path("/"))
    return settings.model_copy(update={section: getattr(checked, section) for section in table})
