"""The settings in force: the file's, with the operator's changes laid over them."""

import contextlib
import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from streamd.core.events import Emit, SettingsChanged
from streamd.core.policy import Policy
from streamd.settings.fields import Applies
from streamd.settings.loading import BadSettings, Mistake, sections_in, validate
from streamd.settings.model import Settings
from streamd.settings.notes import keys_set_in, notes_on, warnings_on
from streamd.system.reports import Reporter

log = logging.getLogger(__name__)


def _keys_that_apply(*when: Applies) -> tuple[str, ...]:
    return tuple(
        f"{section}.{key}"
        for section, holder in Settings.model_fields.items()
        for model in sections_in(holder.annotation)
        for key, field in model.model_fields.items()
        if any(mark in field.metadata for mark in when)
    )


LIVE_KEYS = _keys_that_apply(Applies.LIVE)
RELOADED_KEYS = _keys_that_apply(Applies.LIVE, Applies.ON_RELOAD)
_RELOADED_SECTIONS = {key.partition(".")[0] for key in RELOADED_KEYS}


class LiveSettings(Reporter):
    """Parts read `current` or `policy` at each use. `changes` are by dotted key, and hold until a reset or an edit."""

    def __init__(self, file: Settings, emit: Emit) -> None:
        self.awaiting_restart: list[str] = []
        self._problem: str | None = None
        self._emit = emit
        self._in_the_file = keys_set_in(file)
        self._apply(file, {})

    def policy(self) -> Policy:
        return self._policy

    def restore(self, changes: dict[str, Any], replaced: dict[str, Any]) -> None:
        """`replaced` is what the file said at each change. One that no longer fits the file is left out."""
        stored, changes = changes, _still_later(changes, replaced, self.file)
        with contextlib.suppress(BadSettings):
            self._apply(self.file, changes)
        for key in changes.keys() - self.changes.keys():
            try:
                self._apply(self.file, self.changes | {key: changes[key]})
            except BadSettings as error:
                self._report(f"the live change of {key} no longer fits it, and is ignored: {error}")
        if changes != stored or stored.keys() != replaced.keys():
            self._announce(changes)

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
        result = _with(self.file, changes)
        unchanged = {key for key in wanted if value_of(result, key) == value_of(self.file, key)}
        self._apply(self.file, {key: value for key, value in changes.items() if key not in unchanged})
        self._announce(self.changes)

    def reload(self, reread: Settings, other_changes: Sequence[str] = ()) -> None:
        """Take the keys that a reload may change. Raises BadSettings, and then changes nothing."""
        file = _with(self.file, {key: value_of(reread, key) for key in RELOADED_KEYS})
        if {show.name for show in reread.shows} >= {show.name for show in file.shows}:
            file = file.model_copy(update={"shows": reread.shows})
        self._apply(file, _still_later(self.changes, self._in_file(self.changes), file))
        self._announce(self.changes)
        ours, theirs = (dict(flattened(settings.model_dump())) for settings in (self.file, reread))
        self.awaiting_restart = sorted(key for key in ours | theirs if ours.get(key) != theirs.get(key))
        self.awaiting_restart += other_changes
        self._in_the_file = keys_set_in(reread)
        self._problem = None

    def reload_failed(self, error: BadSettings) -> None:
        self._report(f"not reloaded, so the old settings hold: {'; '.join(map(str, error.mistakes))}")

    def status(self, now: float) -> dict[str, Any]:
        return {
            "channel": self.current.channel.name,
            "settings": {"differences": self.differences, "awaiting_restart": self.awaiting_restart},
            "notes": list(notes_on(self.current)),
            "warnings": list(warnings_on(self.current, self._in_the_file | self.changes.keys())),
        }

    def problems(self) -> dict[str, str | None]:
        return {"settings file": self._problem}

    def _in_file(self, keys: Iterable[str]) -> dict[str, Any]:
        return {key: value_of(self.file, key) for key in keys if key in LIVE_KEYS}

    def _announce(self, changes: dict[str, Any]) -> None:
        self._emit(SettingsChanged(changes, self._in_file(changes)))

    def _apply(self, file: Settings, changes: dict[str, Any]) -> None:
        self.current: Settings = _with(file, changes)
        self.file: Settings = file
        self.changes: dict[str, Any] = changes
        self._policy: Policy = self.current.policy

    def _report(self, problem: str) -> None:
        self._problem = problem
        log.error("settings file: %s", problem)


def _still_later(changes: dict[str, Any], replaced: dict[str, Any], file: Settings) -> dict[str, Any]:
    """Without the changes to keys that have been edited in the file since."""
    edited = [key for key in changes if key in replaced and key in LIVE_KEYS and value_of(file, key) != replaced[key]]
    if edited:
        log.warning("the settings file has changed since these were set live, and wins: %s", ", ".join(edited))
    return {key: value for key, value in changes.items() if key not in edited}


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
        known = getattr(settings, section).model_dump() if section in _RELOADED_SECTIONS else {}
        table.setdefault(section, known)[name] = value
    checked = validate(table, Path("/"))
    return settings.model_copy(update={section: getattr(checked, section) for section in table})
