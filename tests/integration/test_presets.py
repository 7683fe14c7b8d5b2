"""Which clips take the slow preset."""

from tests.support.channel import rehearsal

DEEP = "[buffer]\ntarget_seconds = 40\n" + rehearsal(job_seconds=1)


def prepared(channel):
    metrics = channel.metrics()
    return metrics["clips_prepared_total:fast"], metrics["clips_prepared_total:slow"]


def test_clips_are_fast_until_half_the_target_and_a_clip_are_in_hand(channel):
    status = channel.start(DEEP).wait(lambda _: prepared(channel)[1])
    fast, _ = prepared(channel)
    assert status["lead_seconds"] > 20 + 107 / 24
    later_fast, slow = prepared(channel.run(40))
    assert (later_fast, slow > 8) == (fast, True)


def test_a_requested_clip_is_fast_however_deep_the_lead(channel):
    channel.start(DEEP).wait(lambda _: prepared(channel)[1] > 2)
    fast, _ = prepared(channel)
    channel.wait_for_prompt(channel.ask("A fox"), "aired")
    assert prepared(channel)[0] == fast + 1


def test_a_preset_that_the_operator_set_holds(channel):
    channel.start('[prepare]\npreset = "superfast"\n' + DEEP).wait(lambda status: status["lead_seconds"] > 36)
    assert prepared(channel.run(10))[1] == 0
