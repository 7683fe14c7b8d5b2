"""The reference workload for requested prompts, on the simulated clock."""

from random import Random

from tests.support.simulation import DAY, Simulation, steady

CLIP = 243 / 24
FIRST_GOP_SECONDS = 0.4


def h3(**options):
    """One generator that makes 10.1 s in 8.7 s, with a 60 s buffer that has had time to fill."""
    return Simulation([steady("gpu", 8.7, 243)], 60, prepare_seconds=FIRST_GOP_SECONDS, **options).run(600)


def a_day_of_prompts(*, cutting, cancel_seconds=0, seconds=DAY):
    """One a minute, at random. Returns each one's input-to-air, and the underruns."""
    simulation, random, asked = h3(cutting=cutting), Random(1), []
    simulation.cancel_seconds = cancel_seconds
    while simulation.now < seconds:
        asked.append(simulation.run(random.expovariate(1 / 60)).ask())
    simulation.run(300)
    return [prompt.air_time - prompt.received for prompt in asked], simulation.director.underruns
