"""What `streamd check` says of shows that have no mistake."""

from collections.abc import Iterator

from streamd.settings.inputs import Inputs, not_folders, reference_takers
from streamd.settings.loading import Mistake
from streamd.settings.model import Settings
from streamd.settings.workflow_samples import REFERENCE_INPUTS


def show_lines(settings: Settings, inputs: Inputs) -> Iterator[str]:
    for section in settings.shows:
        show = inputs.shows[section.name]
        zone = settings.channel.timezone or "this machine's time"
        otherwise = "all other hours" if len(settings.shows) > 1 else "all hours"
        hours = f"{', '.join(section.hours)} ({zone})" if section.hours else otherwise
        writer = ", and a writer" if show.writer else ""
        yield f"{show.name}: {hours}; scenes: {len(show.scenes)}, cast: {len(show.cast)}{writer}"


def missing_music(settings: Settings, inputs: Inputs) -> Iterator[Mistake]:
    for section in settings.shows:
        yield from not_folders({f"{section.file.name}, music_dir": inputs.shows[section.name].music_dir})


def show_notes(settings: Settings, inputs: Inputs) -> Iterator[str]:
    generators, takers = settings.named_generators, reference_takers(settings, inputs.workflows)
    others = [name for name, section in generators.items() if section.takes_prompts and name not in takers]
    for show in inputs.shows.values():
        if others and any(each.picture for each in show.cast):
            yield (
                f"{show.name}: its cast's pictures and voices do not go to {', '.join(others)}, so the words stand in. "
                "docs/how-to/make-a-show.md says which generators take them."
            )
    for name, workflow in inputs.workflows.items() if settings.shows else ():
        keys = workflow.graph[workflow.reference_node]["inputs"] if workflow.reference_node else {}
        if any(key.startswith(REFERENCE_INPUTS) for key in keys):
            yield f"{name}: the workflow's own references go with each clip that has no cast picture. Unlink them."
    if settings.shows and settings.timetable.fills_the_week:
        unused = {
            "folders' files": not all(section.takes_prompts for section in generators.values()),
            "sound.music_dir": settings.sound.music_dir,
            "prompts.ambient_file": settings.prompts.ambient_file,
        }
        if names := [name for name, is_set in unused.items() if is_set]:
            yield f"Only hours with no show use {' and '.join(names)}, and there are no such hours."
