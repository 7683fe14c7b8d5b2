"""The names that released manuals show, and whether the changelog accounts for one that has gone.

A name is a (table, key, member) of a file in tests/fixtures/manual. The member is empty for the key itself.
"""

import json
import re
import tomllib

from tests.support.client import fetch
from tests.support.paths import FIXTURES, ROOT

RELEASES = sorted(path.stem for path in (FIXTURES / "manual").glob("*.toml"))


def shown(release, *tables, live=False):
    manual = tomllib.loads((FIXTURES / "manual" / f"{release}.toml").read_text())
    return {
        (table, key, member)
        for table in tables
        for key, members in (manual["live"] if live else manual)[table].items()
        for member in ["", *(each for word in members.split() for each in _expanded(word))]
    }


def _expanded(word):
    stem, brace, choices = word.removesuffix("}").partition("{")
    return [stem + choice for choice in choices.split(",")] if brace else [word]


def unannounced(gone, release, changelog=None):
    """Those of which no entry of a later version has both the key and the member, or a field that holds it."""
    later, found, _ = (changelog or (ROOT / "CHANGELOG.md").read_text()).partition(f"\n## {release}")
    assert found, f"the changelog has no {release}"
    entries = [" ".join(re.findall("`(.+?)`", entry, re.S)) for entry in re.split(r"\n(?:- |#)", later)]

    def names(entry, word):
        return re.search(rf"(?<![\w/-]){re.escape(word)}(?![\w/-])", entry)

    def is_announced(key, member):
        place, outer = re.sub(r"^[A-Z]+ |\[.*", "", key), member.partition(".")[0]
        return any(
            names(entry, place) and (not member or names(entry, member) or outer in entry.split()) for entry in entries
        )

    return sorted(name for name in gone if not is_announced(*name[1:]))


def _fields(value, path=""):
    if isinstance(value, list):
        for item in value:
            yield from _fields(item, path)
    elif isinstance(value, dict):
        for name, inner in value.items():
            yield path + name
            yield from _fields(inner, f"{path}{name}.")


class Tour:
    """Uses a running channel, and notes in `seen` each name that has worked."""

    def __init__(self, channel):
        self.channel, self.seen = channel, set()

    def note(self, table, key, value=None):
        self.seen |= {(table, key, member) for member in ["", *_fields(value)]}

    def ask(self, port, route, body=None, headers=None, **values):
        method, path = route.split()
        base = self.channel.admin_url if port == "admin" else self.channel.url
        headers = {"Authorization": f"Bearer {self.channel.token}", **(headers or {})}
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        status, self.headers, answer = fetch(base + path.format(**values), headers, data, method)
        if self.headers.get_content_type() == "application/json":
            answer = json.loads(answer)
        if status < 300:
            self.note(port, route.partition("?")[0], answer)
        return answer

    def look(self):
        self.ask("viewer", "GET /api/channel")
        metrics = self.ask("admin", "GET /metrics").decode()
        for name in re.findall(r"^# TYPE (\w+)", metrics, re.M):
            self.note("metrics", name)
        for name, labels in re.findall(r"^(\w+?)(?:_bucket)?\{(.*)\}", metrics, re.M):
            self.note("metrics", name, dict.fromkeys(re.findall(r'(\w+)="', labels)))
        return self.ask("admin", "GET /api/status")

    def wait(self, condition):
        return self.channel.wait_for(lambda: condition(status := self.look()) and status, 120, lambda: self.channel.log)
