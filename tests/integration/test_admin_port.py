"""What needs the token, and what the viewer port must not offer."""

from tests.support.channel import STUCK
from tests.support.client import fetch

ADMIN_ONLY = {
    "GET": "/api/status /api/settings /api/clips /api/bans /api/as-run /api/as-run.csv /api/actions /api/history",
    "POST": "/api/slate /api/skip /api/bans /api/generators/rehearsal/drain /api/prompts/1/approve",
    "PATCH": "/api/settings",
    "DELETE": "/api/settings /api/clips/1 /api/bans/1",
}
ADMIN_ONLY["GET"] += " /api/clips/1/thumbnail /api/clips/1/video"
ADMIN_ONLY["POST"] += " /api/clips/1/withhold /api/clips/1/reinstate /api/alerts/test"
ROUTES = [(method, path) for method, paths in ADMIN_ONLY.items() for path in paths.split()]


def test_every_admin_route_needs_the_token(channel):
    channel.start(STUCK)
    assert {fetch(channel.admin_url + path, method=method)[0] for method, path in ROUTES} == {401}


def test_no_admin_route_is_on_the_viewer_port_even_with_the_token(channel):
    bearer = {"Authorization": f"Bearer {channel.start(STUCK).token}"}
    routes = [*ROUTES, ("GET", "/static/console.js")]
    assert {fetch(channel.url + path, bearer, method=method)[0] for method, path in routes} == {404}


def test_the_consoles_page_is_open_and_its_picture_is_not(channel):
    channel.start(STUCK)
    assert [fetch(channel.admin_url + path)[0] for path in ("/", "/hls/live.m3u8")] == [200, 401]


def test_a_token_need_not_be_ascii(channel, monkeypatch):
    monkeypatch.setenv("STREAMD_ADMIN_TOKEN", "Schlüssel-鍵")
    assert "STARTING" in channel.start(STUCK).command("status", "--url", channel.admin_url)
