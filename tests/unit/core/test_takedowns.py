"""Taking things off air, on the simulated clock."""

from dataclasses import replace
from random import Random

import pytest

from streamd.core.clips import Clip
from streamd.core.events import ClipDropped
from streamd.core.refusals import Refused
from streamd.core.values.ban import Ban
from streamd.core.values.requested import PromptState, RequestedPrompt
from tests.support.simulation import Simulation, clips_in, steady


def ask(simulation, text, sender):
    prompt = RequestedPrompt(text, text, simulation.now, voters={sender}, sender=sender)
    simulation.core.add_prompt(prompt)
    simulation.core.prompts.admit(prompt, None)
    return prompt


def reviewed(core):
    while core.takedowns.go_on_rechecking():
        pass


STOPS = {
    "reject": lambda core, prompt: core.takedowns.stop_prompt(prompt, PromptState.REJECTED, "no"),
    "cancel": lambda core, prompt: core.takedowns.stop_prompt(prompt, PromptState.CANCELLED, "no"),
    "ban": lambda core, prompt: core.takedowns.ban(Ban(prompt.sender, None, "ban", 0)),
    "word": lambda core, prompt: core.takedowns.set_block_list(lambda text: text == prompt.text),
}


@pytest.mark.slow
@pytest.mark.parametrize("can_cancel", [True, False])
@pytest.mark.parametrize("how", STOPS)
@pytest.mark.sampled(3)
def test_a_prompt_that_is_stopped_at_any_moment_never_airs_again_and_no_footage_is_deleted(how, can_cancel):
    states = set()
    for moment in range(0, 44, 2):
        simulation = Simulation([steady("gpu", 8, can_cancel=can_cancel)], prepare_seconds=2).run(60)
        first, prompt = ask(simulation, "fine", "other"), ask(simulation, "bad", "troll")
        states.add(simulation.run(moment).prompts.get("bad").state)
        STOPS[how](simulation.core, prompt)
        reviewed(simulation.core)
        since = len(simulation.slots)
        assert "bad" not in {slot.clip.title for slot in simulation.run(150).slots[since:] if slot.clip}
        deleted = [event for event in simulation.of(ClipDropped) if event.clip.size_bytes]  # Not a cancelled job's row.
        assert (first.state, prompt.state.final, deleted) == ("aired", True, [])
        assert not simulation.scheduler.generators["gpu"].failures
    assert states == {"queued", "generating", "ready", "airing", "aired"}


@pytest.mark.parametrize(("can_cancel", "withheld"), [(True, []), (False, ["bad"])])
def test_its_job_is_cancelled_unless_that_would_unload_the_model(can_cancel, withheld):
    simulation = Simulation([steady("gpu", 8, can_cancel=can_cancel)]).run(60)
    prompt = ask(simulation, "bad", "troll")
    simulation.run_until(lambda: prompt.state == "generating").core.takedowns.stop_prompt(
        prompt, PromptState.REJECTED, "no"
    )
    assert simulation.run(20).scheduler.generators["gpu"].cancelled == can_cancel
    assert [clip.title for clip in clips_in(simulation.core)["withheld"]] == withheld


def test_a_withheld_chain_goes_no_further_and_comes_back_whole_and_in_order():
    simulation = Simulation([steady("gpu", 2, chain_links=4)], 600)
    second = simulation.run(20).run_until(lambda: simulation.made[-1].follows == simulation.made[-1].scene).made[-1]
    first = simulation.core.library.get(second.scene).clip
    simulation.core.clips.act("withhold", second.id, 0)
    assert [clip for clip in simulation.run(30).made if clip.scene == first.scene] == [first, second]
    simulation.core.clips.act("reinstate", first.id, 0)
    assert clips_in(simulation.core)["fresh"][-2:] == [first, second]


def library(budget, reruns, withheld):
    simulation = Simulation([steady("gpu", 1e6)], changes={"rerun_bytes": 1000})
    for number in range(reruns + withheld):
        simulation.core.clips.add(Clip(str(number), "", 24, 24, 1, "gpu"), next_gop=1)
    for number in range(withheld):
        simulation.core.clips.act("withhold", str(number), 0)
    simulation.change_policy(replace(simulation.policy, rerun_bytes=budget, flagged_bytes=0))
    simulation.core.library.shelves.confirm_cut()
    simulation.core.library.evict()
    return len(clips_in(simulation.core)["rerun"]), len(clips_in(simulation.core)["withheld"])


def test_withheld_clips_have_a_budget_of_their_own():
    assert [library(20, 30, 3), library(20, 30, 30), library(0, 4, 4)] == [(20, 3), (20, 20), (0, 0)]


@pytest.mark.parametrize("seed", range(5))
def test_whatever_is_withheld_put_back_and_removed_the_lead_adds_up_and_nothing_withheld_airs(seed):
    models = [steady("gpu", 4, chain_links=3), steady("own", 9, can_cancel=False)]
    random, simulation = Random(seed), Simulation(models, prepare_seconds=1).run(60)
    core, refused = simulation.core, 0
    for step in range(400):
        clips = [*clips_in(core)["withheld"], *clips_in(core)["fresh"], *clips_in(core)["rerun"][-3:]]
        target, sender = random.choice([*clips, *simulation.scheduler.jobs]).id, str(random.randrange(4))
        actions = [
            *((core.clips.act, action, target, 0) for action in ("withhold", "reinstate", "remove")),
            (core.skip,),
        ]
        actions += [(core.takedowns.ban, Ban(sender, None, sender, 0)), (core.takedowns.lift_ban, sender)]
        action, *arguments = random.choice([*actions, (ask, simulation, f"wish {step}", sender)])
        try:
            action(*arguments)
        except Refused:
            refused += 1
        reviewed(core)
        withheld, since = set(clips_in(core)["withheld"]), len(simulation.slots)
        assert not withheld & {slot.clip for slot in simulation.run(random.uniform(0, 3)).slots[since:]}
        assert core.buffer.lead_seconds == pytest.approx(sum(cursor.seconds_left for cursor in simulation.buffer.fresh))
    assert refused < 200


def test_deleting_a_withheld_clip_does_not_let_the_next_link_air():
    simulation = Simulation([steady("gpu", 8, can_cancel=False, chain_links=3)])
    job = simulation.run_until(lambda: simulation.started and simulation.started[-1].order.link).started[-1]
    simulation.core.clips.act("withhold", job.scene, 0)
    simulation.core.clips.act("remove", job.scene, 0)
    assert [clip.id for clip in clips_in(simulation.run(20).core)["withheld"]] == [job.id]


def test_a_blocked_clip_does_not_air_while_the_review_has_yet_to_reach_it():
    simulation = Simulation([steady("gpu", 1e6)], changes={"rerun_bytes": 1000})
    for number in range(100):
        simulation.core.clips.add(
            Clip(str(number), "bad", 24, 24, 1, "gpu", prompt_id=str(number), from_viewer=True), 1
        )
    simulation.core.takedowns.set_block_list(lambda text: True)
    assert ({slot.kind for slot in simulation.run(5).slots}, len(clips_in(simulation.core)["rerun"])) == (
        {"slate"},
        100,
    )
