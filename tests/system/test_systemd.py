"""The units, notification on a real socket, reloading, credentials and the log's formats."""

import contextlib
import json
import os
import re
import shutil
import signal
import subprocess
import sys

import pytest

from tests.conftest import require
from tests.support.channel import SMALL, Channel, rehearsal
from tests.support.client import fetch
from tests.support.paths import ROOT
from tests.support.systemd import notify_socket
from tests.support.waiting import wait_for


@pytest.mark.parametrize("name", ["streamd.service", "vllm-omni.service"])
def test_the_units_pass_systemds_own_checks(tmp_path, name):
    require(shutil.which("systemd-analyze"), "systemd")
    # It also checks that the program exists, which is a matter of installing.
    unit = re.sub(r"ExecStart=\S+", f"ExecStart={sys.executable}", (ROOT / "systemd" / name).read_text())
    (tmp_path / name).write_text(unit)
    verified = subprocess.run(["systemd-analyze", "verify", tmp_path / name], capture_output=True, text=True)
    assert (verified.returncode, name in verified.stderr) == (0, False), verified.stderr
    if name == "streamd.service":
        subprocess.run(["systemd-analyze", "security", "--offline=true", "--threshold=15", tmp_path / name], check=True)


def test_the_gpu_drop_in_passes_systemds_checks_and_opens_the_devices(tmp_path):
    require(shutil.which("systemd-analyze"), "systemd")
    unit = shutil.copytree(ROOT / "systemd", tmp_path / "units") / "streamd.service"
    unit.write_text(re.sub(r"ExecStart=\S+", f"ExecStart={sys.executable}", unit.read_text()))
    verified = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True)
    assert (verified.returncode, "streamd.service" in verified.stderr) == (0, False), verified.stderr
    report = subprocess.check_output(["systemd-analyze", "security", "--offline=true", "--json=short", unit])
    in_force = {check["json_field"]: check["set"] for check in json.loads(report)}
    opened = ["PrivateDevices", "DeviceAllow", "ProtectClock", "SupplementaryGroups"]
    assert [in_force[name] for name in [*opened, "NoNewPrivileges"]] == [False] * 4 + [True]


def test_under_systemd_it_notifies_reloads_takes_credentials_and_logs_json(tmp_path):
    (tmp_path / "STREAMD_ADMIN_TOKEN").write_text("from-a-credential\n")
    (tmp_path / "blocked.txt").write_text("weasel\n")
    environment = {"NOTIFY_SOCKET": str(tmp_path / "notify"), "WATCHDOG_USEC": "4000000"}
    environment["CREDENTIALS_DIRECTORY"] = str(tmp_path)
    base = SMALL + rehearsal(hang_rate=1)
    channel = Channel(tmp_path, base, "--log-format", "json", environment=environment)
    with notify_socket(environment["NOTIFY_SOCKET"]) as received, contextlib.ExitStack() as stack:
        stack.callback(channel.launch().stop)

        def reload(settings):
            ready = received().count("READY=1")
            channel.config.write_text(settings)
            channel.process.send_signal(signal.SIGHUP)
            wait_for(lambda: received().count("READY=1") > ready)
            return channel.command("status", "--json")

        wait_for(lambda: {"READY=1", "WATCHDOG=1"} <= set(received()) and "on air at" in channel.log)
        channel.url, admin = re.findall(r"(http://[\d.:]+)/", channel.log)
        assert fetch(f"{channel.url}/readyz")[0] == 200
        assert fetch(f"{admin}/api/status", {"Authorization": "Bearer from-a-credential"})[0] == 200

        channel.command("set", "expected_fresh_share=0.5")
        good = (
            base + '[buffer]\ntarget_seconds = 9\nexpected_fresh_share = 0.1\n[prompts]\nblock_file = "blocked.txt"\n'
        )
        (tmp_path / "STREAMD_ADMIN_TOKEN").write_text("another\n")
        status = reload(good + "[prepare]\ncrf = 30\n")
        assert (status["target_seconds"], status["expected_fresh_share"]) == (9, 0.1)
        assert status["settings"]["awaiting_restart"] == ["prepare.crf", "a changed secret"]
        assert channel.post("/api/prompts", {"text": "A weasel"})[0] == 422
        for bad in (good.replace("= 9", "= 7").replace("blocked.txt", "gone.txt"), "[buffer"):
            status = reload(bad)
            assert (status["target_seconds"], "old settings hold" in status["problems"][0]) == (9, True)
        assert reload(base)["problems"] == []
        assert channel.stop() == 0
        assert (received().count("RELOADING=1"), received()[-1]) == (4, "STOPPING=1")
    assert {json.loads(line)["level"] for line in channel.log.splitlines()} == {"info", "warning", "error"}
    assert "from-a-credential" not in channel.log


def test_in_the_journal_an_event_is_one_line_with_its_level(tmp_path):
    program = "from streamd.system import logs as log\nlog.set_up(verbose=False, as_json=False)\n"
    program += "try: 1 / 0\nexcept Exception: log.log.exception('two\\nlines')"
    with (tmp_path / "journal").open("w") as journal:
        stream = os.fstat(journal.fileno())
        environment = os.environ | {"JOURNAL_STREAM": f"{stream.st_dev}:{stream.st_ino}"}
        subprocess.run([sys.executable, "-c", program], stderr=journal, env=environment, check=True)
    assert re.fullmatch(r"<3>two\\nlines\\nTraceback.*ZeroDivisionError.*\n", (tmp_path / "journal").read_text())
