"""Reading the settings and their lists, and explaining mistakes."""

import codecs
import sys

import pytest
from click.testing import CliRunner

from streamd.cli import main
from streamd.cli.options import settings_from
from streamd.h3.prompt_format import Style
from streamd.prompts.blocklist import BlockList
from streamd.settings.ambient_list import read_ambient
from streamd.settings.inputs import read_inputs
from streamd.settings.loading import sections_in, validate
from streamd.settings.model import Settings
from streamd.settings.network import WebRtcSettings
from tests.support.channel import generator
from tests.support.paths import ROOT

URL = "http://127.0.0.1:8091"
TURBO = 'lora = { name = "t", path = "/loras/minimax_h3_fl2v_turbo_8step_v1.0_768p.safetensors" }\n'


@pytest.fixture
def check(tmp_path):
    def run(text, *flags):
        (tmp_path / "s.toml").write_bytes(text if isinstance(text, bytes) else text.encode())
        result = CliRunner().invoke(main, ["check", "--config", str(tmp_path / "s.toml"), *flags])
        assert result.exit_code == (0 if "are good" in result.output else 2), result.output
        return result.output

    return run


def omni(**keys):
    return generator("vllm-omni", **{"url": URL, **keys})


def sglang(**keys):
    return generator("sglang", url=URL, **keys)


def fal(**keys):
    return "[budget]\nper_day = 9\n" + generator("fal", price_per_second=0.04, api_key_env="HOME", **keys)


MISTAKES = [
    ("[buffer]\nexpected_fresh_share = 25", 'buffer.expected_fresh_share: expected "auto", or a number from 0 to 1'),
    ("[buffer]\nmax_stretch = 3", "buffer.max_stretch: must be less than or equal to 2"),
    ('[sound]\nmusic_dir = "nowhere"', "nowhere is not a folder"),
    ("[buffer]\ntarget_secs = 30", 'buffer.target_secs: unknown key; did you mean "target_seconds"?'),
    ("[bufer]", 'bufer: unknown key; did you mean "buffer"?'),
    ("target_seconds = 30", "target_seconds: unknown here; move it under [buffer]"),
    ('[http]\nstate_dir = "x"', "http.state_dir: unknown here; move it above the first [table]"),
    ('[channel]\nwidth = "wide"', "channel.width: expected a whole number"),
    ("[channel]\nwidth = 1343", "channel.width: H.264 needs an even number of pixels; use 1342 or 1344"),
    ("[channel]\nfps = 23", "channel.fps: 23 is not one of 24, 25, 30, 50, 60"),
    ("[buffer]\ntarget_seconds = -1", 'buffer.target_seconds: expected "auto", or a number of seconds from 1'),
    ("[buffer]\nmin_target_seconds = -1", "buffer.min_target_seconds: must be greater than or equal to 1, not -1"),
    ("[buffer]\nmin_target_seconds = 400", "buffer.max_target_seconds: 300 is below min_target_seconds"),
    ('[alerts]\nwebhook_url = "hooks/abc"', "alerts.webhook_url: expected an address"),
    ("[buffer]\nrerun_megabytes = nan", "buffer.rerun_megabytes: expected a finite number"),
    ("[http]\nport = 8081", "http.admin_port: viewers already have port 8081"),
    ('[generators]\nkind = "folder"', "generators: expected a list; for tables, write the header in double brackets"),
    ('state_dir = "~Videos/x"', 'state_dir: "~Videos" is nobody\'s home folder'),
    ("[channel\n", "not valid TOML"),
    ("[channel]\nfps =\u00a024", "no-break spaces"),
    ('[prompts]\nambient_file = "none.txt"', "prompts.ambient_file: cannot read"),
    (generator("folder", path="nowhere"), "nowhere is not a folder"),
    (generator("vllm_omni"), 'did you mean "vllm-omni"?'),
    (generator("vllm-omni"), "generators[1].url: this key is required"),
    (generator("rehearsal") + omni(fames=124), 'generators[2].fames: unknown key; did you mean "frames"?'),
    (generator("rehearsal", profile="fast"), "use one of default, fasth3-8xb300"),
    (omni(name="a") + omni(name="a"), 'generators: 2 generators are called "a"'),
    (omni(url="127.0.0.1:8091"), "generators[1].url: expected an address"),
    (omni(frames=500), "generators[1].frames: H3 makes 4-15 s clips"),
    (omni(height=720), "generators[1].height: H3 needs a multiple of 32, not 720; use 704 or 736"),
    (omni(width=4096), "generators[1].height: 4096x768 is too narrow"),
    (omni(profile="fasth3", steps=8), 'generators[1].steps: this "fasth3" server runs 4 steps'),
    (omni(profile="fasth3", tasks=["t2va", "fl2va"]), 'generators[1].tasks: this "fasth3" server cannot do fl2va'),
    (omni(profile="fasth3") + TURBO, 'generators[1].lora: a "fasth3" server refuses a LoRA'),
    (omni(profile="turbo"), 'generators[1].lora: the "turbo" profile needs its adapter'),
    (omni(profile="turbo", steps=4) + TURBO, "runs 8 steps, not 4"),
    (omni(profile="fasth3-v2") + "extra_params = { flow_shift = 12 }", "needs flow_shift = 10"),
    (omni() + "extra_params = { duration = 5 }", "streamd sets duration itself; remove it and use frames"),
    (omni(profile="fasth3", chain=True), "generators[1].chain: FastH3 cannot start from a frame"),
    (omni(tasks=["t2va"], chain=True), "generators[1].chain: chaining needs the fl2va task"),
    (omni(width=224, height=128, chain=True), "H3 cannot start from a 224x128 frame"),
    (omni(sizes=["854x480"]), "generators[1].sizes: H3 needs multiples of 32, which 854x480 is not; use 864x480"),
    (omni(sizes=["1344x320"]), "1344x320 is too narrow for H3"),
    (omni(sizes=["480p"]), 'generators[1].sizes[1]: expected a width and a height, such as "864x480"'),
    (omni(sizes=["864x480"], width=672), "generators[1].width: sizes takes the place of width and height"),
    (omni(sizes=["864x480", "384x224"], chain=True), "H3 cannot start from a 384x224 frame"),
    (omni(profile="pi-h3"), "generators[1].profile:"),
    (sglang(sizes=["1920x1088"]), "SGLang would make 1344x768 for 1920x1088"),
    (sglang(profile="pi-h3", steps=3), 'this "pi-h3" server runs 4 steps, not 3'),
    (sglang(quality="high", frames=243), 'SGLang offers quality = "high" only for base H3'),
    (sglang(quality="high", sizes=["1344x768", "864x480"]), 'SGLang offers quality = "high" only'),
    (fal(sizes=["768P", "480P"]), "price_per_second: each resolution has a price of its own; write { 768P = <price>,"),
    (fal(sizes=["768P", "4K"]), "generators[1].sizes: minimax/h3-max-turbo has no 4K"),
    (fal(model="minimax/h3", resolution="1080P"), 'generators[1].resolution: minimax/h3 has no 1080P; use "768P"'),
    (fal(model="minimax/h3", seconds=2.5), "minimax/h3 makes only whole seconds from 5 to 15"),
    (fal(seconds=0.5), "generators[1].seconds:"),
    (generator("python", function="model.py"), 'generators[1].function: expected "module:function"'),
    ('[webrtc]\naddresses = ["0.0.0.0"]', "webrtc.addresses[1]: expected the IP address of one interface"),
    ("[webrtc]\nudp_ports = [50000]", "webrtc.udp_ports: expected the first and the last port"),
    ("[[renditions]]\nheight = 768\nmax_kbps = 900", "renditions: the channel itself is the 768p rendition"),
    ('[[push]]\nname = "a"\nurl = "srt://host"', "push[1].url: expected an RTMP or RTMPS address"),
    ('[[push]]\nname = "a"\nurl = "rtmp://h/a"\nrendition = "384p"', 'there is no rendition "384p"; use one of 768p'),
    (omni(api_key_env="STREAMD_TEST_UNSET"), "generators[1].api_key_env: the environment variable"),
]


@pytest.mark.parametrize(("text", "message"), MISTAKES, ids=[message[:40] for _, message in MISTAKES])
def test_a_mistake_is_reported_with_its_key_and_fix(check, text, message):
    output = check(text)
    assert message in output
    assert "1 mistake " in output


def test_sizes_are_read_as_people_write_them(check):
    assert "vllm-omni: 864x480, 576x320\n" in check(omni(sizes=["576 x 320", "864X480", "576\u00d7320"]))


def test_every_mistake_is_reported_at_once(check):
    text = '[channel]\nwidht = 2\n[prompts]\nambient_file = "none.txt"\n' + omni(profile="fasth3", steps=9, frames=1)
    assert "4 mistakes" in check(text)


@pytest.mark.parametrize(
    "text", [omni(api_key_env="sk-hunter2"), omni(url="http://me:hunter2@host"), omni(api_key="hunter2")]
)
def test_a_misplaced_secret_is_not_repeated(check, text):
    assert "hunter2" not in (output := check(text))
    assert "1 mistake" in output


def test_a_mistake_in_a_flag_names_the_flag(check):
    assert "--profile:" in check("", "--omni", URL, "--profile", "fast")
    assert "--omni: expected an address" in check("", "--omni", "gpu-1")


def test_flags_win_over_the_file_and_add_generators(tmp_path):
    (tmp_path / "s.toml").write_text('state_dir = "here"\n[http]\nport = 1\n' + generator("folder", path="clips"))
    settings = settings_from(tmp_path / "s.toml", port=2, omni=[URL, f"{URL}/v1/"], profile="fasth3")
    assert (settings.http.port, settings.state_dir) == (2, tmp_path / "here")
    assert list(settings.named_generators) == ["folder", "vllm-omni-1", "vllm-omni-2"]
    assert (settings.generators[2].url, settings.generators[2].rules.steps) == (URL, 4)


def test_the_default_is_a_rehearsal_at_twice_real_time_on_loopback():
    settings = settings_from()
    assert settings.named_generators["rehearsal"].timing.supply == pytest.approx(2)
    assert settings.http.host == settings.http.admin_host == "127.0.0.1"
    assert settings_from(profile="h3-2x5090").generators[0].timing.job_seconds == 518


SAVED_AS = {
    "BOM and CRLF": lambda text: codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode(),
    "UTF-16": lambda text: text.encode("utf-16"),
    "CR": lambda text: text.replace("\n", "\r").encode(),
    "blank lines": lambda text: ("\n \n" + text.replace("\n", "  \n\n\t")).encode(),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_files_read_the_same_however_they_were_saved(check, tmp_path, form):
    assert "Télé 東京" in check(SAVED_AS[form]('[channel]\nname = "Télé 東京"\n'))
    (tmp_path / "p.txt").write_bytes(SAVED_AS[form]("Un café\n# a comment\n東京の雨\n"))
    assert read_ambient(tmp_path / "p.txt") == ["Un café", "東京の雨"]
    blocked = BlockList(read_inputs(validate({"prompts": {"block_file": "p.txt"}}, tmp_path)).blocked)
    assert list(map(blocked.blocks, ["un CAFE noir", "夜の東京の雨", "a comment"])) == [True, True, False]


@pytest.mark.parametrize("example", sorted((ROOT / "config").glob("*.toml")), ids=lambda path: path.name)
def test_the_examples_are_valid(example):
    assert settings_from(example).generators


def test_the_manual_lists_every_key():
    def keys(section):
        for name, field in section.model_fields.items():
            inner = list(sections_in(field.annotation))
            yield from (key for child in inner for key in keys(child)) if inner else [name]

    manual = (ROOT / "docs/reference/settings.md").read_text()
    assert {key for key in keys(Settings) if f"`{key}" not in manual} == set()


def test_slow_motion_without_its_extra_says_what_to_install(check, monkeypatch):
    monkeypatch.setitem(sys.modules, "cv2", None)
    assert "buffer.max_stretch: slow motion needs OpenCV" in check("[buffer]\nmax_stretch = 1.5")
    assert "are good" in check("[buffer]\nmax_stretch = 1")


def test_idling_beside_a_push_is_warned_of(check):
    push = '[[push]]\nname = "a"\nurl = "rtmp://127.0.0.1/live"\n'
    assert "behind a push cannot be seen" in check("[buffer]\nidle_after_seconds = 600\n" + push)
    assert "cannot be seen" not in check(push)


@pytest.mark.parametrize(
    ("url", "platform"),
    [
        ("rtmp://live.twitch.tv/app", "Twitch"),
        ("rtmps://ingest.global-contribute.live-video.net/app", "Twitch"),
        ("rtmp://a.rtmp.youtube.com/live2", "YouTube"),
        ("rtmp://notyoutube.com/live", None),
    ],
)
def test_opus_for_a_platform_that_refuses_it_is_warned_of(check, url, platform):
    push = f'[[push]]\nname = "a"\nurl = "{url}"\n'
    said = check(push + 'sound = "opus"\n')
    assert f'which {platform} does not take; set sound = "aac"' in said if platform else "Opus" not in said
    assert "Opus" not in check(push)


@pytest.mark.parametrize(
    ("keys", "is_local_only"),
    [
        ({}, True),
        ({"addresses": ["127.0.0.1", "::1"]}, True),
        ({"addresses": ["127.0.0.1", "192.0.2.1"]}, False),
        ({"public_address": "192.0.2.1"}, False),
        ({"ice_servers": [{"url": "turn:192.0.2.1", "username": "me", "credential": "open"}]}, False),
    ],
)
def test_webrtc_is_local_only_while_no_other_machine_can_reach_it(keys, is_local_only):
    assert WebRtcSettings(**keys).is_local_only is is_local_only


def test_settings_in_windows_1252_are_read(check):
    assert "Télé Café" in check('[channel]\nname = "Télé Café"\n'.encode("cp1252"))


def test_check_counts_the_entries_of_both_lists(check, tmp_path):
    (tmp_path / "b.txt").write_text("🖕\ngore, blood, corpse\nnudist # adults only\n")
    (tmp_path / "a.txt").write_text("A fox\n" + Style("Film.", "Wind.", "").script("An otter"))
    output = check('[prompts]\nblock_file = "b.txt"\nambient_file = "a.txt"')
    assert "2 ambient, 1 in H3's own format\n  block list  5 entries" in output


def test_a_block_list_without_entries_is_warned_of(check, tmp_path):
    (tmp_path / "b.txt").write_text("#gore\n")
    assert "blocks nothing" in check('[prompts]\nblock_file = "b.txt"')


def test_an_expansion_endpoint_without_a_model_is_warned_of(check):
    assert "prompts.expansion.model is not set" in check(f'[prompts.expansion]\nurl = "{URL}"')
    assert "Note" not in check(f'[prompts.expansion]\nurl = "{URL}"\nmodel = "m"\n[prompts.moderation]\nurl = "{URL}"')


def test_a_key_in_an_endpoints_query_is_refused_and_not_repeated(check):
    output = check(f'[prompts.expansion]\nurl = "{URL}/v1?key=hunter2"')
    assert ("api_key_env" in output, "hunter2" in output) == (True, False)
