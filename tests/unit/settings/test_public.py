"""The settings of a public channel: review, chat, origins and branding."""

import pytest
from click.testing import CliRunner
from PIL import Image

from streamd.cli import main
from streamd.cli.options import settings_from
from streamd.control.http.theme import theme_css
from streamd.core.clips import Prompt
from streamd.media.caption import Caption
from streamd.playout.slate import make_slate
from streamd.settings.inputs import read_inputs
from streamd.settings.loading import validate
from streamd.settings.marks import Marks
from streamd.settings.sections import ChannelSettings
from tests.support.media import FORMAT, decode, rgb

TWITCH, YOUTUBE = '[[chat]]\nkind = "twitch"\n', '[[chat]]\nkind = "youtube"\n'
PUSH = '[[push]]\nname = "out"\nurl = "rtmp://127.0.0.1/live"\n'


def check(tmp_path, text, *flags):
    (tmp_path / "s.toml").write_text(text)
    return CliRunner().invoke(main, ["check", str(tmp_path / "s.toml"), *flags]).output


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('[review]\nmodel = "x"', "review: nothing would be reviewed; add url"),
        ('[channel]\ncaption = "true"', 'channel.caption: expected "notice", or true or false'),
        ('[channel]\nterms_url = "javascript:alert(1)"', "channel.terms_url: expected a web address"),
        ('[channel]\naccent = "red;}"', "channel.accent: expected a colour"),
        ('[channel]\nlogo = "s.toml"', "as a picture; save it as PNG, JPEG, WebP or SVG"),
        ('[channel]\nslate_picture = "gone.png"', "gone.png: No such file or directory"),
        ('[http]\nallowed_origins = ["*"]', "http.allowed_origins[1]: expected a site with no path and no *"),
        ('[http]\nallowed_origins = "https://example.org/page"', "expected a site with no path"),
        ('[http]\nallowed_origins = ["https://a.example; script-src *"]', "expected a site with no path"),
        ('[prompts]\nbot_token_file = "short"', "prompts.bot_token_file: give the bot a token of its own"),
        ('[[chat]]\nchannel = "x"', 'chat[1].kind: this key is required; add it, as in kind = "twitch"'),
        (TWITCH + 'channel = "a\\r\\nJOIN #b"', "chat[1].channel: expected the name"),
        (TWITCH + 'channel = "a"\ncommand = "/prompt"', "chat[1].command: expected one word"),
        (TWITCH + 'channel = "a"\ncommand = "!VOTE"', "command and vote_command are the same"),
        (2 * (TWITCH + 'channel = "a"\n'), "two tables name the same chat"),
        (YOUTUBE + 'channel = "@lakes"\napi_key_file = "short"', "and not its handle"),
        (YOUTUBE + 'video = "abcdefghijk"', "chat[1]: YouTube needs an API key"),
        (YOUTUBE + 'api_key_file = "short"', "give either channel"),
    ],
)
def test_a_mistake_is_named_with_its_fix(tmp_path, text, said):
    (tmp_path / "short").write_text("short")
    assert said in check(tmp_path, text)


@pytest.mark.parametrize(
    ("keys", "name"),
    [
        ({"kind": "twitch", "channel": "https://www.twitch.tv/SlowLakes"}, "twitch/slowlakes"),
        ({"video": "https://www.youtube.com/watch?v=abc-efghi_k&t=3"}, "youtube/abc-efghi_k"),
        ({"video": "https://youtube.com/live/abc-efghi_k?feature=share"}, "youtube/abc-efghi_k"),
        ({"channel": f"https://www.youtube.com/channel/UC{'x' * 22}"}, f"youtube/UC{'x' * 22}"),
    ],
)
def test_a_pasted_address_names_its_chat(tmp_path, keys, name):
    table = keys if "kind" in keys else {"kind": "youtube", "api_key_env": "KEY", **keys}
    assert validate({"chat": [table]}, tmp_path).chat[0].name == name


@pytest.mark.parametrize(
    ("text", "flags", "count"),
    [
        ("", [], 0),
        ("", ["--host", "::1", "--admin-host", "0.0.0.0"], 0),
        ("", ["--host", "0.0.0.0"], 4),
        (PUSH, [], 1),
        ('[channel]\ncaption = "notice"\n[review]\napproval = true\n[prompts]\nviewers = false\n' + PUSH, [], 0),
        (
            '[channel]\ncaption = true\nnotice = ""\n[review]\napproval = true\n[prompts]\nviewers = false\n' + PUSH,
            [],
            0,
        ),
        ('[channel]\nnotice = ""\n[[generators]]\nkind = "folder"\npath = "."\n' + PUSH, [], 0),
    ],
)
def test_check_warns_of_what_a_public_or_pushed_channel_lacks(tmp_path, text, flags, count):
    output = check(tmp_path, text, *flags)
    assert ("The settings are good." in output, output.count("Warning: ")) == (True, count)


def test_the_host_flags_win_over_the_file(tmp_path):
    (tmp_path / "s.toml").write_text('[http]\nhost = "192.0.2.1"')
    http = settings_from(tmp_path / "s.toml", host="::", admin_host="0.0.0.0").http
    assert (http.host, http.admin_host) == ("::", "0.0.0.0")


NOTICE, ASK = "AI-generated · MiniMax H3", "Type !make and your idea"
PUSHED = {"push": [{"name": "a", "url": "rtmp://127.0.0.1/live"}]}
CHAT = {"chat": [{"kind": "twitch", "channel": "lakes", "command": "!make"}]}


@pytest.mark.parametrize(
    ("given", "caption"),
    [
        ({}, Caption()),
        (PUSHED, Caption(NOTICE)),
        ({"channel": {"caption": True}}, Caption(NOTICE, "", "A lake", "Kit", True)),
        (PUSHED | CHAT, Caption(NOTICE, ASK, "A lake", "Kit", True)),
        (PUSHED | CHAT | {"channel": {"caption": False}}, Caption()),
        (PUSHED | CHAT | {"channel": {"caption": "notice"}}, Caption(NOTICE)),
        (PUSHED | CHAT | {"prompts": {"viewers": False}}, Caption(NOTICE, "", "A lake", "Kit", True)),
        (PUSHED | {"channel": {"ask_line": "example.org"}}, Caption(NOTICE, "example.org", "A lake", "Kit", True)),
    ],
)
def test_the_caption_follows_from_where_the_picture_goes(tmp_path, given, caption):
    generators = [{"kind": "vllm-omni", "url": "http://127.0.0.1:1"}]
    settings = validate(given | {"generators": generators}, tmp_path)
    assert Marks(lambda: settings, {}).caption("vllm-omni", "A lake", Prompt("A lake", "p", author="Kit")) == caption


@pytest.mark.parametrize(("accent", "is_lightened", "ink"), [("#003", True, "#fff"), ("FFD700", False, "#000")])
def test_a_dark_accent_is_lightened_for_text(accent, is_lightened, ink):
    css = theme_css(channel := ChannelSettings(accent=accent))
    assert (f"--accent: {channel.accent}" not in css, f"--on-fill: {ink}" in css) == (is_lightened, True)


def test_the_slate_shows_the_whole_picture_upright(tmp_path):
    picture, exif = Image.new("RGB", (400, 200), (0, 160, 0)), Image.Exif()
    exif[274] = 6  # Taken with the camera on its side.
    picture.save(tmp_path / "card.jpg", exif=exif)
    settings = validate({"channel": {"width": 224, "height": 128, "slate_picture": "card.jpg"}}, tmp_path)
    frame = rgb(decode([make_slate(FORMAT, "Test", read_inputs(settings).slate_picture)])[0])
    assert [frame[10, x, 1] > 140 for x in (60, 112, 164)] == [False, True, False]


def test_check_names_the_least_budget(tmp_path):
    settings = '[budget]\nper_day = 0.02\n[[generators]]\nkind = "rehearsal"\nprice_per_hour = 3\n'
    assert "raise budget.per_day to at least 0.06" in check(tmp_path, settings)
