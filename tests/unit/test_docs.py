"""The manual's generated pages are up to date, its links lead somewhere, and streamd takes its examples."""

import json
import re
import shlex
import tomllib

import click
import jsonschema
import pytest

from streamd.cli import main
from streamd.settings.ambient_list import read_ambient
from streamd.settings.live import LIVE_KEYS
from streamd.settings.loading import validate
from streamd.settings.notify_list import read_notify_urls
from streamd.settings.show_file import read_show
from tests.support.paths import ROOT
from tools.references import generated

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]


def blocks(language, pages=PAGES):
    return [text for page in pages for text in re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S)]


def schema(name):
    return jsonschema.Draft202012Validator(json.loads((ROOT / f"config/{name}.schema.json").read_text()))


def is_broken(link, start):
    path, _, anchor = link.partition("#")
    if not (target := start.parent / path if path else start).exists():
        return True
    headings = re.findall(r"^#+ (.*)", target.read_text(), re.M) if anchor else []
    return anchor and anchor not in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]


def test_the_generated_files_are_up_to_date():
    assert [name for name, text in generated().items() if (ROOT / name).read_text() != text] == [], "run make docs"


def test_every_link_leads_to_a_file_and_a_heading():
    links = [(link, page) for page in PAGES for link in re.findall(r"\]\((?!http)([^)]+)\)", page.read_text())]
    for folder in ("streamd", "config", "systemd", "bench"):
        files = (file for file in (ROOT / folder).rglob("*.*") if file.is_file() and file.suffix != ".pyc")
        links += [
            (link, ROOT / "README.md")
            for file in files
            for link in re.findall(r"docs/[\w/-]+\.md(?:#[\w-]+)?", file.read_text(errors="replace"))
        ]
    assert len(links) > 100
    assert [(link, page.name) for link, page in links if is_broken(link, page)] == []


def test_every_page_is_linked_from_the_readme():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in PAGES[1:] if f"({page.relative_to(ROOT)})" not in readme] == []


def test_each_example_of_settings_or_a_show_is_valid_and_fits_its_schema(tmp_path):
    examples = blocks("toml")
    assert len(examples) > 10
    for text in examples:
        if "scenes" in (table := tomllib.loads(text)):
            (tmp_path / "show.toml").write_text(text)
            assert read_show("show", tmp_path / "show.toml", 124 / 24).scenes
        else:
            validate(table, tmp_path)
        schema("show" if "scenes" in table else "streamd").validate(table)


def test_the_shipped_files_fit_the_schema_that_they_name():
    for file in (ROOT / "config").rglob("*.toml"):
        name = re.match(r"#:schema (\S+)", file.read_text())[1]
        jsonschema.validate(tomllib.loads(file.read_text()), json.loads((file.parent / name).read_text()))


@pytest.mark.parametrize(
    ("text", "fits"),
    [
        ("[buffer]\ntarget_secnods = 9", False),
        ("[buffer]\ntarget_seconds = 'auto'", True),
        ("[channel]\nfps = 23", False),
        ("[[generators]]\nkind = 'comfyui'\nurl = 'http://h'", False),
        ("[[generators]]\nkind = 'rehearsal'\nsizes = '576x320'", True),
        ("[[generators]]\nkind = 'folder'\npath = '.'\nretries = 1", False),
    ],
)
def test_the_schema_tells_good_settings_from_bad(text, fits):
    assert schema("streamd").is_valid(tomllib.loads(text)) == fits


def test_each_command_that_the_manual_shows_exists_with_its_options():
    text = "\n".join(page.read_text() for page in PAGES if page.name != "commands.md")
    lines = re.findall(r"`streamd ([^`]+)`", text)
    lines += re.findall(r"(?:^|sudo |credstore |bin/|exec streamd )streamd (\w.*)", "".join(blocks("sh")), re.M)
    assert len(lines) > 80
    for line in lines:
        command, words = main, shlex.split(line, comments=True)
        while isinstance(command, click.Group) and words:
            command = command.get_command(click.Context(command), words.pop(0))
            assert command, line
        known = {name for option in command.params for name in option.opts}
        assert {word for word in words if word.startswith("--")} <= known, line
        keys = {word.partition("=")[0] for word in words if "=" in word and command.name == "set"}
        assert keys <= {key.partition(".")[2] for key in LIVE_KEYS}, line


def test_the_examples_of_lists_and_of_python_can_be_read(tmp_path):
    (tmp_path / "urls").write_text(*blocks("text", [ROOT / "docs/how-to/leave-it-alone.md"]))
    assert [url.least_severity for url in read_notify_urls(None, tmp_path / "urls")] == ["ticket", "page"]
    (tmp_path / "ambient").write_text(*blocks("text", [ROOT / "docs/reference/prompts.md"]))
    assert len(read_ambient(tmp_path / "ambient")) == 2
    assert [compile(text, "the manual", "exec") for text in blocks("python")]
