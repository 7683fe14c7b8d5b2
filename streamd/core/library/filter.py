"""Which clips a list or an export is about."""

from dataclasses import dataclass

from streamd.core.values.entry import ClipState, Entry

WITHHELD = "withheld"
STATES = (ClipState.FRESH, ClipState.AIRED, ClipState.PENDING, ClipState.REJECTED, WITHHELD)


@dataclass(frozen=True)
class ClipFilter:
    pinned: bool = False
    show: str | None = None
    author: str | None = None
    state: str | None = None
    since: float | None = None
    search: str = ""

    def matches(self, entry: Entry) -> bool:
        clip, standing = entry.clip, entry.standing
        text = f"{clip.title}\n{clip.id}\n{clip.author or ''}\n{clip.generator}" if self.search else ""
        return (
            (standing.pinned or not self.pinned)
            and self.show in (None, clip.show)
            and (self.author is None or self.author.casefold() == (clip.author or "").casefold())
            and (self.state in (None, standing.state) or (self.state == WITHHELD and bool(standing.takedown)))
            and (self.since is None or (clip.date or 0) >= self.since)
            and self.search.casefold() in text.casefold()
        )
