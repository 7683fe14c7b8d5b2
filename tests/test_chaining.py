from itertools import pairwise

import pytest

from streamd.core.clips import AirKind
from streamd.core.jobs.failures import FailureReason
from streamd.core.jobs.generator_state import Chaining
from tests.support.channel import Channel, generator
from tests.support.hls import Recorder
from tests.support.media import number_of, rgb
from tests.support.omni import BACKENDS, OmniServer
from tests.support.simulation import Simulation, model, steady

CHAINING = Chaining(3, (1344, 768))
COUNTER = """
import sys
sys.path.append(".")
from tests.support.media import number_of, numbered_frame

def make(request):
    first = request.seed % 100 * 100 if request.first_frame is None else number_of(request.first_frame)
    assert (request.first_frame is not None) == request.prompt.startswith("For the target video, at 0.00 seconds")
    return [numbered_frame(first + step) for step in range(25)]
"""


def chains(clips):
    by_last = {}
    for clip in clips:
        by_last[clip.id] = [*by_last.pop(clip.follows), clip] if clip.follows else [clip]
    return list(by_last.values())


@pytest.mark.parametrize("servers", [1, 4])
def test_chains_are_capped_run_side_by_side_and_air_in_order(servers):
    models = [steady(f"gpu-{number}", 3 * servers, chaining=CHAINING) for number in range(servers)]
    simulation = Simulation(models, target=60, prepare_seconds=1).run(1800)
    made = chains(simulation.made)
    assert {len(chain) for chain in made[:-8]} == {3}
    assert all(len({clip.title for clip in chain}) == 1 for chain in made)
    aired = [slot.clip for slot in simulation.slots if slot.kind is AirKind.FRESH and slot.gop == 0]
    assert len(chains(aired)) > 100, "no clip aired before the one that it follows"
    settled = aired[50:]
    assert all(later.follows in (None, earlier.id) for earlier, later in pairwise(settled))


def test_chaining_keeps_no_gpu_waiting_for_a_frame():
    made = [
        len(Simulation([steady("gpu", 20, chaining=c)], prepare_seconds=3).run(3600).made) for c in (None, CHAINING)
    ]
    assert made[0] == made[1]


def test_a_link_only_goes_to_a_generator_that_can_continue_it():
    models = [steady("a", 20, chaining=CHAINING), steady("b", 20), steady("c", 20, chaining=Chaining(3, (768, 768)))]
    made = chains(Simulation(models, prepare_seconds=1).run(1800).made)
    assert {"".join(clip.generator for clip in chain) for chain in made[:-6]} == {"aaa", "b", "ccc"}


def test_a_failed_link_ends_its_chain_and_its_prompt_starts_another():
    def behave(job, now):
        return 10, FailureReason.SERVER_ERROR if job.link_number == 3 else None

    simulation = Simulation([model("gpu", behave, options={"chaining": CHAINING})], prepare_seconds=1).run(900)
    assert max(map(len, chains(simulation.made))) == 2
    assert simulation.scheduler.generators["gpu"].up
    assert simulation.scheduler.dropped_prompts == 0 < simulation.scheduler.generators["gpu"].retries.total()


def test_on_air_a_chain_has_no_repeated_frame(tmp_path):
    (tmp_path / "counter.py").write_text(COUNTER)
    settings = "[channel]\nwidth = 224\nheight = 128\n[buffer]\ntarget_seconds = 12\n"
    settings += generator("python", function="counter:make", frames=25, chain=True)
    with Channel(tmp_path, settings) as channel, Recorder(channel, tmp_path / "air.mp4") as recorder:
        status = channel.wait(lambda status: status["aired_seconds"]["fresh"] > 10)
    assert status["retries"] == 0
    numbers = [number for frame in recorder.frames() if (number := number_of(rgb(frame))) is not None]
    steps = [number % 100 for number in numbers]
    assert max(steps) == 24 * 3
    assert any(steps[start : start + 73] == list(range(73)) for start in range(len(steps)))


@pytest.mark.timeout(600)
@pytest.mark.parametrize("real", BACKENDS)
def test_a_server_is_sent_the_last_frame_as_an_fl2va_request(tmp_path, real):
    with OmniServer(tmp_path, real=real) as server:
        settings = "[channel]\nwidth = 256\nheight = 256\n" + server.table(width=256, height=256, chain=True)
        with Channel(tmp_path, settings) as channel:
            status = channel.wait(lambda status: 4.417 in [clip["seconds_left"] for clip in status["fresh"]])
    assert status["generators"][0]["failures"] == {}, "4.417 s is 106 frames: 107 less the repeated one"
