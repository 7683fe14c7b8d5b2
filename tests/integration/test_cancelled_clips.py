"""A clip that holds a worker is named, and the operator can give it up."""

import pytest

from streamd.prepare.time_limit import TimeLimit
from tests.support.channel import generator, rehearsal
from tests.support.media import drop_in


@pytest.fixture(autouse=True)
def slow_worker(monkeypatch):
    monkeypatch.setattr("tests.support.canned.SECONDS_A_GOP", 40)
    monkeypatch.setattr(TimeLimit, "_has_run", lambda *_: True)  # The canned worker has no process to watch.


def held_clip(channel, title):
    def find():
        return next((clip["clip"] for clip in channel.status()["preparing"]["clips"] if clip["title"] == title), None)

    return channel.wait_for(find)


def test_a_folders_file_is_named_given_up_and_left_alone(channel, clips):
    drop_in(clips, "slow.mp4", range(240))
    clip = held_clip(channel.start(generator("folder", path=clips)), "slow")
    (problem,) = channel.wait(lambda status: status["problems"])["problems"]
    assert ("slow.mp4 has held a worker" in problem, f"remove clip {clip}" in problem) == (True, True)
    assert f"Preparing   {clip}: slow" in channel.command("status")
    channel.command("set", "--remove", clip)
    status = channel.run(20).status()
    assert (status["preparing"]["clips"], status["problems"], channel.clips()) == ([], [], {})
    assert ((clips / "slow.mp4").exists(), list((channel.state_dir / "clips").iterdir())) == (True, [])


def test_a_prompt_is_not_made_again_and_its_generator_is_not_blamed(channel):
    prompt = channel.start(rehearsal()).ask("A fox")
    channel.command("set", "--remove", held_clip(channel, "A fox"))
    status = channel.run(10).status()
    assert (channel.prompt(prompt)["state"], channel.prompt(prompt)["reason"]) == (
        "failed",
        "the operator removed its clip",
    )
    assert (status["retries"], status["generators"][0]["last_error"]) == (0, None)


def test_an_incident_names_the_clip_that_it_waits_for(channel, clips):
    drop_in(clips, "slow.mp4", range(240))
    clip = held_clip(channel.start("[alerts]\nfirst_clip_seconds = 10\n" + generator("folder", path=clips)), "slow")
    verdict = channel.run(25).status()["verdict"]
    assert (verdict["level"], "has been in preparing" in verdict["cause"]) == ("incident", True)
    assert f"--remove {clip}\n" in channel.command("status")
