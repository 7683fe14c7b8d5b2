"""A generator that pauses its ambient job for a requested one."""

from random import Random

import pytest

from streamd.core.events import JobMeasured
from streamd.core.values.failures import FailureReason, JobFailed
from streamd.media.size import Size
from tests.support.simulation import HANG, Simulation, model, steady

LARGE, MIDDLE, SMALL = Size(1344, 768), Size(864, 480), Size(576, 320)
PAUSES = {"can_pause": True}


def running(simulation):
    return simulation.scheduler.running_on(simulation.scheduler.prompted[0])


def test_a_prompt_starts_at_once_and_the_paused_time_is_not_the_ambient_jobs():
    simulation = Simulation([steady("gpu", 30, **PAUSES)], share=None).run(100)
    (ambient,) = running(simulation)
    prompt = simulation.ask()
    simulation.run(20)
    assert (prompt.started, ambient.is_paused, ambient.age(simulation.now)) == (100, True, pytest.approx(10))
    assert simulation.scheduler.time_left(ambient, simulation.now) == pytest.approx(30)
    simulation.run(100)
    measured = simulation.of(JobMeasured)
    assert [(job.generating_seconds, job.elapsed_seconds) for job in measured] == [pytest.approx((30, 30))] * 6
    assert (ambient.generator.cancelled, ambient.generator.hangs, ambient.rendered_at) == (0, False, 150)


@pytest.mark.parametrize("seed", range(3))
def test_prompts_cost_no_work_and_leave_the_gpu_no_idle_time(seed):
    simulation, random, prompts = Simulation([steady("gpu", 6, **PAUSES)], share=None).run(30), Random(seed), []
    while simulation.now < 600:
        prompts += [simulation.ask(f"wish {simulation.now} {n}") for n in range(random.choice([1, 1, 2, 3]))]
        simulation.run(random.uniform(15, 50))
    simulation.run(30)
    generator = simulation.scheduler.prompted[0]
    assert {prompt.state for prompt in prompts} == {"aired"}
    assert (generator.cancelled, generator.wasted_seconds) == (0, 0)
    busy = simulation.gpu_seconds + sum(job.busy_seconds(simulation.now) for job in running(simulation))
    assert busy == pytest.approx(simulation.now)


def test_an_ambient_job_ends_under_endless_prompts():
    simulation = Simulation([steady("gpu", 20, **PAUSES)], share=None).run(45)
    (ambient,) = running(simulation)
    while ambient.is_running:
        if len(simulation.prompts.open) < 4:
            simulation.ask(f"wish {simulation.now}")
        assert simulation.run(1).now < 45 + 60 + 5 * 20
    assert (ambient.cancelled, ambient.paused_seconds(simulation.now) > 60) == (False, True)


def test_a_prompt_lets_a_job_end_whose_clip_keeps_the_buffer_from_running_dry():
    simulation = Simulation([steady("gpu", 4.5, **PAUSES)], target=7).run(60)

    def is_nearly_done():
        left = [simulation.scheduler.time_left(job, simulation.now) for job in running(simulation)]
        return left and left[0] + 1.2 < simulation.buffer.lead_seconds < 4.5

    while not is_nearly_done():
        assert simulation.run(0.1).now < 600
    (ambient,), underruns = running(simulation), simulation.director.underruns
    prompt = simulation.ask()
    simulation.run(12)
    assert (prompt.started, simulation.director.underruns) == (ambient.rendered_at, underruns)


def test_a_job_that_hangs_is_not_relied_on_to_pause():
    hanging = model("gpu", lambda job, now: HANG if now > 50 else (6, None), options=PAUSES)
    simulation = Simulation([hanging], share=None).run(75)
    prompt = simulation.ask()
    assert (simulation.run(1).scheduler.prompted[0].hangs, prompt.state) == (True, "queued")


def test_a_cold_job_that_was_paused_is_no_sample_of_the_usual_time():
    gpu = model("gpu", lambda job, now: (10 if now else 130, None), options=PAUSES)
    simulation = Simulation([gpu], share=None).run(100)
    simulation.ask()
    simulation.run(35)
    assert not simulation.scheduler.prompted[0].hangs
    assert {job.generating_seconds for job in simulation.run(40).of(JobMeasured)} == {10}


def test_a_long_load_does_not_use_up_the_first_jobs_pauses():
    simulation = Simulation([steady("gpu", 100, **PAUSES)], share=None).run(1)
    (first,) = running(simulation)
    simulation.core.jobs.paused(first, simulation.now, loading="downloading")
    assert simulation.run(600).status()["generators"][0]["jobs"][0]["loading"] == "downloading"
    simulation.core.jobs.resumed(first, simulation.now)
    prompt, asked = simulation.ask(), simulation.now
    simulation.run(1)
    assert prompt.started == asked


def test_a_prompt_whose_clip_breaks_off_before_it_airs_is_tried_again():
    simulation = Simulation([steady("gpu", 6, **PAUSES)], share=None).run(20)
    simulation.director.force_slate(True)
    prompt, jobs = simulation.ask(), simulation.core.jobs
    job = simulation.run(1).started[-1]
    assert jobs.has_first_pieces(job, simulation.now, has_speech=False)
    jobs.playable(job, job.clip("wish", 124, 24, 0), 1, simulation.now)
    assert prompt.state == "ready"
    simulation._end(job, JobFailed(FailureReason.SERVER_ERROR, "halfway"))
    assert (prompt.state, simulation.core.library.get(job.id)) == ("queued", None)
    simulation.director.force_slate(False)
    assert simulation.run(30) and prompt.state == "aired"


@pytest.mark.parametrize(
    ("head_start", "checkpoint_wait", "text", "size"),
    [(0, 0, "wish", SMALL), (3, 0, "wish", MIDDLE), (3, 0, "<d>Hello</d>", SMALL), (3, 3, "wish", SMALL)],
)
def test_a_clip_that_airs_while_it_decodes_can_be_larger(head_start, checkpoint_wait, text, size):
    seconds = {LARGE: 35, MIDDLE: 10.5, SMALL: 4}
    options = PAUSES | {"sizes": tuple(seconds), "checkpoint_wait": checkpoint_wait}
    gpu = model("gpu", lambda job, now: (seconds[job.rung.size], None), options=options)
    simulation = Simulation([gpu], changes={"wait_seconds": 10}).run(900)
    simulation.scheduler.prompted[0].ladder.nearest(MIDDLE).head_start = head_start
    prompt = simulation.ask(text)
    assert [job.rung.size for job in simulation.run(0.1).started if job.order.prompt.id == prompt.id] == [size]
