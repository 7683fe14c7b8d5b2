"""`streamd set`."""

import contextlib
import json
from collections.abc import Iterator
from typing import Any

import click

from streamd.cli.client import Client, client_options, clip_request, say, segment, warn_if_unsaved
from streamd.settings.loading import shown

NUMBER_OR_AUTO = ("target_seconds", "expected_fresh_share")
CLIP_ACTIONS = ("withhold", "reinstate", "unpin", "pin", "remove")


@click.command("set")
@click.argument("assignments", nargs=-1, metavar="[KEY=VALUE]...")
@click.option("--reset", multiple=True, metavar="KEY", help='Hand a key, or "all", back to the settings file.')
@click.option("--slate", type=click.Choice(["on", "off"]), help="Put the slate on air, or take it off.")
@click.option("--show", metavar="NAME", help="Switch to that show, whatever the timetable says.")
@click.option("--timetable", is_flag=True, help="Hand the choice of show back to the timetable.")
@click.option("--skip", is_flag=True, help="Leave the clip that is on air.")
@click.option(
    "--remove", multiple=True, metavar="CLIP", help="Delete a clip of `streamd status --clips`, or stop a job."
)
@click.option(
    "--withhold", multiple=True, metavar="CLIP", help="Keep a clip's scene off air without deleting it, or stop a job."
)
@click.option("--reinstate", multiple=True, metavar="CLIP", help="Put a withheld clip's scene back.")
@click.option("--pin", multiple=True, metavar="CLIP", help="Never evict that clip's scene, and rerun it more often.")
@click.option("--unpin", multiple=True, metavar="CLIP", help="Take a pin away.")
@click.option("--drain", multiple=True, metavar="NAME", help="Give a generator no more jobs.")
@click.option("--resume", multiple=True, metavar="NAME", help="Take a drained generator back.")
@client_options
def set_(assignments: tuple[str, ...], reset: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Change the running channel, as in: streamd set target_seconds=45

    Changes survive a restart. The options for a clip or a generator can be repeated. With no argument, list the
    settings that can change.
    """
    clips = [(action, clip) for action in CLIP_ACTIONS for clip in dict.fromkeys(options.pop(action))]
    generators = [(action, name) for action in ("drain", "resume") for name in options.pop(action)]
    slate, skip, show, timetable = map(options.pop, ("slate", "skip", "show", "timetable"))
    actions = [*_show_actions(show, timetable), *_actions(slate, skip, generators)]
    actions += [(f"{clip}:", *clip_request(action, clip)) for action, clip in clips]
    client, answers, keys = Client(**options), dict[str, Any](), [key for key in reset if key != "all"]
    settings = client.ask("GET", "/api/settings")
    patch = _patch(assignments, [*keys, *(each["key"] for each in settings["differences"] if "all" in reset)], settings)
    for action, clip in clips:
        client.check_clip(action, clip)
    if generators or show or skip:
        _check(client.ask("GET", "/api/status"), generators, show, skip)
    if patch or not (actions or reset):
        answers |= client.ask("PATCH", "/api/settings", patch) if patch else settings
        for line in [] if as_json else _lines(answers, patch):
            say(line)
    if "all" in reset and not assignments:
        actions.append(("Every key follows the file again.", "DELETE", "/api/settings"))
    for done, *request in actions:
        answers |= (answer := client.ask(*request)) | ({"saved": False} if answers.get("saved") is False else {})
        if not as_json:
            say(f"{done} {answer.get('message', '')}")
    if as_json:
        click.echo(json.dumps(answers, indent=2))
    warn_if_unsaved(answers)


def _check(status: dict[str, Any], generators: list[tuple[str, str]], show: str | None, skip: bool) -> None:
    names, shows = [each["name"] for each in status["generators"]], status.get("shows", {}).get("footage", {})
    mistakes = [
        f'there is no generator "{name}"; there are {", ".join(names)}' for _, name in generators if name not in names
    ]
    if show is not None and show not in shows:
        mistakes.append(f'there is no show "{show}"; there are {", ".join(shows) or "none"}')
    if skip and not status["on_air"]["clip"]:
        mistakes.append("the slate is on air, so there is no clip to skip")
    if mistakes:
        raise click.ClickException(f"{mistakes[0]}; nothing was changed")


def _actions(slate: str | None, skip: bool, generators: list[tuple[str, str]]) -> Iterator[tuple[Any, ...]]:
    """What to say once each is done, and its request."""
    if skip:
        yield "Skipped.", "POST", "/api/skip"
    if slate:
        yield f"The slate is {slate} air.", "POST", "/api/slate", {"on": slate == "on"}
    for action, name in generators:
        done = "gets no more jobs; any that run will finish" if action == "drain" else "takes jobs again"
        yield f"{name} {done}.", "POST", f"/api/generators/{segment(name)}/{action}"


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
