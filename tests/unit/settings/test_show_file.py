"""A show's file, as `streamd check` and `streamd script` see it."""

import io
import json

import pytest
from click.testing import CliRunner
from PIL import Image

from streamd.cli import main
from streamd.settings.show_file import read_show
from tests.support.channel import generator
from tests.support.paths import ROOT
from tests.support.shows import KITCHEN, PICTURED, png, show_table, wav

FIELD = "integrated_multimodal_description: [Shot 1] A cat."
REF2VA = generator("vllm-omni", url="http://127.0.0.1:1", tasks=["t2va", "ref2va"])


def command(directory, *words, show=KITCHEN, settings="", files=None):
    (directory / "streamd.toml").write_text(settings + show_table(directory, "kitchen", show))
    for name, data in (files or {}).items():
        (directory / name).write_bytes(data)
    return CliRunner().invoke(main, [*words, "--config", str(directory / "streamd.toml")], catch_exceptions=False)


@pytest.mark.parametrize(
    ("clip", "said"),
    [
        (
            {"action": "x", "speaker": "Biscut", "line": "Hi"},
            '.speaker: "Biscut" is not in the cast; did you mean "Biscuit"',
        ),
        ({"action": "x", "cast": ["Owl"]}, '.cast: "Owl" is not in the cast'),
        ({"action": "x", "speaker": "Pip"}, ".speaker: a speaker needs a line"),
        ({"action": "x", "line": "word " * 15}, ".line: 15 words cannot be said in 5.17 s; keep to 14"),
        ({"action": "x", "line": "猫" * 30}, ".line: 15 words cannot be said"),
        ({"action": "Pip says <d>[English] Hi</d>"}, '.action: "<d>" would be read as one of H3\'s tags'),
        ({"action": "x [Shot 2] At 00:06.000, y"}, ".action: shot 2 starts at 6 s, and the clip ends at 5.17 s"),
        ({"action": "x [shot 2] y"}, '.action: "[shot 2]" should be "[Shot 2]"'),
        ({"prompt": f"{FIELD} [Shot 2] y"}, ".prompt: shot 2 needs its time"),
        ({"prompt": f"{FIELD} [Shot 2] At 00:03.000, [Shot 3] At 00:02.000,"}, ".prompt: shot 3 starts no later"),
        ({"prompt": f"{FIELD} <d>[English] Hi"}, ".prompt: a <d> has no </d>"),
        ({"prompt": f"{FIELD} <d>[English] Hi<d>"}, '.prompt: "<d>" is a broken or unknown tag'),
        ({"prompt": f"{FIELD} <d>Hi</d>"}, ".prompt: a line starts with its language"),
        ({"prompt": f"{FIELD} <d>[English] {'word ' * 20}</d>"}, ".prompt: 20 words cannot be said"),
        (
            {"prompt": f"{FIELD} [Shot 2] At 00:04.000, <d>[English] a b c</d>"},
            ".prompt: 3 words cannot be said in 1.17",
        ),
        ({"prompt": f"{FIELD} [Shot 2] At 00:04.0000,"}, ".prompt: shot 2 needs its time"),
        ({"action": "x", "line": "Hi", "language": "[French]"}, ".language: write the language with no brackets"),
        ({"action": "Pip (S2) waves"}, '.action: "(S2)" marks a speaker'),
        ({"action": "detailed_description: x"}, ".action: detailed_description is one of H3's fields"),
        ({"prompt": "A cat."}, ".prompt: a whole prompt has the fields"),
        ({"prompt": FIELD, "line": "Hi"}, ".line: a whole prompt goes as written"),
        ({"line": "Hi"}, ": a clip needs an action"),
        ({"acton": "x"}, '.acton: unknown key; did you mean "action"?'),
    ],
)
def test_check_names_the_clip_and_the_fix(tmp_path, clip, said):
    keys = "\n".join(f"{key} = {json.dumps(value)}" for key, value in clip.items())
    result = command(tmp_path, "check", show=f"{KITCHEN}[[scenes]]\n[[scenes.clips]]\n{keys}")
    assert (result.exit_code, f"kitchen.toml, scenes[2].clips[1]{said}" in result.output) == (2, True), result.output


@pytest.mark.parametrize(
    ("files", "said"),
    [
        ({"cat.png": png(100, 300)}, "is 100x300; use a picture from 256"),
        ({"cat.png": png(256, 700)}, "at most 2.5:1"),
        ({"cat.png": png()[:80]}, "as a picture; save it as PNG"),
        ({"cat.wav": wav(1)}, "lasts 1.0 s, and H3 needs 2 s"),
        ({"cat.wav": wav(16)}, "is longer than H3's 15 s"),
        ({"cat.wav": png()}, "as sound; save it as WAV"),
    ],
)
def test_a_picture_or_voice_outside_h3s_limits_is_refused(tmp_path, files, said):
    assert said in command(tmp_path, "check", show=PICTURED, files=files).output


def test_a_photo_is_turned_upright_and_made_no_larger_than_h3_uses(tmp_path):
    show_table(tmp_path, "kitchen", PICTURED)
    (exif := Image.Exif())[274] = 6
    Image.new("RGB", (6000, 3000)).save(tmp_path / "cat.png", "JPEG", exif=exif)
    (tmp_path / "cat.wav").write_bytes(wav(3, 44_100))
    biscuit = read_show("kitchen", tmp_path / "kitchen.toml", 5).cast[0]
    assert Image.open(io.BytesIO(biscuit.picture.data)).size == (2048, 4096)
    assert len(biscuit.voice_sample.data) == pytest.approx(3 * 64_000, abs=200)


@pytest.mark.parametrize(("settings", "stand_in"), [("", True), (REF2VA, False)])
def test_check_says_where_the_words_stand_in(tmp_path, settings, stand_in):
    result = command(tmp_path, "check", show=PICTURED, settings=settings)
    assert (result.exit_code, "the words stand in" in result.output) == (0, stand_in)


def test_a_writer_needs_an_endpoint(tmp_path):
    assert "add [prompts.expansion]" in command(tmp_path, "check", show=KITCHEN + '[writer]\npremise = "x"').output


def test_a_title_is_never_markup(tmp_path):
    show_table(tmp_path, "kitchen", f'{KITCHEN}[[scenes]]\nclips = [{{ prompt = "{FIELD} (S1) <d>[English] Hi</d>" }}]')
    assert read_show("kitchen", tmp_path / "kitchen.toml", 5).scenes[1].title == "A cat. “Hi”"


def test_script_names_the_references_of_each_clip(tmp_path):
    clips = json.loads(command(tmp_path, "script", "--json", show=PICTURED, settings=REF2VA).stdout)["clips"]
    assert [clip["references"] for clip in clips] == [["Biscuit's picture", "Biscuit's voice"], []]


def test_script_sets_an_idea_into_the_show(tmp_path):
    assert (
        "A cartoon kitchen. Pip is a grey mouse. pip (d)dances.\n"
        in command(tmp_path, "script", "pip <d>dances").stdout
    )


def test_script_refuses_an_unknown_scene(tmp_path):
    assert "a number up to 1" in command(tmp_path, "script", "--scene", "Coffee").output


def test_the_example_shows_are_good():
    result = CliRunner().invoke(main, ["check", str(ROOT / "config" / "shows.toml")])
    assert (result.exit_code, result.output.count("  show  "), "Note" in result.output) == (0, 2, False)
