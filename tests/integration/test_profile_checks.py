"""A running channel notices a server that does not match its profile, and asks each model for what it needs."""

import pytest
from aiohttp.test_utils import TestServer

from tests.support.channel import HEIGHT, WIDTH, generator
from tests.support.generators import driven
from tests.support.servers import keys_for
from tests.support.sglang import SglangServer
from tests.support.shows import PICTURE
from tests.support.standin import Server

TURBO = "/models/minimax_h3_{}_turbo_4step_v{}.safetensors"


@pytest.fixture
def sglang(virtual_time, tmp_path):
    server = SglangServer(6)
    keys = keys_for("sglang", virtual_time.serve(server.app()), tmp_path)
    server.table = lambda **more: generator(**keys | more)
    return server


def turbo(sglang, task="fl2v", version="1.0"):
    return sglang.table(profile="turbo") + f'lora = {{ name = "turbo", path = "{TURBO.format(task, version)}" }}\n'


def problem(channel):
    return channel.wait(lambda status: status["problems"])["problems"][0]


def test_a_base_server_under_a_distilled_profile_is_down_and_nothing_of_it_airs(channel, virtual_time):
    server = Server(seconds=1, date=virtual_time.clock.date)
    url = virtual_time.serve(server.app())
    channel.start(generator("vllm-omni", url=url, profile="fasth3", width=WIDTH, height=HEIGHT, frames=107))
    assert "does not match its profile" in problem(channel)
    assert channel.run(30).clips() == {}


def test_a_server_that_comes_back_with_another_model_is_noticed_and_prompts_wait_for_it(channel, sglang, virtual_time):
    sglang.model = "pi-h3"
    channel.start(sglang.table(profile="pi-h3")).wait_for_kind("fresh")
    sglang.model = "base"
    virtual_time.loop.call_soon_threadsafe(sglang.restart)
    channel.wait(lambda status: 'set profile = "h3"' in "".join(status["problems"]))
    prompt, taken = channel.ask("A fox"), len(sglang.taken)
    channel.run(100)
    assert len(sglang.taken) == taken
    sglang.model = "pi-h3"
    channel.wait_for_prompt(prompt, "on_air", "aired")


def test_the_base_profile_with_a_quick_models_steps_still_works(channel, sglang):
    sglang.model = "pi-h3"
    assert channel.start(sglang.table(steps=4)).wait_for_kind("fresh")["problems"] == []


def test_a_proxy_that_passes_on_only_the_video_routes_costs_no_job(channel, sglang):
    for route in ("server_info", "model_info"):
        sglang.turn_away(route, 403, times=100)
    assert channel.start(sglang.table()).wait_for_kind("fresh")["generators"][0]["failures"] == {}


def test_an_old_sglang_gets_no_lora(channel, sglang):
    sglang.version = "0.5.23"
    assert "upgrade it to 1.0" in problem(channel.start(turbo(sglang)))
    assert sglang.taken == []


@pytest.mark.parametrize(("version", "cancelled"), [("0.5.23", 0), ("1.0.1", 1)])
def test_no_job_gives_way_on_an_sglang_that_would_run_it_on(channel, sglang, version, cancelled):
    sglang.version, sglang.seconds = version, 3
    channel.start("[buffer]\ntarget_seconds = 600\n" + sglang.table()).wait(
        lambda status: status["lead_seconds"] > 20, 200
    )
    taken = len(sglang.taken)
    channel.wait_for(lambda: len(sglang.taken) > taken)
    channel.wait_for_prompt(channel.ask("A fox"), "on_air", "aired")
    assert channel.status()["generators"][0]["cancelled"] == cancelled


def test_a_failed_job_with_a_lora_names_the_launch_flag(channel, sglang):
    channel.start(turbo(sglang)).ask("A fox (fail)")
    failed = channel.wait(lambda status: status["generators"][0]["last_error"])["generators"][0]
    assert f"--lora-paths turbo={TURBO.format('fl2v', '1.0')}" in failed["last_error"]


@pytest.mark.parametrize(
    ("task", "version", "scale", "resizing"),
    [("fl2v", "1.0", 1, None), ("fl2v", "0.1", 0.0625, None), ("ref2v", "1.0", 1, "match")],
)
async def test_a_turbo_adapter_is_sent_as_it_was_trained(tmp_path, task, version, scale, resizing):
    server = SglangServer(0)
    lora = {"name": "t", "path": TURBO.format(task, version)}
    async with (
        TestServer(server.app()) as site,
        driven(tmp_path, kind="sglang", url=str(site.make_url("")), profile="turbo", lora=lora) as driver,
    ):
        await driver.make("A cat", references=(PICTURE,) if resizing else ())
    body = server.taken[0].body
    assert (body["lora"]["scale"], body.get("reference_resize_mode")) == (scale, resizing)
    assert body["output_compression"] == 65
