"""When there is time for the slow preset, on the simulated clock."""

import pytest

from tests.support.simulation import Simulation, steady

CLIP = 124 / 24


def spare_times(supply, prepare_seconds):
    generator, share = steady("gpu", CLIP / supply), min(supply, 1)
    simulation = Simulation([generator], 60, share=share, prepare_seconds=prepare_seconds).run(3600)
    return [simulation.run(7).core.spare_seconds() for _ in range(50)]


@pytest.mark.slow
@pytest.mark.parametrize(("supply", "prepare_seconds"), [(2, 1), (0.25, 1), (0.25, 5)])
@pytest.mark.sampled(1)
def test_a_full_buffer_or_reserve_always_has_time(supply, prepare_seconds):
    assert min(spare_times(supply, prepare_seconds)) > CLIP


@pytest.mark.slow
@pytest.mark.parametrize(("supply", "prepare_seconds"), [(2, 3), (0.25, 10)])
@pytest.mark.sampled(1)
def test_a_worker_that_would_then_fall_behind_has_none(supply, prepare_seconds):
    assert max(spare_times(supply, prepare_seconds)) == 0
