"""Running a restart_command."""

import logging
import sys
from types import SimpleNamespace

import psutil
import pytest

from streamd.generators.restarting import RestartFailed, restart_for
from streamd.settings.loading import BadSettings, validate
from streamd.system.printed import LINES_A_MINUTE
from tests.support.channel import is_alive
from tests.support.waiting import until


def restart(folder, command, **keys):
    table = {"kind": "vllm-omni", "url": "http://127.0.0.1:1", "restart_command": command, **keys}
    section = validate({"generators": [table]}, folder).generators[0]
    return restart_for(SimpleNamespace(spec=section.spec("gpu")), section).run()


async def test_no_shell_reads_its_arguments(tmp_path):
    await restart(tmp_path, ["touch", f"{tmp_path}/a b; $HOME"])
    assert [path.name for path in tmp_path.iterdir()] == ["a b; $HOME"]


def test_a_line_in_place_of_a_list_is_refused(tmp_path):
    with pytest.raises(BadSettings, match="restart_command: no shell runs it"):
        restart(tmp_path, "systemctl restart h3")


@pytest.mark.parametrize(
    ("command", "cause"), [(["sh", "-c", "exit 3"], "ended with status 3"), (["no-such-program"], "cannot be run")]
)
async def test_a_failure_names_its_cause(tmp_path, command, cause):
    with pytest.raises(RestartFailed, match=cause):
        await restart(tmp_path, command)


async def test_at_its_time_limit_it_is_stopped_with_what_it_started(tmp_path):
    with pytest.raises(RestartFailed, match=r"stopped after 0\.3 s"):
        await restart(tmp_path, ["sh", "-c", "sleep 987654 & wait"], restart_timeout_seconds=0.3)
    sleeping = [each for each in psutil.process_iter(["cmdline"]) if each.info["cmdline"] == ["sleep", "987654"]]
    await until(lambda: not any(map(is_alive, sleeping)))


async def test_what_it_prints_reaches_the_log_within_a_bound(tmp_path, caplog):
    caplog.set_level(logging.INFO)
    await restart(tmp_path, [sys.executable, "-c", "print('x' * 10**6, *range(10**5), sep='\\n')"])
    first, second, *_, last = caplog.messages
    assert (len(first) < 2100, second) == (True, "the restart_command of gpu: 0")
    assert (len(caplog.messages), "left out" in last) == (LINES_A_MINUTE + 1, True)


async def test_a_server_that_it_starts_in_the_background_can_go_on_printing(tmp_path):
    server = f"until [ -e {tmp_path}/go ]; do sleep 0.05; done; seq 100000 && touch {tmp_path}/done"
    await restart(tmp_path, ["sh", "-c", f"({server}) &"])
    (tmp_path / "go").touch()
    await until((tmp_path / "done").exists)
