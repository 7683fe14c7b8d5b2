"""`streamd set`."""

import contextlib
import json
from collections.abc import Iterator
from typing import Any

import click

from streamd.cli.client import Client, client_options, say, segment
from streamd.settings.loading import shown

NUMBER_OR_AUTO = ("target_seconds", "expected_fresh_share")


@click.command("set")
@click.argument("assignments", nargs=-1, metavar="[KEY=VALUE]...")
@click.option("--reset", multiple=True, metavar="KEY", help='Hand a key, or "all", back to the settings file.')
@click.option("--slate", type=click.Choice(["on", "off"]), help="Put the slate on air, or take it off.")
@click.option("--show", metavar="NAME", help="Switch to that show, whatever the timetable says.")
@click.option("--timetable", is_flag=True, help="Hand the choice of show back to the timetable.")
@click.option("--skip", is_flag=True, help="Leave the clip that is on air.")
@click.option("--remove", metavar="CLIP", help="Delete a clip of `streamd status --clips`, or stop a job.")
@click.option("--withhold", metavar="CLIP", help="Keep a clip's scene off air without deleting it, or stop a job.")
@click.option("--reinstate", metavar="CLIP", help="Put a withheld clip's scene back.")
@click.option("--pin", metavar="CLIP", help="Never evict that clip's scene, and rerun it more often.")
@click.option("--unpin", metavar="CLIP", help="Take a pin away.")
@click.option("--drain", metavar="NAME", help="Give a generator no more jobs.")
@click.option("--resume", metavar="NAME", help="Take a drained generator back.")
@client_options
def set_(assignments: tuple[str, ...], reset: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Change the running channel, as in: streamd set target_seconds=45

    Changes survive a restart. With no argument, list the settings that can change.
    """
    names = "slate", "skip", "remove", "withhold", "reinstate", "pin", "unpin", "drain", "resume"
    actions = [*_actions(*map(options.pop, names)), *_show_actions(options.pop("show"), options.pop("timetable"))]
    client, answers = Client(**options), dict[str, Any]()
    if "all" in reset:
        actions.append(("Every key follows the file again.", "DELETE", "/api/settings"))
    for done, *request in actions:
        answers |= client.ask(*request)
        if not as_json:
            say(done)
    if (keys := [key for key in reset if key != "all"]) or assignments or not actions:
        settings = client.ask("GET", "/api/settings")
        patch = _patch(assignments, keys, settings)
        answers |= client.ask("PATCH", "/api/settings", patch) if patch else settings
        for line in [] if as_json else _lines(answers, patch):
            say(line)
    if as_json:
        click.echo(json.dumps(answers, indent=2))
    if answers.get("saved") is False:
        click.echo("The state directory takes no writes, so a restart would forget this.", err=True)


def _actions(
    slate: str | None,
    skip: bool,
    remove: str | None,
    withhold: str | None,
    reinstate: str | None,
    pin: str | None,
    unpin: str | None,
    drain: str | None,
    resume: str | None,
) -> Iterator[tuple[Any, ...]]:
    """What to say once each is done, and its request."""
    if slate:
        yield f"The slate is {slate} air.", "POST", "/api/slate", {"on": slate == "on"}
    if skip:
        yield "Skipped.", "POST", "/api/skip"
    if remove is not None:
        yield "The clip is removed.", "DELETE", f"/api/clips/{segment(remove)}"
    if withhold is not None:
        yield "It is off air.", "POST", f"/api/clips/{segment(withhold)}/withhold"
    if reinstate is not None:
        yield "It may air again.", "POST", f"/api/clips/{segment(reinstate)}/reinstate"
    if pin is not None:
        yield "Its scene is pinned.", "POST", f"/api/clips/{segment(pin)}/pin"
    if unpin is not None:
        yield "Its scene is no longer pinned.", "POST", f"/api/clips/{segment(unpin)}/unpin"
    if drain is not None:
        yield f"{drain} gets no more jobs; any that run will finish.", "POST", f"/api/generators/{segment(drain)}/drain"
    if resume is not None:
        yield f"{resume} takes jobs again.", "POST", f"/api/generators/{segment(resume)}/resume"


def _show_actions(show: str | None, timetable: bool) -> Iterator[tuple[Any, ...]]:
    if show is not None and timetable:
        raise click.UsageError("give --show or --timetable, not both")
    if show is not None:
        done = f"{show} takes over at a scene's end, once it has footage. It stays on until: streamd set --timetable"
        yield done, "POST", "/api/show", {"show": show}
    if timetable:
        yield "The timetable decides the show again.", "POST", "/api/show", {"show": None}


def _sections(settings: dict[str, Any]) -> dict[str, dict[str, Any]]:
    return {name: keys for name, keys in settings.items() if isinstance(keys, dict)}


def _patch(assignments: tuple[str, ...], reset: list[str], settings: dict[str, Any]) -> dict[str, Any]:
    if wrong := [assignment for assignment in assignments if "=" not in assignment]:
        raise click.UsageError(f'"{wrong[0]}" has no value; write it as in target_seconds=45')
    homes = {key: section for section, keys in _sections(settings).items() for key in keys}
    patch: dict[str, Any] = {}
    for name, text in [*((key, None) for key in reset), *(assignment.split("=", 1) for assignment in assignments)]:
        section, _, key = str(name).strip().rpartition(".")
        if not (section := section or homes.get(key, "")):
            raise click.UsageError(f'"{key}" is not a setting that can change; `streamd set` lists those')
        value: Any = text
        is_text = isinstance(settings.get(section, {}).get(key), str) and key not in NUMBER_OR_AUTO
        if text is not None and not is_text:
            with contextlib.suppress(ValueError):
                value = json.loads(text, parse_constant=str)
        patch.setdefault(section, {})[key] = value
    return patch


def _lines(settings: dict[str, Any], patch: dict[str, Any]) -> Iterator[str]:
    in_file = {difference["key"]: difference["file"] for difference in settings["differences"]}
    for section, keys in (patch or _sections(settings)).items():
        for key in keys:
            name = f"{section}.{key}"
            note = f"  (the file says {shown(in_file[name])})" if name in in_file else ""
            yield f"{name} = {shown(settings[section][key])}{note}"
