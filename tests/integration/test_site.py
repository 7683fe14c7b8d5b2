"""The channel in an operator's own site: origins, branding, the bot, and the warnings about going public."""

import io
import json

import pytest
from PIL import Image

from tests.support.channel import STUCK, rehearsal
from tests.support.client import fetch

SITE, TOKEN = "https://example.org", "the-token-of-the-bot"
ORIGINS = '[http]\nallowed_origins = ["https://Example.org:443/"]\n'


def from_page(channel, origin, path="/api/prompts", method="POST"):
    body = b'{"text": "A lake"}' if method == "POST" else None
    status, headers, _ = fetch(channel.url + path, {"Origin": origin, "Sec-Fetch-Site": "cross-site"}, body, method)
    return status, headers["Access-Control-Allow-Origin"]


def test_with_named_sites_a_sibling_and_a_page_on_plain_http_are_refused_too(channel):
    channel.start('url = "http://tv.example.org/live"\n[prompts]\ncooldown_seconds = 0\n' + ORIGINS + STUCK)
    cases = [
        ({"Origin": "https://blog.example.org", "Sec-Fetch-Site": "same-site"}, 403),
        ({"Origin": "http://other.example"}, 403),
        ({"Origin": "https://tv.example.org", "Sec-Fetch-Site": "same-origin"}, 202),
        ({"Origin": "http://tv.example.org"}, 202),
        ({"Origin": channel.url}, 202),
        ({}, 202),
    ]
    for number, (headers, status) in enumerate(cases):
        assert fetch(f"{channel.url}/api/prompts", headers, b'{"text": "Lake %d"}' % number)[0] == status, headers


def test_the_channels_own_origin_follows_a_reload(channel):
    channel.start('url = "http://old.example"\n' + ORIGINS + STUCK)
    channel.reload('url = "http://new.example"\n' + ORIGINS + STUCK)
    origins = [{"Origin": f"http://{name}.example"} for name in ("old", "new")]
    assert [fetch(f"{channel.url}/api/prompts", origin, b'{"text": "A lake"}')[0] for origin in origins] == [403, 202]


def test_a_named_site_may_use_the_viewer_api_and_read_its_refusals(channel):
    assert from_page(channel.start(ORIGINS + STUCK), SITE, method="OPTIONS") == (204, SITE)
    assert [from_page(channel, SITE), from_page(channel, SITE, "/api/prompts/none/votes")] == [(202, SITE), (404, SITE)]


@pytest.mark.parametrize("origin", ["http://example.org", "https://example.org.evil.example", f"{SITE}:8443", "null"])
def test_no_other_site_may(channel, origin):
    assert from_page(channel.start(ORIGINS + STUCK), origin) == (403, None)
    assert from_page(channel, origin, "/api/channel", "GET") == (200, None)
    assert from_page(channel, origin, method="OPTIONS") == (405, None)


def test_named_sites_alone_may_frame_the_page_and_the_admin_port_stays_closed(channel):
    policy = fetch(f"{channel.start(ORIGINS + STUCK).url}/?embed=1")[1]["Content-Security-Policy"]
    assert policy.endswith(f"frame-ancestors 'self' {SITE}")
    headers = fetch(f"{channel.admin_url}/api/status", {"Origin": SITE, "Authorization": f"Bearer {channel.token}"})[1]
    assert "Access-Control-Allow-Origin" not in headers


def test_the_name_and_description_stay_text_and_the_logo_is_made_small(channel, tmp_path):
    Image.new("CMYK", (2000, 1000)).save(tmp_path / "Logo.JPG")
    channel.start('name = "<i>$5</i>"\ndescription = \'"><script>\'\nlogo = "Logo.JPG"\n' + STUCK)
    page = fetch(channel.url)[2].decode()
    assert ("<i>" in page, '"><script>' in page, "&lt;i&gt;$5" in page) == (False, False, True)
    assert Image.open(io.BytesIO(fetch(f"{channel.url}/static/logo")[2])).size == (384, 192)


def test_an_svg_logo_cannot_run_scripts(channel, tmp_path):
    (tmp_path / "logo.svg").write_text('<svg xmlns="http://www.w3.org/2000/svg"><script>alert(1)</script></svg>')
    headers = fetch(channel.start('logo = "logo.svg"\n' + STUCK).url + "/static/logo")[1]
    assert (headers["Content-Type"], "sandbox" in headers["Content-Security-Policy"]) == ("image/svg+xml", True)


def test_a_slate_picture_does_not_have_the_library_encoded_again(channel, tmp_path):
    Image.new("RGBA", (300, 900), "teal").save(tmp_path / "card.png")
    clips = channel.start(rehearsal()).run(3).clips().keys()
    channel.stop().start('slate_picture = "card.png"\naccent = "#05f"\n' + STUCK)
    assert (channel.clips().keys() >= clips, "preparing" in channel.log) == (True, False)


def test_the_status_and_the_log_warn_of_a_public_channel_until_it_is_put_right(channel):
    channel.start(ORIGINS + STUCK)
    assert (len(channel.status()["warnings"]), "nothing checks its pictures" in channel.log) == (4, True)
    assert "Warning     the channel is public with no mark" in channel.command("status")
    channel.command("set", "reports=true")
    assert len(channel.status()["warnings"]) == 3
    marked = 'caption = "notice"\nterms_url = "https://example.org/terms"\n[review]\napproval = true\n'
    assert channel.stop().start(marked + ORIGINS + STUCK).status()["warnings"] == []


@pytest.fixture
def bot(channel, tmp_path):
    (tmp_path / "bot-token").write_text(TOKEN + "\r\n")
    (tmp_path / "blocked.txt").write_text("gore")
    channel.start('[prompts]\nbot_token_file = "bot-token"\nblock_file = "blocked.txt"\n' + STUCK)

    def send(path="", method="POST", token=TOKEN, **body):
        headers = {"Authorization": f"Bearer {token}"}
        status, _, answer = fetch(f"{channel.url}/api/bot/prompts{path}", headers, json.dumps(body).encode(), method)
        return status, json.loads(answer)

    return send


def test_each_of_a_bots_authors_has_a_cooldown_of_their_own(bot):
    users = [
        {"author": "Otter"},
        {"author": "Heron"},
        {"author": "OTTER "},
        {"author": "a", "user": 7},
        {"author": "b", "user": "7"},
    ]
    assert [bot(text=f"Idea {n}", **user)[0] for n, user in enumerate(users)] == [202, 202, 429, 202, 429]


def test_a_bots_prompts_are_moderated_and_its_authors_can_be_banned(channel, bot):
    channel.command("set", "approval=true", "cooldown_seconds=0")
    prompt = bot(text="A lake", author="b")[1]
    assert (bot(text="Gore", author="a")[0], prompt["state"]) == (422, "held")
    channel.command("prompt", "--ban", prompt["id"])
    assert [bot(text="A hill", author=author)[0] for author in "bc"] == [403, 202]


def test_a_bot_votes_once_for_each_author(bot):
    bot(text="First", author="a")
    path = f"/{bot(text='Second', author='b')[1]['id']}/votes"
    assert [bot(path, author=author)[0] for author in "cdc"] == [200, 200, 409]


def test_a_bot_withdraws_only_its_own_prompts(channel, bot):
    own, other = bot(text="Mine", author="a")[1]["id"], channel.ask("Theirs")
    assert (bot(f"/{own}", "DELETE")[1]["state"], bot(f"/{other}", "DELETE")[0]) == ("rejected", 403)


def test_the_bots_token_opens_only_the_bots_routes_and_no_other_opens_those(channel, bot):
    assert [bot(token=token, text="x", author="a")[0] for token in ("", "wrong", channel.token)] == [401] * 3
    assert fetch(f"{channel.admin_url}/api/status", {"Authorization": f"Bearer {TOKEN}"})[0] == 401
    assert [bot(text="x", **user)[0] for user in ({}, {"author": " "})] == [400, 422]
