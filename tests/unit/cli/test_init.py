"""`streamd init`, and how commands find the file that it writes."""

import os
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

from streamd.cli import main
from streamd.cli.options import settings_from
from streamd.settings.inputs import read_inputs
from tests.support.background import BackgroundLoop
from tests.support.comfyui import ComfyServer, h3_graph, write_workflow
from tests.support.ports import free_port


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def streamd(*words, status=0):
    done = CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)
    assert done.exit_code == status, done.output
    return done


def test_a_new_channel_has_its_own_state_and_ambient_list_and_can_be_moved(tmp_path):
    (folder := tmp_path / 'Télé "1"').mkdir()
    with BackgroundLoop() as loop:
        url = loop.serve(ComfyServer().app())
        said = streamd("init", folder.name, "--comfyui", url, "--workflow", write_workflow(folder)).output
    assert "it answers, and has the workflow's nodes" in said
    assert said.endswith("Next: cd 'Télé \"1\"' && streamd run\n")
    settings = settings_from(shutil.move(folder, tmp_path / "moved") / "streamd.toml")
    assert (settings.channel.name, settings.state_dir) == (folder.name, tmp_path / "moved" / "streamd-state")
    assert settings.prompts.ambient_file == tmp_path / "moved" / "ambient.txt"
    inputs = read_inputs(settings)
    assert (len(inputs.ambient), list(inputs.workflows)) == (16, ["comfyui"])


@pytest.mark.parametrize(
    "flags",
    [
        "",
        "--profile h3-4xh200",
        "--clips .",
        "--diffusers",
        "--omni http://127.0.0.1:{port} --omni http://localhost:{port} --profile fasth3",
        "--sglang http://127.0.0.1:{port} --profile pi-h3",
    ],
)
def test_the_file_gives_the_generators_that_the_flags_would(flags, tmp_path):
    words = flags.format(port=free_port()).split()
    said = streamd("init", "tv", *words).output
    options = main.get_command(None, "init").make_context("init", words).params
    del options["folder"]
    assert settings_from(tmp_path / "tv/streamd.toml").generators == settings_from(**options).generators
    assert ("cannot reach" in said and "Put that right" in said) == ("http" in flags)


def test_the_commented_keys_are_valid_once_they_are_uncommented():
    streamd("init", "--omni", f"http://127.0.0.1:{free_port()}")
    lines = (file := Path("streamd.toml")).read_text().splitlines()
    file.write_text("\n".join(line.removeprefix("# ") if " = " in line else line for line in lines))
    assert settings_from(file).generators[0].restart_command


def test_it_overwrites_nothing():
    Path("ambient.txt").write_text("My own idea\n")
    assert "Kept ambient.txt" in streamd("init").output
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert "streamd.toml exists" in streamd("init", "--diffusers", status=1).output
    assert {path: path.read_bytes() for path in Path().iterdir()} == before
    assert read_inputs(settings_from(Path("streamd.toml"))).ambient == ["My own idea"]


def test_a_mistake_in_the_flags_writes_nothing():
    streamd("init", "tv", "--comfyui", "http://127.0.0.1:1", "--workflow", "missing.json", status=2)
    assert not Path("tv").exists()


def test_a_node_that_the_server_lacks_is_named(tmp_path):
    graph = h3_graph()
    next(each for each in graph.values() if "Loader" in each["class_type"])["class_type"] = "NoSuchLoader"
    with BackgroundLoop() as loop:
        url = loop.serve(ComfyServer().app())
        assert "NoSuchLoader" in streamd("init", "--comfyui", url, "--workflow", write_workflow(tmp_path, graph)).output


def test_commands_find_the_file_and_say_so_apart_from_their_output(tmp_path):
    streamd("init")
    done = streamd("check")
    assert (done.stderr, str(tmp_path / "streamd-state") in done.stdout) == ("Using ./streamd.toml.\n", True)
    for command in ("status", "report", "state check"):
        said = streamd(*command.split(), status=1).output
        assert said.startswith("Using ./streamd.toml.") and "streamd-state" in said


def test_a_command_that_names_another_channel_does_not_read_the_file():
    Path("streamd.toml").write_text("[broken")
    Path("other.toml").touch()
    for words, status in (("check other.toml", 0), ("check --config other.toml", 0), ("status --state-dir x", 1)):
        assert "streamd.toml" not in streamd(*words.split(), status=status).output


def test_a_file_of_another_user_is_used_only_if_it_is_named(monkeypatch):
    streamd("init")
    if os.geteuid():
        monkeypatch.setattr(os, "geteuid", lambda: 4321)
    else:
        monkeypatch.setattr(Path, "lstat", lambda _: os.stat_result([0, 0, 0, 0, 4321, 0, 0, 0, 0, 0]))
    assert "another user's" in streamd("check", status=1).output
    streamd("check", "--config", "streamd.toml")
    monkeypatch.setenv("SUDO_UID", str(Path("streamd.toml").lstat().st_uid))
    streamd("check")


def test_a_flag_for_a_server_or_folder_that_the_file_has_adds_no_second_generator(tmp_path):
    tables = '[[generators]]\nkind = "sglang"\nurl = "http://gpu/"\nretries = 7\n'
    (file := Path("streamd.toml")).write_text(tables + '[[generators]]\nkind = "folder"\npath = "."\n')
    first, second, folder = settings_from(file, sglang=["http://gpu", "http://other"], clips=[tmp_path]).generators
    assert (first.retries, second.retries, folder.path) == (7, 3, tmp_path)
