"""A wheel and an install from a git URL, each run from outside the checkout."""

import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from tests.support.channel import SMALL, Channel, rehearsal
from tests.support.client import fetch
from tests.support.paths import ROOT

pytestmark = pytest.mark.install


def run(*command, **options):
    return subprocess.run(list(map(str, command)), check=True, stdout=subprocess.PIPE, text=True, **options).stdout


@pytest.fixture
def repository(tmp_path):
    """The working tree as a commit, with nothing that git ignores."""
    names = run("git", "ls-files", "--cached", "--others", "--exclude-standard", cwd=ROOT).splitlines()
    for name in (name for name in names if (ROOT / name).exists()):
        (tmp_path / "repo" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, tmp_path / "repo" / name)
    for command in ("init", "add .", "-c user.name=test -c user.email=test@example.com commit --no-gpg-sign -m test"):
        run("git", *command.split(), cwd=tmp_path / "repo")
    return tmp_path / "repo"


@pytest.mark.parametrize("way", ["wheel", "git"])
def test_the_installed_package_runs_the_channel_and_has_its_pages_and_examples(tmp_path, repository, way):
    pip, venv, source = (sys.executable, "-m", "pip", "--quiet"), tmp_path / "venv", f"git+{repository.as_uri()}"
    if way == "wheel":
        run(*pip, "wheel", "--no-deps", "--no-build-isolation", "--wheel-dir", tmp_path, repository)
        (source,) = tmp_path.glob("*.whl")
    run(sys.executable, "-m", "venv", "--without-pip", venv)
    # To save a minute, it borrows the dependencies. A path file does not bring in the checkout's editable install.
    (Path(sysconfig.get_path("purelib", "venv", {"base": venv})) / "borrowed.pth").write_text(
        sysconfig.get_path("purelib")
    )
    run(*pip, "--python", venv, "install", "--no-deps", "--ignore-installed", "--no-build-isolation", source)
    shutil.rmtree(repository)

    program, home = venv / "bin" / "streamd", tmp_path / "home"
    with Channel(home, SMALL + rehearsal(), program=[program]) as channel:
        assert str(venv) in run(venv / "bin" / "python", "-c", "import streamd; print(streamd.__file__)", cwd=home)
        channel.wait_for_kind("fresh")
        for url in (channel.url, channel.admin_url):
            wanted = re.findall(r'"static/(.+?)"', fetch(url)[2].decode())
            assert "vendor/hls.min.js" in wanted
            for name in wanted:
                status, _, body = fetch(f"{url}/static/{name}")
                assert status == 200, name
                wanted += set(re.findall(r'from "\./(.+?)"', body.decode())) - set(wanted)
    run(program, "examples", "copied", cwd=home)
    for folder in ("config", "systemd"):
        shipped, copied = (
            {path.relative_to(top) for path in (top / folder).rglob("*.*") if path.suffix != ".pyc"}
            for top in (ROOT, home / "copied")
        )
        assert copied == shipped
    run(program, "init", "new", cwd=home)
    assert "good" in run(program, "check", cwd=home / "new")
    assert "good" in run(program, "check", "copied/config/streamd.toml", cwd=home)
