"""What `streamd check` says of a python generator's function."""

import sys

import pytest
from click.testing import CliRunner

from streamd.cli import main
from tests.support.channel import generator


@pytest.mark.parametrize(
    ("function", "said"),
    [
        ("nosuch:generate", "there is no module nosuch"),
        ("models.mine:genrate", "defines no genrate"),
        ("models.broken:generate", "syntax error in line 1"),
        ("models.mine:generate", "The settings are good."),
        ("models.mine:Model.call", "The settings are good."),
    ],
)
def test_check_looks_for_the_function_without_running_its_module(tmp_path, function, said):
    (models := tmp_path / "models").mkdir()
    (models / "__init__.py").write_text("raise SystemExit(1)")
    (models / "mine.py").write_text("from torch import Model\nraise SystemExit(1)\ndef generate(request): ...")
    (models / "broken.py").write_text("def generate(:")
    (tmp_path / "streamd.toml").write_text(generator("python", function=function, path="."))
    assert said in CliRunner().invoke(main, ["check", str(tmp_path / "streamd.toml")]).output


def test_check_says_when_an_interpreter_lacks_diffusers(tmp_path):
    (bare := tmp_path / "python").write_text(f'#!/bin/sh\nexec {sys.executable} -S "$@"\n')
    bare.chmod(0o755)
    for keys, said in (({"python": bare}, "diffusers is missing; install streamd[diffusers]"), ({}, "are good")):
        (tmp_path / "streamd.toml").write_text(generator("diffusers", **keys))
        assert said in CliRunner().invoke(main, ["check", str(tmp_path / "streamd.toml")]).output
