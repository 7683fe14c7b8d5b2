"""Whose state a start without `state_dir` takes, and which one the commands find."""

import subprocess
import sys

from tests.support.channel import SMALL, STUCK
from tests.support.ports import free_port
from tests.support.programs import Program
from tests.support.waiting import wait_for


def test_the_rehearsal_has_state_of_its_own_and_another_channels_is_refused(tmp_path, monkeypatch):
    def streamd(*words):
        return subprocess.run([sys.executable, "-m", "streamd", *words], cwd=tmp_path, capture_output=True, text=True)

    def running(settings):
        (tmp_path / "tv.toml").write_text(settings)
        flags = ["--config", "tv.toml", "--port", str(port := free_port()), "--admin-port", "0"]
        return Program(tmp_path, [sys.executable, "-m", "streamd", "run", *flags], port)

    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    with running(SMALL + 'name = "Lakes"\n' + STUCK) as channel:
        wait_for(lambda: "is on air" in channel.log)
    before = {path: path.stat().st_mtime_ns for path in (tmp_path / "streamd").rglob("*")}

    with running(SMALL) as rehearsal:
        wait_for(lambda: "streamd-rehearsal/admin-token" in rehearsal.log)
        assert '"channel": "streamd"' in streamd("status", "--json").stdout
        assert "streamd-rehearsal is sound" in streamd("state", "check").stdout
    assert {path: path.stat().st_mtime_ns for path in (tmp_path / "streamd").rglob("*")} == before

    (tmp_path / "clips").mkdir()
    refused = streamd("run", "--clips", "clips", "--port", "0", "--admin-port", "0")
    assert (refused.returncode, '"Lakes"' in refused.stderr, "state_dir" in refused.stderr) == (1, True, True)
