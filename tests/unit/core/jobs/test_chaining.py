"""Chains, on the simulated clock."""

from itertools import pairwise

import pytest

from streamd.core.clips import AirKind
from streamd.core.values.failures import FailureReason
from streamd.media.size import Size
from tests.support.simulation import Simulation, model, steady


def chains(clips):
    by_last = {}
    for clip in clips:
        by_last[clip.id] = [*by_last.pop(clip.follows), clip] if clip.follows else [clip]
    return list(by_last.values())


@pytest.mark.parametrize("servers", [1, 4])
def test_chains_are_capped_run_side_by_side_and_air_in_order(servers):
    models = [steady(f"gpu-{number}", 3 * servers, chain_links=3) for number in range(servers)]
    simulation = Simulation(models, target=60, prepare_seconds=1).run(1800)
    made = chains(simulation.made)
    assert {len(chain) for chain in made[:-8]} == {3}
    assert all(len({clip.title for clip in chain}) == 1 for chain in made)
    aired = [slot.clip for slot in simulation.slots if slot.kind is AirKind.FRESH and slot.gop == 0]
    assert len(chains(aired)) > 100, "no clip aired before the one that it follows"
    settled = aired[50:]
    assert all(later.follows in (None, earlier.id) for earlier, later in pairwise(settled))


def test_chaining_keeps_no_gpu_waiting_for_a_frame():
    made = [len(Simulation([steady("gpu", 20, chain_links=c)], prepare_seconds=3).run(3600).made) for c in (1, 3)]
    assert made[0] == made[1]


def test_a_link_only_goes_to_a_generator_that_can_continue_it():
    models = [steady("a", 20, chain_links=3), steady("b", 20), steady("c", 20, chain_links=3, sizes=(Size(768, 768),))]
    made = chains(Simulation(models, prepare_seconds=1).run(1800).made)
    assert {"".join(clip.generator for clip in chain) for chain in made[:-6]} == {"aaa", "b", "ccc"}


def test_a_failed_link_ends_its_chain_and_its_prompt_starts_another():
    def outcome_of(job, now):
        return 10, FailureReason.SERVER_ERROR if job.link_number == 3 else None

    simulation = Simulation([model("gpu", outcome_of, options={"chain_links": 3})], prepare_seconds=1).run(900)
    assert max(map(len, chains(simulation.made))) == 2
    assert simulation.scheduler.generators["gpu"].up
    assert simulation.scheduler.scenes.dropped == 0 < simulation.scheduler.generators["gpu"].retries.total()
