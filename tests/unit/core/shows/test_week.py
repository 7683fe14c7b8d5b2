"""A simulated week with two shows, a clock change, failures and viewers' prompts."""

import math
from datetime import date, timedelta
from random import Random

import pytest

from streamd.core.clips import AirKind
from tests.support.shows import CLIP, ShowSimulation, berlin, unreliable
from tests.support.simulation import DAY

LONGEST_SCENE = 4 * CLIP


@pytest.mark.slow
@pytest.mark.timeout(1500)
@pytest.mark.parametrize(
    ("first_day", "days", "supplies", "share"),
    [
        ("2027-03-27", 0.5, [0.25], 0.2),
        pytest.param("2027-03-27", 1, [0.25], 0.2, marks=pytest.mark.long),
        pytest.param("2026-10-24", 1, [1, 0.7, 0.5], 1, marks=pytest.mark.long),
        pytest.param("2027-03-24", 7, [0.25], 0.2, marks=pytest.mark.long),
    ],
    ids=["an evening at 0.25", "a spring day at 0.25", "an autumn day on three GPUs at 2.2", "a week at 0.25"],
)
def test_scenes_air_whole_and_in_order_and_each_show_opens_on_time(first_day, days, supplies, share):
    models = [unreliable(f"gpu-{number}", supply, number) for number, supply in enumerate(supplies)]
    channel, random = ShowSimulation(models, f"{first_day} 12:00", expected_fresh_share=share), Random(17)
    while channel.now < days * DAY:
        channel.run(random.expovariate(1 / 600)).ask()

    witness, dates = (
        channel.witness,
        [date.fromisoformat(first_day) + timedelta(number) for number in range(math.ceil(days) + 1)],
    )
    assert witness.faults == []
    hours = [(show, berlin(f"{day} {time}")) for day in dates for show, time in (("day", "08:00"), ("night", "20:00"))]
    hours = [(show, due) for show, due in hours if due < berlin(f"{first_day} 12:00") + days * DAY]
    assert [change.show for change in witness.changes] == [show for show, _ in hours]
    for change, (_, due) in zip(witness.changes[1:], hours[1:], strict=False):
        assert 0 <= change.date - due <= LONGEST_SCENE
    # The run was hard enough to show something.
    assert min(witness.scenes_aired / 5000, witness.cuts / 20, channel.status()["lost_clips"] / 20) > days
    assert channel.core.director.aired.seconds(AirKind.SLATE) < 300
