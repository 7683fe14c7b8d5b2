"""`streamd alert`."""

import json
from collections.abc import Iterator
from typing import Any

import click

from streamd.cli.client import Client, client_options, say
from streamd.system.durations import format_duration

TEST_SECONDS = 90


@click.command()
@click.option("--test", is_flag=True, help="Send a test alert on every route. Exits with 1 if any fails.")
@client_options
def alert(test: bool, as_json: bool, **options: Any) -> None:
    """List the running channel's alert routes and open problems, or try the routes."""
    client = Client(**options)
    if test:
        answer = client.ask("POST", "/api/alerts/test", seconds=TEST_SECONDS)
        lines = [
            f"{route['name']}: {'ok' if route['ok'] else 'FAILED'}, {route['answer']}" for route in answer["routes"]
        ]
    else:
        lines = list(_listing(answer := client.ask("GET", "/api/status")["alerts"]))
    for line in json.dumps(answer, indent=2).splitlines() if as_json else lines:
        say(line)
    if test and not all(route["ok"] for route in answer["routes"]):
        raise SystemExit(1)


def _listing(alerts: dict[str, Any]) -> Iterator[str]:
    for route in alerts["routes"]:
        wanted = "pages only" if route["least_severity"] == "page" else "tickets and pages"
        unsent = f"; {route['unsent']} unsent" if route["unsent"] else ""
        yield f"{route['name']}: {wanted}; {route['problem'] or 'no fault known'}{unsent}"
    if not alerts["routes"]:
        yield "There is no webhook and no Apprise URL; set alerts.notify_env or alerts.notify_file."
    for problem in alerts["open"]:
        yield f"Open for {format_duration(problem['seconds'])} ({problem['severity']}): {problem['summary']}"
