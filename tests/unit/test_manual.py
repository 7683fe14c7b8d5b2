"""Each flag, setting and Python name that a released manual shows is still there, or the changelog names it."""

import dataclasses

import click
import pytest

import streamd
from streamd.cli import main
from streamd.settings.model import Settings
from streamd.settings.show_file import ShowFile
from tests.support.manual import RELEASES, shown, unannounced


def python_names():
    for name in streamd.__all__:
        if dataclasses.is_dataclass(public := getattr(streamd, name)):
            yield from (("python", name, member) for member in ["", *(f.name for f in dataclasses.fields(public))])


def flags(command=main, name="streamd"):
    yield from (("commands", name, flag) for flag in ["", *(flag for each in command.params for flag in each.opts)])
    if isinstance(command, click.Group):
        for word in command.list_commands(context := click.Context(command)):
            yield from flags(command.get_command(context, word), f"{name} {word}")


def keys(table, model, top=""):
    schema = model.model_json_schema()

    def alternatives(node):
        node = schema["$defs"][node["$ref"].rpartition("/")[2]] if "$ref" in node else node
        yield node
        for inner in [*node.get("anyOf", []), *node.get("oneOf", []), *filter(None, [node.get("items")])]:
            yield from alternatives(inner)

    def walk(node, path):
        for each in alternatives(node):
            kind = each.get("properties", {}).get("kind", {}).get("const")
            yield table, (section := f"{path}[{kind}]" if kind else path) or top, ""
            for name, inner in each.get("properties", {}).items():
                values = [v for one in alternatives(inner) for v in [*one.get("enum", []), one.get("const")]]
                yield from ((table, section or top, member) for member in [name, *(f"{name}={v}" for v in values)])
                yield from walk(inner, f"{section}.{name}".removeprefix("."))

    return walk(schema, "")


@pytest.mark.parametrize("release", RELEASES)
def test_what_a_released_manual_shows_is_still_declared(release):
    declared = {*python_names(), *flags(), *keys("settings", Settings), *keys("show", ShowFile, "show")}
    assert unannounced(shown(release, "python", "commands", "settings", "show") - declared, release) == []


@pytest.mark.parametrize(
    ("entry", "is_enough"),
    [
        ("`verdict.action` has left `/api/status`.", True),
        ("`/api/status` has no `verdict`.", True),
        ("`verdict.advice` has left `/api/status`.", False),
        ("`verdict.action` is gone.\n- `/api/status` is quicker.", False),
        ("Nothing.\n## 0.2.0\n- `verdict.action` has left `/api/status`.", False),
    ],
)
def test_only_a_later_entry_with_the_name_and_its_place_accounts_for_it(entry, is_enough):
    gone = [("admin", "GET /api/status", "verdict.action")]
    assert unannounced(gone, "0.2.0", f"## 0.3.0\n- {entry}\n## 0.2.0") == ([] if is_enough else gone)
