"""`streamd prompt`."""

import json
import sys
import time
from typing import Any

import click

from streamd.cli.client import Client, client_options, say, segment, warn_if_unsaved
from streamd.h3.lint import lint_prompt
from streamd.h3.rules import FPS, MOST_FRAMES_ASKED
from streamd.system.durations import format_duration
from streamd.system.plain_text import one_line

LISTED = 30
NOTHING = {"prompts": "No prompt is open.", "ended": "None has ended.", "bans": "Nobody is banned."}
DELAYS = {
    "overdue": "overdue",
    "paused": "generators drained",
    "down": "generators down",
    "held": "slate held",
    "budget": "waiting for the budget",
    "review": "its clip must pass review",
}


@click.command()
@click.argument("words", nargs=-1, metavar="[TEXT]")
@click.option("--verbatim", is_flag=True, help='Send TEXT to the generator as it is. "-" reads it from standard input.')
@click.option("--hold", is_flag=True, help="Keep its clip off air until you release it with streamd review.")
@click.option("--scene", metavar="NAME", help="Make the clips of the scene with that title, and hold them likewise.")
@click.option("--approve", multiple=True, metavar="ID", help="Let a held prompt into the queue.")
@click.option(
    "--reject", multiple=True, metavar="ID", help="Turn a prompt down in any state, and keep its clip off air."
)
@click.option("--cancel", multiple=True, metavar="ID", help="As --reject, but its text stays public.")
@click.option("--ban", multiple=True, metavar="ID", help="Take no more from its sender, and keep their clips off air.")
@click.option("--ban-author", multiple=True, metavar="NAME", help="Take no more under that name.")
@click.option("--unban", multiple=True, metavar="BAN", help="Lift a ban.")
@click.option("--ended", is_flag=True, help="List the prompts that ended last.")
@click.option("--bans", is_flag=True, help="List the bans.")
@client_options
def prompt(
    words: tuple[str, ...], verbatim: bool, hold: bool, scene: str | None, as_json: bool, **options: Any
) -> None:
    """Send the running channel an operator's prompt, which goes first. With no text, list the open prompts."""
    names = "approve", "reject", "cancel", "ban", "ban_author", "unban"
    wanted: list[tuple[str, Any]] = [(name, value) for name in names for value in dict.fromkeys(options.pop(name))]
    wanted += [(name, True) for name in ("bans", "ended") if options.pop(name)]
    if words or verbatim:
        wanted.append(("send", (_as_written(words) if verbatim else {"text": " ".join(words)}) | {"hold": hold}))
    elif hold and scene is None:
        raise click.UsageError('--hold needs the prompt, as in: streamd prompt --hold "a fox in the snow"')
    wanted += [] if scene is None else [("scene", {"scene": scene})]
    if len({action for action, _ in wanted}) > 1:
        raise click.UsageError("give a text or one kind of action, not several")
    client = Client(**options)
    for action, value in wanted if len(wanted) > 1 else ():
        _check(client, action, value)
    for action, value in wanted or [("prompts", True)]:
        answer = client.ask(*_request(action, value))
        if as_json:
            click.echo(json.dumps(answer, indent=2))
        for line in [] if as_json else _lines(action, answer):
            say(line)
        warn_if_unsaved(answer)


def _check(client: Client, action: str, value: str) -> None:
    if action == "unban":
        is_possible = value in (ban["id"] for ban in client.ask("GET", "/api/bans")["bans"])
    elif action == "ban_author":
        is_possible = 0 < len(one_line(value)) <= 40
    else:
        found = client.check(value, f"/api/prompts/{segment(value)}")
        can_stop = found["clip"] or found["state"] in ("held", "queued", "generating")
        is_possible = {"approve": found["state"] == "held", "ban": found["can_ban"]}.get(action, can_stop)
    if not is_possible:
        raise click.ClickException(f"--{action.replace('_', '-')} does not apply to {value}; nothing was changed")


def _lines(action: str, answer: dict[str, Any]) -> list[str]:
    if action == "unban":
        return [answer["message"], *(f"  {clip['id']}  {clip['title']}" for clip in answer["returned"])]
    if action == "scene":
        return list(map(_prompt_line, answer["prompts"]))
    listed = answer.get(action, [answer]) if action in NOTHING else [answer]
    return [_prompt_line(entry) if "state" in entry else _ban_line(entry) for entry in listed] or [NOTHING[action]]


def _as_written(words: tuple[str, ...]) -> dict[str, Any]:
    """What H3 would ignore is pointed out, and sent all the same."""
    if not words:
        raise click.UsageError('--verbatim needs the prompt, or "-" to read it from standard input')
    text = sys.stdin.buffer.read().decode("utf-8-sig", "replace").strip() if words == ("-",) else " ".join(words)
    for finding in lint_prompt(text, MOST_FRAMES_ASKED / FPS):
        click.echo(f"Note: {one_line(finding)}.", err=True)
    return {"text": text, "verbatim": True}


def _request(action: str, value: Any) -> tuple[Any, ...]:
    match action:
        case "send":
            return "POST", "/api/prompts", value
        case "scene":
            return "POST", "/api/scenes/try", value
        case "ban" | "ban_author":
            return "POST", "/api/bans", {"prompt" if action == "ban" else "author": value}
        case "unban":
            return "DELETE", f"/api/bans/{segment(value)}"
        case "ended":
            return "GET", f"/api/prompts?ended={LISTED}"
        case "bans" | "prompts":
            return "GET", f"/api/{action}"
    return "POST", f"/api/prompts/{segment(value)}/{action}"


def _prompt_line(found: dict[str, Any]) -> str:
    if (seconds := found["eta_seconds"]) is not None:
        eta = f", on air in about {format_duration(seconds)}"
    elif found["trial"] and found["delay"] == "review":
        eta = ", to be held for `streamd review`"
    else:
        eta = ", its clip withheld" if found["withheld"] else f", {DELAYS[found['delay']]}" if found["delay"] else ""
    author = f"  ({found['author']})" if found["author"] else ""
    return f"{found['id']}  {found['state']}{eta}  {found['text'] or ''}{author}"


def _ban_line(ban: dict[str, Any]) -> str:
    since = time.strftime("%Y-%m-%d %H:%M", time.localtime(ban["time"]))
    return f"{ban['id']}  a {ban['of']}, banned since {since}  {'  '.join(filter(None, [ban['author'], ban['text']]))}"
