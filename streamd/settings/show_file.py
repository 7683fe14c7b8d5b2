"""A show's file: its keys, and the show that is read from it. `make docs` turns their docstrings into the manual."""

import re
import tomllib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, Field, ValidationError

from streamd.h3.lint import lint_clip, lint_words
from streamd.h3.plan import MOST_SCENE_CLIPS, Character, ClipPlan, Reference, ScenePlan, find_character
from streamd.h3.prompt_format import MAX_SCRIPT_CHARACTERS, Style, title_of
from streamd.h3.script import write_script
from streamd.settings.fields import Line, LocalPath, Section
from streamd.settings.loading import BadSettings, Mistake, explain, read_table
from streamd.system.files import UnreadableText, read_text
from streamd.system.plain_text import one_line

MOST_MISTAKES = 50


def _words(text: str) -> str:
    if fix := next(lint_words(text), None):
        raise ValueError(fix)
    return one_line(text)


def _not_blank(text: str) -> str:
    if not text:
        raise ValueError("this is empty; write something in it")
    return text


Words = Annotated[Line, AfterValidator(_words)]
ShortName = Annotated[str, Field(max_length=60), AfterValidator(_words), AfterValidator(_not_blank)]


class CastSection(Section):
    name: ShortName
    """An action that has this name, with the same capitals, puts the character in its clip."""
    look: Annotated[Words, AfterValidator(_not_blank)]
    """Restated in each clip that the character is in, as in "Biscuit is a round orange cat"."""
    voice: Words = ""
    """The voice in words, as in "low and unhurried"."""
    picture: LocalPath | None = None
    """A reference picture, with sides of at least 256 pixels, within 2.5:1. Use a square portrait, since a wide one
    costs more GPU time. vLLM-Omni 0.30.0, FastH3 Omni and Pika Flex scale it to a short side of 2048. Later servers
    never enlarge it, so there a smaller one is quicker."""
    voice_sample: LocalPath | None = None
    """A reference voice of 2 to 15 s. It needs a picture."""


class ClipSection(Section):
    action: Annotated[str, Field(max_length=3000)] = ""
    """What is seen. It may have later shots, as in `[Shot 2] At 00:03.000, the door opens.`"""
    speaker: Line | None = None
    """A clip has one speaker, because two voices are reported to leak into each other. A line without one is a
    voiceover."""
    line: Line = ""
    """Up to three words a second, less half a second: 14 words in 124 frames. The pool's shortest clip counts. In
    Chinese, Japanese and Thai, two characters count as a word."""
    language: ShortName | None = None
    """The language of this line, in place of the show's."""
    sound: Line = ""
    """Added to the show's."""
    cast: Annotated[list[Line], Field(max_length=16)] = Field(default_factory=list)
    """Those who are in the clip, besides the speaker and those whom the action names."""
    prompt: str = ""
    """A whole H3 prompt, in place of all the other keys. It goes as written, with no style and no references. Its `<d>`
    lines become subtitles."""


class SceneSection(Section):
    title: Annotated[str, Field(max_length=300)] = ""
    """The default is the first action."""
    clips: Annotated[list[ClipSection], Field(min_length=1, max_length=MOST_SCENE_CLIPS)]
    """The scene airs only when all of them are made or have failed for good."""


class WriterSection(Section):
    premise: Annotated[str, Field(min_length=1, max_length=4000)]
    """What the show is about."""
    instructions: Annotated[str, Field(max_length=8000)] | None = None
    """Replaces the general advice on writing a show. streamd still adds the premise, the style, the cast and the
    answer's format."""
    most_clips: Annotated[int, Field(ge=1, le=MOST_SCENE_CLIPS)] = 4
    """The most clips in one scene."""
    timeout_seconds: Annotated[float, Field(gt=0, le=900)] = 120
    """The time allowed for writing one scene."""


class ShowFile(Section):
    title: ShortName | None = None
    """What viewers see. The default is the show's name."""
    style: Annotated[Words, AfterValidator(_not_blank)]
    """Opens every clip's description."""
    sound: Words = "The natural ambient sound of the scene."
    """H3's `overall_soundscape`."""
    music: Words = "N/A"
    """H3's `non_diegetic_music`."""
    music_dir: LocalPath | None = None
    """A folder of music for this show. `sound.music_dir` plays only in hours with no show."""
    language: ShortName = "English"
    """The language of the lines. The HLS subtitles are tagged with it: `mul` if shows differ, and `und` for one outside
    H3's eleven."""
    cast: Annotated[list[CastSection], Field(max_length=32)] = Field(default_factory=list)
    """The characters."""
    scenes: Annotated[list[SceneSection], Field(min_length=1, max_length=2000)]
    """They are made in this order, round and round, and a restart keeps the place."""
    writer: WriterSection | None = None
    """A chat model that writes further scenes, through `[prompts.expansion]` in the settings."""


@dataclass(frozen=True)
class Show:
    name: str
    title: str
    style: Style
    language: str
    music_dir: Path | None
    cast: tuple[Character, ...]
    scenes: tuple[ScenePlan, ...]
    writer: WriterSection | None
    clip_seconds: float
    """Of the pool's shortest clips, which every line must fit in."""


def read_heading(name: str, path: Path, clip_seconds: float) -> Show:
    """Blocks, briefly. Only what stands above the file's first table, which is all that stored clips need to air."""
    try:
        table = tomllib.loads(re.split(r"^[ \t]*\[", read_text(path), maxsplit=1, flags=re.MULTILINE)[0])
        file = ShowFile.model_validate(table | {"scenes": [{"clips": [{}]}]}, context={"base": path.parent})
    except (UnreadableText, ValueError):
        return read_show(name, path, clip_seconds)
    style = Style(file.style, file.sound, file.music)
    return Show(name, file.title or name, style, file.language, file.music_dir, (), (), None, clip_seconds)


def read_show(name: str, path: Path, clip_seconds: float) -> Show:
    """Blocks. Raises BadSettings, with keys that start at the file."""
    try:
        table = read_table(path)
    except BadSettings as error:
        raise BadSettings([Mistake(f"the file of {name}", each.fix) for each in error.mistakes]) from error
    try:
        file = ShowFile.model_validate(table, context={"base": path.parent})
    except ValidationError as error:
        raise _refusal(path, explain(error, ShowFile)) from error
    mistakes: list[Mistake] = []
    cast = tuple(_character(each, f"cast[{number}]", mistakes) for number, each in enumerate(file.cast, 1))
    style = Style(file.style, file.sound, file.music)
    scenes = tuple(_scene(section, cast, file.language) for section in file.scenes)
    show = Show(name, file.title or name, style, file.language, file.music_dir, cast, scenes, file.writer, clip_seconds)
    if mistakes := [*mistakes, *_lint(file, show)]:
        raise _refusal(path, mistakes)
    return show


def _refusal(path: Path, mistakes: list[Mistake]) -> BadSettings:
    return BadSettings([Mistake(f"{path.name}, {each.key}", each.fix) for each in mistakes[:MOST_MISTAKES]])


def _character(section: CastSection, table: str, mistakes: list[Mistake]) -> Character:
    if not (section.picture or section.voice_sample):
        return Character(section.name, section.look, section.voice)
    from streamd.settings.cast_files import read_picture, read_voice  # They load FFmpeg, which `status` does not need.

    def attempt(key: str, read: Callable[[Path], Reference], path: Path | None) -> Reference | None:
        try:
            return read(path) if path else None
        except ValueError as error:
            mistakes.append(Mistake(f"{table}.{key}", str(error)))
            return None

    if not section.picture:
        mistakes.append(Mistake(f"{table}.voice_sample", "H3 takes a voice only with a picture; add picture"))
    picture = attempt("picture", read_picture, section.picture)
    voice = attempt("voice_sample", read_voice, section.voice_sample)
    return Character(section.name, section.look, section.voice, picture, voice)


def _scene(section: SceneSection, cast: tuple[Character, ...], language: str) -> ScenePlan:
    clips = tuple(
        ClipPlan(
            clip.action.strip(),
            speaker.name if (speaker := find_character(clip.speaker, cast)) else clip.speaker,
            clip.line.strip(),
            clip.language or language,
            clip.sound,
            tuple(clip.cast),
            clip.prompt.strip(),
            by_operator=True,
        )
        for clip in section.clips
    )
    return ScenePlan(title_of(section.title.strip() or clips[0].prompt or clips[0].action), clips)


def _lint(file: ShowFile, show: Show) -> Iterator[Mistake]:
    for number, character in enumerate(show.cast, 1):
        if find_character(character.name, show.cast) is not character:
            yield Mistake(f"cast[{number}].name", f'two characters are called "{character.name}"; rename one')
    for number, (section, scene) in enumerate(zip(file.scenes, show.scenes, strict=True), 1):
        for place, (written, clip) in enumerate(zip(section.clips, scene.clips, strict=True), 1):
            table = f"scenes[{number}].clips[{place}]"
            if clip.prompt and (others := sorted(written.model_fields_set - {"prompt"})):
                yield Mistake(f"{table}.{others[0]}", "a whole prompt goes as written; remove this key, or the prompt")
            if not (clip.prompt or clip.action):
                yield Mistake(table, "a clip needs an action, or a whole prompt; add one")
            yield from (Mistake(f"{table}.{key}", fix) for key, fix in lint_clip(clip, show.cast, show.clip_seconds))
            length = 0 if clip.prompt else len(write_script(clip, show.style, show.cast, references=True).text)
            if length > MAX_SCRIPT_CHARACTERS:
                yield Mistake(
                    table, f"its prompt has {length} characters, over H3's {MAX_SCRIPT_CHARACTERS}; shorten it"
                )
