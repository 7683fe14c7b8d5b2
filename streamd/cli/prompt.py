"""`streamd prompt`."""

import json
import urllib.error
import urllib.request
from pathlib import Path
from typing import Any
from urllib.parse import quote

import click

from streamd.cli.options import Refused, config_option, settings_from
from streamd.config import Settings
from streamd.config_file import BadSettings
from streamd.credentials import read_secret
from streamd.inputs import configured_token
from streamd.store.state import TOKEN_FILE


@click.command()
@click.argument("words", nargs=-1, metavar="[TEXT]")
@click.option("--approve", metavar="ID", help="Let a held prompt into the queue.")
@click.option("--reject", metavar="ID", help="Turn a waiting prompt down.")
@click.option("--cancel", metavar="ID", help="Withdraw a waiting prompt.")
@config_option
@click.option("--admin-port", type=click.IntRange(1, 65535), help="The daemon's admin port.  [default: 8081]")
@click.option("--state-dir", type=click.Path(path_type=Path), metavar="DIR", help="Where its admin token is.")
@click.option("--json", "as_json", is_flag=True, help="Print the daemon's answer as JSON.")
def prompt(words: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Send the running channel an operator's prompt, which goes first. With no text, list the open prompts."""
    actions = {action: prompt_id for action in ("approve", "reject", "cancel") if (prompt_id := options.pop(action))}
    if len(actions) + bool(words) > 1:
        raise click.UsageError("give one of a text, --approve, --reject and --cancel")
    try:
        settings = settings_from(**options)
    except BadSettings as error:
        raise Refused(error.mistakes) from error
    route = "".join(f"/{quote(prompt_id, safe='')}/{action}" for action, prompt_id in actions.items())
    answer = _ask(settings, f"/api/prompts{route}", {"text": " ".join(words)} if words or actions else None)
    if as_json:
        return click.echo(json.dumps(answer, indent=2))
    for found in answer.get("prompts", [answer]):
        eta = "" if found["eta_seconds"] is None else f", on air in about {found['eta_seconds']:.0f} s"
        click.echo(f"{found['id']}  {found['state']}{eta}  {found['text'] or ''}")
    if answer.get("prompts") == []:
        click.echo("No prompt is open.")
    return None


def _ask(settings: Settings, path: str, body: dict[str, str] | None) -> Any:
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(settings.http.admin_host, settings.http.admin_host)
    address = f"http://{f'[{host}]' if ':' in host else host}:{settings.http.admin_port}"
    try:
        token = configured_token(settings) or read_secret(None, settings.state_dir / TOKEN_FILE)
    except ValueError as error:
        raise click.ClickException(f"no admin token: {error}, or give the daemon's --state-dir or --config") from error
    headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
    request = urllib.request.Request(address + path, json.dumps(body).encode() if body else None, headers)
    try:
        # No proxy from the environment: it would be handed the token.
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=10) as response:
            return json.load(response)
    except urllib.error.HTTPError as error:
        is_ours = error.headers.get_content_type() == "application/json"
        raise click.ClickException(
            json.load(error).get("error") if is_ours else f"{address} answered {error}"
        ) from error
    except (OSError, ValueError) as error:
        raise click.ClickException(f"no streamd answers at {address}; start it, or give its --admin-port") from error
