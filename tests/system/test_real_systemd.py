"""The installed package under streamd.service and a real systemd, set up as docs/how-to/deploy.md describes."""

import contextlib
import json
import os
import socket
from urllib.parse import urlsplit

import pytest

from tests.conftest import require
from tests.support.audience import WhepClient
from tests.support.channel import PICTURE, SMALL, STUCK, generator, rehearsal
from tests.support.client import fetch
from tests.support.container import EXAMPLES, Service, booted
from tests.support.receiver import receiver
from tests.support.waiting import until, wait_for

pytestmark = pytest.mark.systemd


@pytest.fixture
def service(tmp_path, isolated):
    require(tree := os.environ.get("STREAMD_SYSTEMD_TREE"), "a tree to boot: run it through make test-systemd")
    with booted(tree, tmp_path / "console") as container:
        yield Service(container)


def wait_for_restart(service):
    wait_for(lambda: service.show("NRestarts", "ActiveState") == ["1", "active"], 90, lambda: service.log)


async def test_it_is_active_once_it_plays_and_every_part_works_in_the_sandbox(service):
    service.start(PICTURE + rehearsal())
    assert fetch(f"{service.url}/readyz")[0] == 200
    service.wait_for_prompt(service.ask("A heron lands"), "airing", "aired")
    async with WhepClient(f"{service.url}/whep") as client:
        await until(lambda: client.count > 100)
    assert service.run("ps -o user= -p $(systemctl show streamd -P MainPID)") not in ("", "root")
    assert json.loads(service.run("/opt/streamd/bin/streamd status --json"))["on_air"]
    assert wait_for(lambda: service.show("StatusText")[0])


def test_the_example_settings_start_as_they_are(service):
    service.start(service.run(f"cat {EXAMPLES}/config/streamd.toml"))
    assert fetch(f"{service.url}/hls/live.m3u8")[0] == 200


def test_the_watchdog_spares_a_running_channel_and_replaces_a_frozen_one(service):
    service.start(SMALL + STUCK)
    service.wait(lambda status: status["aired_seconds"]["slate"] > 20)
    assert service.show("WatchdogUSec", "NRestarts") == ["15s", "0"]
    service.run("systemctl kill --kill-whom=main --signal=STOP streamd")
    wait_for_restart(service)
    assert ("Watchdog timeout" in service.log, fetch(f"{service.url}/readyz")[0]) == (True, 200)


def test_a_reload_takes_good_settings_and_logs_bad_ones_as_errors(service):
    service.start(SMALL + STUCK)
    process = service.show("MainPID")
    service.configure(f"{SMALL}{STUCK}[buffer]\ntarget_seconds = 9\n")
    service.run("systemctl reload streamd")
    service.wait(lambda status: status["target_seconds"] == 9)
    service.configure("[buffer")
    service.run("systemctl reload streamd")
    wait_for(lambda: "streamd.toml" in service.run("journalctl -u streamd -p err -o cat"), describe=lambda: service.log)
    wait_for(lambda: service.show("ActiveState") == ["active"])
    assert (service.show("MainPID"), service.status()["target_seconds"]) == (process, 9)


def test_credentials_that_only_root_can_read_reach_the_daemon_but_not_its_environment_or_log(service):
    with receiver() as (url, bodies):
        service.write("/etc/credstore/STREAMD_ADMIN_TOKEN", "s3cret-token\n", 600)
        service.write("/etc/credstore/ALERT_WEBHOOK", url, 600)
        service.start(f'{SMALL}{STUCK}[alerts]\nwebhook_url_env = "ALERT_WEBHOOK"\nfirst_clip_seconds = 1\n')
        wait_for(lambda: bodies, 90, lambda: service.log)
    answers = [
        fetch(f"{service.admin_url}/api/status", {"Authorization": f"Bearer {t}"}) for t in ("s3cret-token", "x")
    ]
    assert [status for status, _, _ in answers] == [200, 401]
    environment = service.run("cat /proc/$(systemctl show streamd -P MainPID)/environ")
    assert ("CREDENTIALS_DIRECTORY" in environment, "s3cret" in environment + service.log) == (True, False)


@pytest.mark.parametrize("how", ["restart", "kill"])
def test_it_comes_back_with_its_clips(service, how):
    service.start(SMALL + rehearsal())
    service.wait_for_kind("fresh")
    clips = wait_for(service.clips)
    if how == "restart":
        service.run("systemctl restart streamd")
        assert "Deactivated successfully" in service.log
    else:
        service.run("systemctl kill --kill-whom=main --signal=KILL streamd")
        wait_for_restart(service)
    assert clips.keys() <= service.clips().keys()
    service.wait_for_kind("fresh")


@pytest.mark.parametrize("how", ["restart", "kill --kill-whom=main --signal=KILL"])
def test_the_viewer_port_refuses_nobody_during_a_restart_and_closes_at_a_stop(service, how):
    service.start(SMALL + STUCK)
    address, before = ("127.0.0.1", urlsplit(service.url).port), service.public()["run"]
    service.run(f"systemctl --no-block {how} streamd")

    def is_back():
        socket.create_connection(address).close()
        with contextlib.suppress(ConnectionResetError):  # The old run may have accepted it.
            return fetch(f"{service.url}/readyz")[0] == 200 and service.public()["run"] != before

    wait_for(is_back)
    service.run("systemctl stop streamd")
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(address)


def test_a_mistake_in_the_settings_is_named_and_not_retried(service):
    service.start("[buffer]\ntarget_secnods = 9\n", check=False)
    assert service.show("ActiveState", "ExecMainStatus", "NRestarts") == ["failed", "2", "0"]
    assert "target_secnods" in service.log


def test_the_sandbox_restarts_its_server_through_the_path_unit(service):
    service.write("/etc/systemd/system/vllm-omni.service", "[Service]\nExecStart=sleep infinity\n")
    service.run(f"cp {EXAMPLES}/systemd/streamd-restart@.* /etc/systemd/system/; systemctl start vllm-omni")
    service.run("systemctl enable --now streamd-restart@vllm-omni.path")
    runs = {service.run(identify := "systemctl show vllm-omni -P InvocationID")}
    keys = {"restart_command": ["touch", "/run/streamd/restart-vllm-omni"], "restart_wait_seconds": 1}
    service.start(SMALL + generator("vllm-omni", url="http://127.0.0.1:8091", **keys))
    wait_for(lambda: runs.add(service.run(identify)) or len(runs - {""}) >= 3, 90, lambda: service.log)


def test_the_user_unit_runs_the_channel_that_init_made_and_brings_it_back(service):
    service.run("useradd -m -u 1500 lakes; loginctl enable-linger lakes; systemctl start user@1500")

    def as_user(script):
        start = "cd; export XDG_RUNTIME_DIR=/run/user/1500 PATH=/opt/streamd/bin:$PATH"
        return service.run("setpriv --reuid 1500 --regid 1500 --init-groups --reset-env sh -e", f"{start}\n{script}")

    as_user("streamd init lakes; cd lakes; streamd examples")
    as_user("install -D lakes/streamd-examples/systemd/user/streamd@.service .config/systemd/user/streamd@.service")
    as_user("systemctl --user enable --now streamd@lakes")
    assert json.loads(as_user("cd lakes; streamd status --json"))["channel"] == "lakes"
    before = service.public()["run"]
    as_user("systemctl --user kill --kill-whom=main --signal=KILL streamd@lakes")
    wait_for(lambda: as_user("systemctl --user show streamd@lakes -P NRestarts") == "1")
    assert wait_for(service.public)["run"] != before


MODEL = """
import ctypes, json, os, pathlib, shutil, ssl
import numpy as np

def can(action):
    try:
        action()
    except (OSError, RuntimeError):
        return False
    return True

def load_a_kernel():
    (cache := pathlib.Path.home() / ".cache").mkdir(parents=True, exist_ok=True)
    ctypes.CDLL(shutil.copy(ssl._ssl.__file__, cache / "kernel.so"))

seen = {"home": can(load_a_kernel), "device": can(lambda: open("/dev/dri/renderD128", "r+b", 0).close())}
pathlib.Path(os.environ["STATE_DIRECTORY"], "seen").write_text(json.dumps(seen))

def make(request):
    return np.full((request.frames, 128, 224, 3), 99, np.uint8)
"""


@pytest.mark.parametrize("drop_in", [False, True])
def test_only_the_drop_in_gives_a_model_a_home_and_a_device_of_the_render_group(service, drop_in):
    # /dev/null's numbers stand in for a GPU's.
    service.run("mkdir /dev/dri; mknod -m 660 /dev/dri/renderD128 c 1 3; chgrp render /dev/dri/renderD128")
    service.write("/etc/streamd/model.py", MODEL)
    if drop_in:
        service.run(f"cp -r {EXAMPLES}/systemd/streamd.service.d /etc/systemd/system/")
    service.start(SMALL + generator("python", function="model:make", frames=24))
    service.wait_for_kind("fresh")
    assert json.loads(service.run("cat /var/lib/streamd/seen")) == {"home": drop_in, "device": drop_in}
