"""The shows in force, and each one's next scene: the writer's if one is ready, and otherwise the file's."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from streamd.core.clips import Prompt
from streamd.core.events import Emit, ShowMemoriesChanged
from streamd.core.refusals import RefusalReason, Refused
from streamd.core.values.shows import Period, ShowMemory
from streamd.h3.lint import lint_clip
from streamd.h3.plan import ScenePlan
from streamd.prompts.scripts import pictured_in
from streamd.settings.show_file import Show
from streamd.settings.timetable import Timetable, Turn
from streamd.system.plain_text import one_line

RECENT_SCENES = 6


class Lineup:
    def __init__(
        self, shows: Mapping[str, Show], timetable: Timetable, date_of: Callable[[float], float], emit: Emit
    ) -> None:
        """`date_of` gives the Unix time of a moment on core's clock."""
        self.names = tuple(shows)
        self.shows = dict(shows)
        self.memories = dict.fromkeys(shows, ShowMemory())
        self.timetable = timetable
        self._date_of = date_of
        self._emit = emit
        self._turn = self._following = Turn(None, 0, 0)

    @property
    def fills_the_week(self) -> bool:
        return self.timetable.fills_the_week

    def restore(self, memories: Mapping[str, ShowMemory], blocks: Callable[[str], bool]) -> None:
        """The cast and the block list may have changed since the scenes were written."""
        for name, show in self.shows.items():
            memory = memories.get(name, ShowMemory())
            written = tuple(scene for scene in memory.written if _fits(scene, show) and not blocks(text_of(scene)))
            self.memories[name] = replace(memory, written=written)

    def replace(self, shows: Mapping[str, Show], timetable: Timetable) -> None:
        """After a reload, which may have changed what the writer was told or may say. So its scenes are dropped."""
        self.shows = {**self.shows, **shows}
        self.names = tuple(self.shows)
        self.timetable, self._turn = timetable, Turn(None, 0, 0)
        for name in self.names:
            self._remember(name, replace(self.memories.get(name, ShowMemory()), written=()))

    def find_scene(self, title: str) -> tuple[str, ScenePlan]:
        """Blocks. By its title in any case, which may have its show's name and a slash before it."""
        wanted = one_line(title).casefold()
        found = {
            name: scene
            for name, show in self.shows.items()
            for scene in reversed(show.scenes)
            if wanted in (scene.title.casefold(), f"{name}/{scene.title}".casefold())
        }
        if len(found) > 1:
            raise Refused(
                RefusalReason.CONFLICT, f"several shows have it; say which, as in {next(iter(found))}/{title}"
            )
        if not found:
            titles = ", ".join(f'"{scene.title}"' for show in self.shows.values() for scene in show.scenes[:3])
            fix = f"give its whole title, such as {titles}" if titles else "this channel has no shows"
            raise Refused(RefusalReason.NOT_FOUND, f"there is no such scene; {fix}")
        return found.popitem()

    def period(self, now: float) -> Period:
        date = self._date_of(now)
        if not self._turn.start <= date < self._turn.end:
            self._turn = self._following = self.timetable.turn_at(date)
            if self._turn.end != float("inf"):
                self._following = self.timetable.turn_at(self._turn.end)
        return Period(self._turn.show, self._turn.end - date, self._following.show)

    def next_scene(self, show: str) -> ScenePlan:
        memory, in_file = self.memories[show], self.shows[show].scenes
        if memory.written:
            scene, memory = memory.written[0], replace(memory, written=memory.written[1:])
        else:
            place = memory.next_in_file if memory.next_in_file < len(in_file) else 0
            scene, memory = in_file[place], replace(memory, next_in_file=place + 1)
        recent = (*memory.recent, scene)[-RECENT_SCENES:] if self.shows[show].writer else ()
        self._remember(show, replace(memory, recent=recent))
        return scene

    def add_written(self, show: str, scene: ScenePlan, summary: str) -> None:
        memory = self.memories[show]
        self._remember(show, replace(memory, written=(*memory.written, scene), summary=summary or memory.summary))

    def has_picture(self, prompt: Prompt) -> bool:
        return bool(pictured_in(prompt, self.shows.get(prompt.show or "")))

    def _remember(self, show: str, memory: ShowMemory) -> None:
        self.memories[show] = memory
        self._emit(ShowMemoriesChanged(dict(self.memories)))


def text_of(scene: ScenePlan) -> str:
    """All of its words."""
    return "\n".join(filter(None, [scene.title, *(text for clip in scene.clips for text in (clip.action, clip.line))]))


def _fits(scene: ScenePlan, show: Show) -> bool:
    return bool(show.writer) and not any(any(lint_clip(clip, show.cast, show.clip_seconds)) for clip in scene.clips)
