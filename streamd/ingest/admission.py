"""Makes stored clips into the library's entries, with their standing and the blocks that these settings call for."""

from collections.abc import Iterable
from dataclasses import replace

from streamd.core.values.entry import BlockReason, Entry
from streamd.prompts.senders import Senders
from streamd.settings.model import Settings
from streamd.store.clip_records import StoredClip
from streamd.store.clips import ClipStore
from streamd.store.standing_records import GUESSED, Record, key_of, standing_as_json, with_standing
from streamd.store.standings import Standings


class Admission:
    def __init__(self, settings: Settings, clip_store: ClipStore, standings: Standings, senders: Senders) -> None:
        self._rehearsing = any(generator.simulated for generator in settings.generators)
        self._has_filler = settings.buffer.filler_dir is not None
        self._clip_store = clip_store
        self._standings = standings
        self._senders = senders

    def entries_of(self, clips: Iterable[StoredClip], *, from_files: bool = False) -> list[Entry]:
        """Clips that are `from_files` have a guessed standing, for want of a record."""
        return [self._clip_store.as_it_airs(stored, self._entry_of(stored, from_files)) for stored in clips]

    def _entry_of(self, stored: StoredClip, from_file: bool) -> Entry:
        guess = Record(GUESSED, standing_as_json(stored.clip, stored.entry.standing)) if from_file else None
        clip = (entry := with_standing(stored.entry, self._standings.at_start.get(key_of(stored.clip.id), guess))).clip
        if clip.sender and clip.sender != (keyed := self._senders.keyed(clip.sender)):
            entry = replace(entry, clip=replace(clip, sender=keyed))
        # A first try-out must not turn up later on the real channel.
        if (clip.rehearsal and not self._rehearsing) or (clip.filler and not self._has_filler):
            blocks = entry.standing.blocks | {BlockReason.SHELVED}
            return replace(entry, standing=replace(entry.standing, blocks=blocks))
        return entry
