"""A server's restart_command: when it runs, when it must not, and what people are told."""

from itertools import pairwise

import pytest

from streamd.generators.restarting import RestartFailed

COMMAND = 'restart_command = ["restart", "--token", "s3cret"]\nrestart_wait_seconds = 40\n'


@pytest.fixture
def command(monkeypatch, omni, virtual_time):
    """Stands in for running the command, whose process would not follow the simulated clock."""

    class Command:
        times, effect = [], staticmethod(omni.restart)

    async def run(name, keys):
        Command.times.append(virtual_time.clock.now())
        Command.effect()

    monkeypatch.setattr("streamd.generators.restarting._run_command", run)
    return Command


@pytest.fixture
def on_air(channel, hook, omni, command):
    return channel.start("[alerts]\n" + hook.setting + omni.table + COMMAND).run(45)


@pytest.mark.parametrize("fault", ["dead", "wedged"])
def test_a_server_that_is_down_or_hangs_is_restarted_once_and_everybody_is_told(on_air, hook, omni, command, fault):
    setattr(omni, fault, True)
    (alert,) = on_air.wait_for(lambda: hook.told("generator_restarted"), 300)
    assert alert["summary"].startswith("streamd restarted vllm-omni, and it made a clip")
    assert (len(command.times), alert["severity"]) == (1, "ticket")
    (tried,) = on_air.status()["restarts"]
    assert (tried["helped"], tried["cause"] in alert["cause"]) == (True, True)
    actions = on_air.admin("GET", "/api/actions")["actions"]
    assert [(each["via"], each["action"]) for each in actions] == [
        ("streamd", "restart helped"),
        ("streamd", "restart"),
    ]
    assert "restart of vllm-omni: it made a clip" in on_air.command("status")
    assert "s3cret" not in f"{on_air.log}{on_air.status()}{actions}{alert}"


def test_three_restarts_in_vain_page_once_and_the_waits_double(on_air, hook, omni, command):
    omni.dead, command.effect = True, lambda: None

    def pages(event):
        return [body["severity"] for body in hook.told(event) if body["subject"] == "restarts of vllm-omni"]

    assert on_air.wait_for(lambda: pages("problem_started"), 600) == ["page"]
    waits = [later - earlier for earlier, later in pairwise(command.times)]
    assert [least <= wait <= least + 35 for wait, least in zip(waits, (40, 80, 160), strict=True)] == [True] * 3
    omni.dead = False
    on_air.wait_for(lambda: pages("problem_ended"), 300)
    assert pages("problem_started") == ["page"]


def test_a_command_that_fails_is_told_with_its_cause(on_air, hook, omni, command):
    def fail():
        raise RestartFailed("its restart_command ended with status 4")

    omni.dead, command.effect = True, fail
    (alert, *_) = on_air.wait_for(lambda: hook.told("generator_restarted"))
    assert alert["summary"] == "streamd tried to restart vllm-omni, but its restart_command ended with status 4."


@pytest.mark.parametrize("word", ["fail", "hang"])
def test_one_prompts_fault_restarts_nothing(channel, omni, command, word):
    channel.start(omni.table + COMMAND + "deadline_seconds = 6\n").run(45)
    channel.wait_for_prompt(channel.ask(f"A fox ({word})"), "failed")
    assert command.times == []


def test_a_drained_server_is_not_restarted(channel, omni, command):
    channel.start(omni.table + COMMAND + "deadline_seconds = 20\n").run(45)
    omni.wedged = True
    channel.wait(lambda status: (gpu := status["generators"][0])["failures"] and gpu["jobs"], 120)
    channel.command("set", "--drain", "vllm-omni")
    assert (channel.run(60).status()["generators"][0]["failures"], command.times) == ({"deadline": 2}, [])


def test_a_server_that_starts_with_the_channel_gets_time_to_load(channel, omni, command):
    omni.dead = True
    channel.start(omni.table + COMMAND).run(35)
    assert (channel.status()["generators"][0]["up"], command.times) == (False, [])
    channel.wait_for(lambda: command.times)


def test_the_command_cannot_be_set_over_the_api(channel, omni):
    channel.start(omni.table).admin("PATCH", "/api/settings", {"generators": {"restart_command": ["x"]}}, expect=422)


def test_a_viewer_cannot_have_the_server_restarted(channel, omni, command):
    channel.start("[prompts]\ncooldown_seconds = 0\n" + omni.table + COMMAND).run(45)
    for prompt in [channel.ask(f"Wish {number} (fail)") for number in range(3)]:
        channel.wait_for_prompt(prompt, "failed")
    assert command.times == []


def test_the_page_stays_open_through_a_restart_of_streamd(on_air, hook, omni, command):
    def told(event):
        return [body for body in hook.told(event) if body["subject"] == "restarts of vllm-omni"]

    omni.dead, command.effect = True, lambda: None
    on_air.wait_for(lambda: told("problem_started"), 600)
    on_air.stop().start().run(90)
    assert told("problem_ended") == []
    omni.dead = False
    on_air.wait_for(lambda: told("problem_ended"), 300)
