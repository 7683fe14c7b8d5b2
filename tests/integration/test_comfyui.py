"""What is particular to ComfyUI: graphs, uploads, other users, and its errors."""

import json

import pytest

from tests.support.channel import generator
from tests.support.client import fetch
from tests.support.comfyui import ComfyServer, h3_graph, node, wan_graph, write_workflow
from tests.support.servers import keys_for


@pytest.fixture
def comfy(request, virtual_time, tmp_path):
    server = ComfyServer(6, **getattr(request, "param", {}))
    server.url = virtual_time.serve(server.app())
    keys = keys_for("comfyui", server.url, tmp_path) | {"name": "gpu"}
    server.table = lambda **more: generator(**keys | more)
    return server


def gpu(channel):
    return channel.status()["generators"][0]


def test_each_job_has_its_prompt_a_new_seed_and_a_file_of_its_own(channel, comfy):
    channel.start(comfy.table()).wait_for(lambda: len(comfy.taken) == 3)
    graphs = [job.body["prompt"] for job in comfy.taken]
    h3 = graphs[0]["7:2"]["inputs"]
    assert h3.pop("prompt").startswith("integrated_multimodal_description: [Shot 1]")
    assert h3 == {"vae": ["7:1", 0], "width": 224, "height": 128, "length": 107}
    assert len({graph["7:3"]["inputs"]["noise_seed"] for graph in graphs}) == 3
    assert len({graph["1"]["inputs"]["filename_prefix"] for graph in graphs}) == 3


def test_another_models_graph_gets_plain_words_where_the_settings_say(channel, comfy, tmp_path):
    table = generator("comfyui", url=comfy.url, workflow=write_workflow(tmp_path, wan_graph()))
    channel.start(table + 'inputs = { prompt = "Positive.text" }\n[prompts]\nstyle = "In oils."\n')
    channel.wait_for_prompt(channel.ask("A fox <d>"), "airing")
    (graph,) = (job.body["prompt"] for job in comfy.taken if "A fox (d)" in job.prompt)
    assert [graph[each]["inputs"]["text"] for each in "67"] == ["In oils. A fox (d)", "blurry"]
    assert (graph["8"], graph["3"]["inputs"]["seed"] != 1) == (wan_graph()["8"], True)


@pytest.mark.parametrize("comfy", [{}, {"has_jobs_route": False}], indirect=True, ids=["new", "old"])
def test_another_users_job_is_never_interrupted(channel, comfy):
    graph = {"1": node("EmptyImage", width=64, height=64, batch_size=5, text="(sleep=100)", filename_prefix="theirs")}
    fetch(f"{comfy.url}/prompt", data=json.dumps({"prompt": graph}).encode())
    channel.start(comfy.table(deadline_seconds=10)).run(5)
    assert gpu(channel)["jobs"][0]["progress"]["queued"]
    channel.wait_for_kind("slate") and channel.run(96)
    theirs, ours, *_ = comfy.taken
    assert (theirs.state, ours.state, comfy.interrupts) == ("done", "cancelled", [])


def test_uploads_are_reused_but_never_while_a_queued_job_needs_them(channel, comfy):
    channel.start(comfy.table(chain=True, chain_links=20, width=448, height=256, max_in_flight=3))

    def frames_in_the_queue():
        loaders = (job.body["prompt"].get("streamd-first-frame") for job in list(comfy.jobs.values()) if job.is_open)
        return [loader["inputs"]["image"] for loader in loaders if loader]

    seen = [channel.run(3) and frames_in_the_queue() for _ in range(30)]
    assert all(len(set(names)) == len(names) for names in seen)
    assert 2 <= max(map(len, seen)) <= len(comfy.inputs) <= 3 < sum("<Picture 1>" in job.prompt for job in comfy.taken)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"7:0": node("UNETLoader", unet_name="h3_v2.safetensors")}, 'no file "h3_v2.safetensors" for node 7:0'),
        ({"7:1": node("VAELoader", vae_name="other.safetensors")}, 'no file "other.safetensors" for node 7:1'),
        ({"7:5": node("FancyDecode", samples=["7:4", 0])}, 'no node "FancyDecode"'),
    ],
)
def test_a_missing_node_or_file_is_named_by_check_by_probe_and_on_air(channel, comfy, tmp_path, change, words):
    write_workflow(tmp_path, h3_graph() | change)
    channel.start(comfy.table()).wait_for(lambda: words in channel.log)
    assert (gpu(channel)["retries"], list(gpu(channel)["failures"])) == ({}, ["refused"])
    assert words in channel.command("check", channel.config, exit_code=2)
    assert words in channel.probe("--config", channel.config, "--out", tmp_path / "probe", exit_code=1)
    assert comfy.taken == []


def test_check_passes_a_good_workflow_and_says_what_it_could_not_ask(channel, comfy, tmp_path):
    flags = "check", "--comfyui", comfy.url, "--workflow", tmp_path / "workflow.json"
    said = channel.command(*flags)
    assert "the prompt goes to node 7:2" in said
    assert "864x480, 124 frames" in said
    assert "not checked" not in said
    comfy.reachable = False
    assert "nodes and model files are not checked: cannot reach" in channel.command(*flags)


def test_a_graph_that_is_accepted_with_errors_is_taken_back(channel, comfy):
    errors = {"7:0": {"errors": [{"message": "Required input is missing", "details": "unet_name"}]}}
    comfy.turn_away("submit", 200, body={"prompt_id": "abc", "node_errors": errors})
    channel.start(comfy.table()).wait_for(lambda: "Required input is missing (unet_name)" in channel.log)
    assert gpu(channel)["failures"] == {"refused": 1}
    assert "/api/jobs/abc" in [request.path for _, request in comfy.requests]


@pytest.mark.parametrize("comfy", [{}, {"has_jobs_route": False}], indirect=True, ids=["new", "old"])
@pytest.mark.parametrize(
    ("word", "words", "deadline"),
    [("oom", "the GPU ran out of memory in node 7:4", 1800), ("fail", "failed: the shapes do not match", 36)],
)
@pytest.mark.sampled(2)
def test_a_nodes_failure_is_named_and_after_out_of_memory_a_job_is_cold(channel, comfy, word, words, deadline):
    channel.start(comfy.table(retries=0)).wait(lambda status: status["generators"][0]["clips"] == 3)
    channel.wait_for_prompt(channel.ask(f"A fox ({word})"), "failed")
    assert words in gpu(channel)["last_error"]
    assert gpu(channel)["deadline_seconds"] == pytest.approx(deadline, abs=1)


def test_a_job_that_somebody_stops_in_comfyui_is_made_again(channel, comfy):
    channel.start(comfy.table()).run(2)
    fetch(f"{comfy.url}/interrupt", data=b"{}")
    channel.wait_for_kind("fresh")
    assert gpu(channel)["last_error"] == "somebody cancelled the job in ComfyUI"


def test_steps_are_shown_again_after_a_restart(channel, comfy):
    comfy.seconds = 80
    channel.start(comfy.table()).run(5).stop().start().run(20)
    assert (gpu(channel)["jobs"][0]["progress"]["step"], len(comfy.taken)) == (2, 1)


def test_a_proxys_key_goes_in_the_header_that_the_settings_name(channel, comfy, tmp_path):
    (tmp_path / "key").write_text("token-8812")
    channel.start(comfy.table(api_key_file="key", api_key_header="X-Proxy-Token")).wait_for_kind("fresh")
    assert {route for route, _ in comfy.requests} >= {"socket", "submit", "content"}
    assert {request.headers.get("X-Proxy-Token") for _, request in comfy.requests} == {"token-8812"}


def test_a_changed_workflow_waits_for_a_restart_and_is_then_timed_anew(channel, comfy, tmp_path):
    channel.start(comfy.table()).wait(lambda status: status["generators"][0]["clips"] == 3)
    assert gpu(channel.stop().start())["generation_seconds"]
    write_workflow(tmp_path, h3_graph() | {"7:6": node("CreateVideo", images=["7:5", 0], fps=30)})
    assert channel.reload(comfy.table()).status()["settings"]["awaiting_restart"] == ["a changed workflow"]
    assert gpu(channel.stop().start())["generation_seconds"] is None
