"""`streamd state export`, `import` and `trim`."""

import contextlib
import json
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import av
import click

from streamd.cli.client import Client, client_options, say, warn_if_unsaved
from streamd.cli.filters import filter_options, take_filter
from streamd.cli.offline import find_state, progress, refusals
from streamd.cli.options import config_option, state_dir_option
from streamd.cli.status import LISTED, clip_line
from streamd.core.values.entry import ClipState
from streamd.generators.folder.file import FolderFile, fingerprint
from streamd.prepare import offline
from streamd.prepare.errors import BadFootage
from streamd.prepare.preparer import recipe_for
from streamd.settings.marks import Marks
from streamd.settings.model import Settings
from streamd.settings.sections import MEGABYTE
from streamd.store.catalogue import read_catalogue
from streamd.store.clip_folder import ClipFolder
from streamd.store.clip_records import insertion
from streamd.store.clip_tags import clip_from_file
from streamd.store.directory import InUse, StateDirectory
from streamd.store.repair import give_to_the_owner
from streamd.system.clock import Clock


@click.command()
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
@filter_options
@config_option
@state_dir_option
def export(folder: Path, config: Path | None, state_dir: Path | None, **options: Any) -> None:
    """Write clips to DIR as H.264 and AAC, with the notice in the picture, named by date and title.

    Filler is left out, and so are clips that are off air unless --state asks for them. The channel may be running.
    """
    settings, wanted = find_state(config, state_dir), take_filter(options)
    with refusals():
        catalogue = read_catalogue(settings.state_dir)
    only_on_air = wanted.state in (None, ClipState.FRESH, ClipState.AIRED)
    entries = (each for each in catalogue.entries if wanted.matches(each) and not each.clip.filler)
    clips = [each.clip for each in entries if not (only_on_air and each.standing.is_off_air)]
    masters, written, failed = ClipFolder(settings.state_dir), 0, 0
    marks, notices = Marks(lambda: settings, {}), catalogue.meta.get("notices", {})
    for clip in progress("Exporting", clips):
        notice = marks.mark(clip.generator, rehearsal=clip.rehearsal)
        notice = notice if clip.rehearsal else notices.get(clip.generator, notices.get("", notice))
        try:
            folder.mkdir(parents=True, exist_ok=True)
            if not (path := folder / offline.export_name(clip, master := masters.path_of(clip.id))).exists():
                offline.export(clip, master, path, notice, recipe_for(settings))
                written += 1
        except (BadFootage, av.FFmpegError, OSError) as error:
            failed += 1
            click.echo(f"Cannot export clip {clip.id}: {error}", err=True)
    there = f"; there already: {already:,}" if (already := len(clips) - written - failed) else ""
    click.echo(f"Clips exported to {folder}: {written:,}{there}." if clips else "No clip matches.")
    raise SystemExit(int(failed > 0))


@click.command("import")
@click.argument(
    "files", metavar="FILE...", nargs=-1, required=True, type=click.Path(True, dir_okay=False, path_type=Path)
)
@config_option
@state_dir_option
def import_(files: tuple[Path, ...], config: Path | None, state_dir: Path | None) -> None:
    """Take videos in as reruns. The channel may be running. A file that the library has already is left out."""
    settings, lines, failed = find_state(config, state_dir, for_writing=True), [], 0
    directory = settings.state_dir
    with refusals(), _recorder(settings) as record:
        catalogue, recipe = read_catalogue(directory), recipe_for(settings)
        profile = catalogue.meta.get("profile") or settings.prepare.profile or ClipFolder(directory).profile() or "high"
        recipe = replace(recipe, format=catalogue.meta.get("format", replace(recipe.format, profile=profile)))
        known = {entry.clip.content: entry.clip.id for entry in catalogue.entries}
        for file in progress("Importing", files):
            try:
                if (content := fingerprint(file)) in known:
                    lines.append(f"{file} is in the library already, as clip {known[content]}.")
                    continue
                title = FolderFile.of(str(file), file.stat()).title
                made = offline.make_master(file.absolute(), title, content, ClipFolder(directory).path, recipe)
                give_to_the_owner(directory, made)
                record(made)
                known[content] = made.stem
                lines.append(f"{file} is clip {made.stem}.")
            except (BadFootage, OSError) as error:
                failed += 1
                lines.append(f"{file} is left out: {error}.")
    for line in lines:
        say(line)
    raise SystemExit(int(failed > 0))


@contextlib.contextmanager
def _recorder(settings: Settings) -> Iterator[Callable[[Path], object]]:
    """Gives a function that records a master: through the daemon if it runs, and else in the database."""
    directory = settings.state_dir
    try:
        state = StateDirectory(directory, Clock())
    except InUse:
        client = Client(None, directory, None, None)
        yield lambda master: client.ask("POST", f"/api/clips/{master.stem}/import")
        return
    try:
        yield lambda master: state.database.write_all([*insertion(clip_from_file(master))])
    finally:
        state.close()
        give_to_the_owner(directory, *directory.iterdir())


@click.command()
@click.option("--yes", is_flag=True, help="Delete them.")
@client_options
def trim(yes: bool, as_json: bool, **options: Any) -> None:
    """Say which clips the running channel would delete to fit a lower budget, and with --yes delete them.

    Until then the library keeps its size, and new scenes replace its oldest ones.
    """
    client = Client(**options)
    answer = client.ask("POST" if yes else "GET", "/api/trim", seconds=60)
    if as_json:
        return click.echo(json.dumps(answer, indent=2))
    if not (total := answer["total"]):
        return click.echo("There is nothing to delete. To shrink the library, lower buffer.rerun_megabytes first.")
    for clip in answer["clips"][:LISTED]:
        say(clip_line(clip))
    if total > LISTED:
        click.echo(f"and {total - LISTED:,} more")
    cost = f"{total:,} clip{'s' * (total > 1)}, {answer['bytes'] / MEGABYTE:,.1f} MB"
    click.echo(f"Deleting {cost}." if yes else f"A trim would delete {cost}. To do so: streamd state trim --yes")
    return warn_if_unsaved(answer)
