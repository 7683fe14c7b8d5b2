"""`streamd script`."""

import json
import time
from collections.abc import Iterator
from typing import Any

import click

from streamd.cli.options import SettingsRefused, config_option, json_option, server_options, settings_from
from streamd.core.clips import Prompt
from streamd.core.values.shows import OpenScene
from streamd.generators.fal.backend import with_fal_labels
from streamd.h3.plan import Reference
from streamd.h3.prompt_format import description_of
from streamd.prompts.scripts import script_for
from streamd.settings.generators.fal import FalSettings
from streamd.settings.inputs import read_shows, read_workflows, reference_takers
from streamd.settings.loading import BadSettings, Mistake
from streamd.settings.model import Settings
from streamd.settings.show_file import Show
from streamd.system.plain_text import one_line


@click.command()
@click.argument("words", nargs=-1, metavar="[IDEA]")
@click.option("--show", "show_name", metavar="NAME", help="Which show.  [default: the one that is due now]")
@click.option("--scene", metavar="TITLE", help="One scene, by its title or its number.  [default: all]")
@click.option("--generator", metavar="NAME", help="Which generator.  [default: the first that takes prompts]")
@config_option
@server_options
@json_option
def script(
    words: tuple[str, ...], show_name: str | None, scene: str | None, generator: str | None, as_json: bool, **flags: Any
) -> None:
    """Print what a generator would get for a show's scenes, or for a viewer's IDEA. It contacts no server.

    The prompts go to standard output, and all else to standard error.
    """
    if words and scene:
        raise click.UsageError("give an idea or --scene, not both")
    mistakes: list[Mistake] = []
    try:
        settings = settings_from(**flags)
    except BadSettings as error:
        raise SettingsRefused(error.mistakes) from error
    shows = read_shows(settings, workflows := read_workflows(settings, mistakes), mistakes)
    if mistakes:
        raise SettingsRefused(mistakes)
    name = _generator(settings, generator)
    section, takes_references = settings.named_generators[name], name in reference_takers(settings, workflows)
    show = _show(settings, shows, show_name, scene, has_idea=bool(words))
    clips = []
    for heading, prompt in [("The idea", Prompt(one_line(" ".join(words)), "idea"))] if words else _clips(show, scene):
        style = settings.prompts.script_style
        made = script_for(prompt, show, style, references=takes_references, needs_picture=section.needs_picture)
        text = with_fal_labels(made.text) if made.references and isinstance(section, FalSettings) else made.text
        text = description_of(text) if name in workflows and not workflows[name].takes_h3_format else text
        clips.append({"clip": heading, "prompt": text, "references": [_owner(file, show) for file in made.references]})
    if as_json:
        click.echo(json.dumps({"generator": name, "show": show and show.name, "clips": clips}, indent=2))
    for clip in [] if as_json else clips:
        along = f", with {' and '.join(clip['references'])}" if clip["references"] else ""
        click.echo(f"--- {clip['clip']}, for {name}{along}", err=True)
        click.echo(f"{clip['prompt']}\n" if len(clips) > 1 else clip["prompt"])
    if words and settings.prompts.expansion:
        click.echo("Note: this goes only if the chat endpoint fails. Otherwise its answer replaces the idea.", err=True)


def _generator(settings: Settings, name: str | None) -> str:
    if not (choices := [each for each, section in settings.named_generators.items() if section.takes_prompts]):
        raise click.UsageError("no generator of this channel takes prompts")
    if name not in (None, *choices):
        raise click.UsageError(f"there is no such generator; use one of {', '.join(choices)}")
    return name or choices[0]


def _show(
    settings: Settings, shows: dict[str, Show], name: str | None, scene: str | None, *, has_idea: bool
) -> Show | None:
    if not shows and (name or not has_idea):
        raise click.UsageError("this channel has no shows; give an idea, or --config with [[shows]] in it")
    if name not in (None, *shows):
        raise click.UsageError(f"there is no such show; use one of {', '.join(shows)}")
    due = shows.get(name or settings.timetable.turn_at(time.time()).show or "")
    if name or has_idea:
        return due
    candidates = [*filter(None, [due]), *shows.values()]
    return next((show for show in candidates if scene and _scene_numbers(show, scene)), candidates[0])


def _scene_numbers(show: Show, wanted: str | None) -> list[int]:
    return [
        number
        for number, scene in enumerate(show.scenes, 1)
        if wanted is None or wanted.casefold() in (str(number), scene.title.casefold())
    ]


def _clips(show: Show | None, wanted: str | None) -> Iterator[tuple[str, Prompt]]:
    assert show
    if not (numbers := _scene_numbers(show, wanted)):
        raise click.UsageError(f"{show.name} has no such scene; give its title, or a number up to {len(show.scenes)}")
    for scene in (show.scenes[number - 1] for number in numbers):
        for prompt in OpenScene("", show.name, scene, 1).prompts:
            yield f"{scene.title}, clip {prompt.running_order} of {len(scene.clips)}", prompt


def _owner(file: Reference, show: Show | None) -> str:
    owner = next(each for each in (show.cast if show else ()) if file is each.picture or file is each.voice_sample)
    return f"{owner.name}'s {'picture' if file is owner.picture else 'voice'}"
