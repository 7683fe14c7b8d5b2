"""Each kind of generator is asked for the size that core chooses, and the size shows wherever a clip does."""

import re

import pytest

from tests.support.channel import generator, rehearsal
from tests.support.servers import SERVERS, keys_for
from tests.support.standin import Server

SIZES = ["224x128", "160x96"]


def sizes_made(channel):
    return {clip["generated_size"] for clip in channel.clips().values()}


@pytest.mark.parametrize("kind", ["vllm-omni", "sglang", "comfyui"])
@pytest.mark.sampled(1)
def test_a_server_starts_at_the_smallest_size_and_goes_on_to_the_largest(channel, virtual_time, tmp_path, kind):
    server = Server(seconds=1, date=virtual_time.clock.date) if kind == "vllm-omni" else SERVERS[kind](1)
    channel.start(generator(**keys_for(kind, virtual_time.serve(server.app()), tmp_path), sizes=SIZES))
    channel.wait_for(lambda: sizes_made(channel) == {*SIZES})
    assert min(channel.clips().values(), key=lambda clip: clip["time"])["generated_size"] == "160x96"


def test_each_of_fals_resolutions_is_charged_at_its_own_price(channel, virtual_time, tmp_path):
    server, prices = SERVERS["fal"](1), {"768P": 0.04, "480P": 0.025}
    keys = keys_for("fal", virtual_time.serve(server.app()), tmp_path) | {"sizes": [*prices], "seconds": 2.5}
    del keys["price_per_second"]
    table = generator(**keys) + "price_per_second = { 768P = 0.04, 480P = 0.025 }\n"
    channel.start("[budget]\nper_day = 10000\n" + table)
    channel.wait_for(lambda: {job.body["resolution"] for job in server.taken} == {*prices})
    channel.command("set", "--drain", "fal")
    status = channel.wait(lambda status: not status["generators"][0]["jobs"])
    assert status["spending"]["spent"] == pytest.approx(
        sum(2.5 * prices[job.body["resolution"]] for job in server.taken), abs=0.005
    )


def test_the_size_is_in_the_lists_and_the_metrics_and_its_times_outlast_a_restart(channel):
    channel.start(rehearsal(sizes=SIZES, job_seconds=1))
    channel.wait(lambda status: all(each["measured"] for each in status["generators"][0]["sizes"]))
    channel.wait_for(lambda: {item["generated_size"] for item in channel.as_run()} >= {*SIZES})
    assert channel.status()["on_air"]["generated_size"] in SIZES
    assert "(160x96)" in channel.command("status", "--clips")
    counted = [name for name, clips in channel.metrics().items() if "generated_clips_total" in name and clips]
    assert sorted(re.search(r"\d+x\d+", name)[0] for name in counted) == sorted(SIZES)
    channel.command("set", "--drain", "rehearsal")
    before = channel.wait(lambda status: not status["generators"][0]["jobs"])["generators"][0]["sizes"]
    channel.stop().start(rehearsal(sizes=[*SIZES, "128x64"], job_seconds=1))
    after = channel.status()["generators"][0]["sizes"]
    assert [each["measured"] for each in after] == [True, True, False]
    assert [each["generation_seconds"] for each in after[:2]] == [each["generation_seconds"] for each in before]
    assert sizes_made(channel) == {*SIZES}


def test_status_says_what_smaller_sizes_would_give(channel, virtual_time):
    server = Server(seconds=35, date=virtual_time.clock.date)
    channel.start(generator("vllm-omni", url=virtual_time.serve(server.app()), width=864, height=480, frames=107))
    channel.wait(lambda status: status["smaller_sizes"], 200)
    assert re.search(
        r"Sizes .* 672x384 about 2\d%, 576x320 about 3\d%.*streamd probe --sizes", channel.command("status")
    )
