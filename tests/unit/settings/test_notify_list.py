"""The list of Apprise URLs, and what `streamd check` says of it."""

import pytest
from click.testing import CliRunner

from streamd.cli import main
from streamd.settings.notify_list import read_notify_urls

MAIL = "mailto://me:pw@127.0.0.1?to=a@example.org,b@example.org&name=Night shift"
LIST = f"# The crew\r\n\r\nntfy://127.0.0.1/a, PAGE = ntfy://127.0.0.1/b\r\n  {MAIL} page=json://127.0.0.1\r\n"
EXPECTED = [("ntfy", "ticket"), ("ntfy 2", "page"), ("mailto", "ticket"), ("json", "page")]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_as_people_save_it_reads_like_the_variable(tmp_path, monkeypatch, encoding):
    (tmp_path / "urls").write_bytes(LIST.encode(encoding))
    monkeypatch.setenv("ALERT_URLS", LIST)
    found = read_notify_urls(None, tmp_path / "urls")
    assert ([(url.name, url.least_severity) for url in found], found[2].url) == (EXPECTED, MAIL)
    assert found == read_notify_urls("ALERT_URLS", None)


def check(tmp_path, settings):
    (tmp_path / "streamd.toml").write_text(settings)
    return CliRunner().invoke(main, ["check", str(tmp_path / "streamd.toml")])


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("s3cret", "entry 1 is not a URL"),
        ("ntfy://127.0.0.1/a loud=ntfy://127.0.0.1/s3cret", "entry 2 has an unknown severity"),
        ("nosuch://s3cret", "nosuch: Apprise cannot use this URL"),
        ("# s3cret", "there are 0 URLs"),
    ],
)
def test_a_mistake_is_named_without_the_secret(tmp_path, caplog, text, said):
    (tmp_path / "urls").write_text(text)
    result = check(tmp_path, '[alerts]\nnotify_file = "urls"\n')
    assert (result.exit_code, said in result.output, "s3cret" in result.output + caplog.text) == (2, True, False)
