"""Finds the running daemon and its token, and talks to its admin port."""

import contextlib
import http.client
import json
import urllib.error
import urllib.request
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlsplit

import click

from streamd.cli.options import (
    Command,
    config_option,
    json_option,
    settings_from,
    state_dir_option,
    state_dirs,
)
from streamd.settings.loading import BadSettings
from streamd.store.directory import Contact
from streamd.store.layout import CONTACT_FILE, TOKEN_FILE
from streamd.system.ports import local_url
from streamd.system.secrets import TOKEN_VARIABLE, configured_token, read_secret

TIMEOUT_SECONDS = 10
# No proxy from the environment: it would be handed the token.
_OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def client_options(command: Command) -> Command:
    options = (
        config_option,
        state_dir_option,
        click.option("--admin-port", type=click.IntRange(1, 65535), help="Default: the running daemon's."),
        click.option("--url", metavar="URL", help=f"The admin address on another host; set {TOKEN_VARIABLE} too."),
        json_option,
    )
    for option in reversed(options):
        command = option(command)
    return command


def segment(text: str) -> str:
    if not text:
        raise click.UsageError("an id or a name is empty")
    return quote(text, safe="", errors="replace")


def say(line: str) -> None:
    """Viewers and servers wrote some of it, so nothing in it may drive the terminal."""
    click.echo("".join(character if character.isprintable() else " " for character in line).rstrip())


def warn_if_unsaved(answer: dict[str, Any]) -> None:
    if answer.get("saved") is False:
        click.echo("The state directory takes no writes, so a restart would forget this.", err=True)


def clip_request(action: str, clip: str) -> tuple[str, str]:
    path = f"/api/clips/{segment(clip)}"
    return ("DELETE", path) if action == "remove" else ("POST", f"{path}/{action}")


class Client:
    def __init__(self, config: Path | None, state_dir: Path | None, admin_port: int | None, url: str | None) -> None:
        try:
            self._settings = settings_from(config, admin_port=admin_port, state_dir=state_dir)
        except BadSettings as error:
            # A mistake elsewhere in the file must not stand between an operator and the running channel.
            if not error.remainder:
                raise click.ClickException(f"{error}\nTo reach the channel meanwhile, give its --state-dir.") from error
            self._settings = error.remainder
        if url and not url.startswith(("http://", "https://")):
            raise click.UsageError("--url: expected an address such as http://127.0.0.1:8081")
        self._port, self._url = admin_port, url

    def ask(self, method: str, path: str, body: object = None, *, seconds: float = TIMEOUT_SECONDS) -> Any:
        with self.open(method, path, body, seconds=seconds) as response:
            try:
                return json.load(response)
            except (OSError, ValueError, http.client.HTTPException) as error:
                raise click.ClickException(f"{response.url} is not streamd's admin port") from error

    def check(self, name: str, path: str) -> Any:
        """Asks before a command's first action, so that one with a mistake in it changes nothing."""
        try:
            return self.ask("GET", path)
        except click.ClickException as error:
            raise click.ClickException(f"{name}: {error.message}; nothing was changed") from error

    def check_clip(self, action: str, clip: str) -> None:
        self.check(clip, f"/api/clips/{segment(clip)}/check?action={action}")

    def open(self, method: str, path: str, body: object = None, *, seconds: float = TIMEOUT_SECONDS) -> Any:
        data, tried = None if body is None else json.dumps(body).encode(), None
        for contact in self._contacts():
            bearer = f"Bearer {contact.token}".encode().decode("latin-1")  # urllib sends a header as Latin-1.
            headers = {"Authorization": bearer, "Content-Type": "application/json"}
            try:
                request = urllib.request.Request(contact.url.rstrip("/") + path, data, headers, method=method)
                return _OPENER.open(request, timeout=seconds)
            except urllib.error.HTTPError as error:
                is_ours = error.headers.get_content_type() == "application/json"
                if error.code != 401:
                    cause = json.load(error).get("error") if is_ours else f"{contact.url} answered {error}"
                    raise click.ClickException(cause) from error
                tried = f"{contact.url} refused the token; give that daemon's --state-dir, or set {TOKEN_VARIABLE}"
            except TimeoutError as error:
                doubt = (
                    "" if method == "GET" else "; it may still carry this out, so look at `streamd status --actions`"
                )
                raise click.ClickException(f"streamd at {contact.url} did not answer in {seconds} s{doubt}") from error
            except (OSError, ValueError, http.client.HTTPException):
                tried = tried or f"no streamd answers at {contact.url}; start it, or give its --state-dir"
        looked = " or ".join(map(str, state_dirs(self._settings)))
        fix = f"start it, run this in its folder, use sudo for the system unit, or set {TOKEN_VARIABLE}"
        raise click.ClickException(tried or f"found no running streamd and no admin token in {looked}; {fix}")

    def _contacts(self) -> Iterator[Contact]:
        """A daemon that was killed leaves its file behind, so each is only a candidate."""
        for folder in [] if self._url else state_dirs(self._settings):
            with contextlib.suppress(OSError, ValueError, TypeError):
                contact = Contact(**json.loads((folder / CONTACT_FILE).read_text()))
                if self._port in (None, urlsplit(contact.url).port):
                    yield contact
        listener = self._settings.http
        with contextlib.suppress(ValueError):
            stored = None if self._url else state_dirs(self._settings)[0] / TOKEN_FILE
            if token := configured_token(listener.admin_token_file) or read_secret(None, stored):
                yield Contact(self._url or local_url(listener.admin_host, listener.admin_port), token)
