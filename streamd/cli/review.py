"""`streamd review`."""

import json
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from streamd.cli.client import Client, client_options, clip_request, say, segment, warn_if_unsaved

HELD = {
    "unchecked": "not checked yet",
    "approval": "waits for approval",
    "trial": "a trial",
    "flagged": "flagged",
    "dud": "a dud",
    "withdrawn": "withdrawn before it passed",
}
_ACTIONS = {"release": "release", "dismiss": "dismiss", "delete": "remove"}


@click.command()
@click.option("--release", metavar="CLIP", multiple=True, help="Let a held clip air. Repeat it for more.")
@click.option(
    "--dismiss", metavar="CLIP", multiple=True, help="Dismiss viewers' reports of a clip, so that it may air."
)
@click.option("--delete", metavar="CLIP", multiple=True, help="Delete a clip for good.")
@click.option("--save", multiple=True, metavar="CLIP", help="Copy a clip to CLIP.mp4, to watch it.")
@client_options
def review(save: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """List the clips that are held for review or that viewers have reported, or decide about them."""
    wanted = [(action, clip) for name, action in _ACTIONS.items() for clip in dict.fromkeys(options.pop(name))]
    client = Client(**options)
    for action, clip in wanted:
        client.check_clip(action, clip)
    for clip in save:
        _save(client, clip)
    for action, clip in wanted:
        try:
            answer = client.ask(*clip_request(action, clip))
        except click.ClickException as error:  # As when an earlier dismissal has covered its scene.
            click.echo(f"{clip}: {error.message}", err=True)
            if action != "dismiss":
                raise SystemExit(1) from error
            continue
        say(json.dumps(answer) if as_json else f"{clip}: {answer['message']}")
        warn_if_unsaved(answer)
    if not (wanted or save):
        answer = client.ask("GET", "/api/clips?kind=review")
        if as_json:
            return click.echo(json.dumps(answer, indent=2))
        for line in _listing(answer["clips"]):
            say(line)
    return None


def _save(client: Client, clip: str) -> None:
    path = Path(f"{segment(clip)}.mp4")
    with client.open("GET", f"/api/clips/{segment(clip)}/video") as video:
        try:
            with path.open("xb") as file:
                shutil.copyfileobj(video, file)
        except OSError as error:
            raise click.ClickException(
                f"cannot write {path}: {error.strerror}; move that away, or run this in another folder"
            ) from error
    click.echo(f"Saved as {path}.", err=True)


def _listing(clips: list[dict[str, Any]]) -> Iterator[str]:
    for clip in clips:
        if clip["held"]:
            why = HELD[clip["held"]] + (f" for {', '.join(clip['flags'])}" if clip["flags"] else "")
        else:
            why = f"reports: {len(clip['reports'])}{', off air' if clip['withheld'] else ''}"
        yield f"{clip['id']}  {why:<26}  {clip['seconds']:4.1f} s  {clip['title']}"
        if clip["author"]:
            yield f"    sent by {clip['author']}"
        yield from (f"    a viewer says: {report['reason']}" for report in clip["reports"] if report["reason"])
    if any(clip["held"] for clip in clips):
        yield "Watch a held clip with --save, and then --release or --delete it."
    if any(clip["reports"] for clip in clips):
        yield "Watch a reported clip with --save, and then --dismiss its reports or --delete it."
    if not clips:
        yield "No clip needs a look."
