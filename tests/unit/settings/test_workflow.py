"""Finding a workflow's inputs, and the settings of the kinds that need more than an address."""

import json

import pytest

from streamd.cli.options import settings_from
from streamd.settings.inputs import read_inputs
from streamd.settings.loading import BadSettings, validate
from streamd.settings.workflow import Input
from tests.support.comfyui import h3_graph, node, wan_graph, write_workflow

FAL = {"kind": "fal", "price_per_second": 0.04}


def read(directory, graph=None, **keys):
    section = {"kind": "comfyui", "url": "http://127.0.0.1:8188", "workflow": "workflow.json", **keys}
    if graph:
        write_workflow(directory, graph)
    return read_inputs(validate({"generators": [section]}, directory)).workflows["comfyui"]


def with_h3(**inputs):
    (graph := h3_graph())["7:2"]["inputs"] |= inputs
    return graph


def test_links_are_replaced_and_the_nodes_that_fed_them_are_left_out(tmp_path):
    workflow = read(tmp_path, h3_graph() | {"99": node("PreviewImage", images=["7:5", 0])})
    assert (workflow.prompt, workflow.seed, workflow.output) == (
        [Input("7:2", "prompt")],
        [Input("7:3", "noise_seed")],
        "1",
    )
    assert workflow.graph["7:2"]["inputs"] == {
        "vae": ["7:1", 0],
        "prompt": "",
        "width": 864,
        "height": 480,
        "length": 124,
    }
    assert h3_graph().keys() - workflow.graph.keys() == {"2", "3", "4", "7:9"}
    assert "99" not in workflow.graph


def test_a_number_in_the_workflow_holds_unless_a_setting_replaces_it(tmp_path):
    workflow = read(tmp_path, with_h3(width=832, height=480, length=120), width=864)
    assert (workflow.width, workflow.height, workflow.frames) == (864, 480, 124)


def test_a_pixel_count_may_come_through_a_link(tmp_path):
    graph = h3_graph() | {"3": node("ResolutionSelector", megapixels=["8", 0]), "8": node("PrimitiveFloat", value=0.4)}
    assert read(tmp_path, graph).width == 864


@pytest.mark.parametrize(("kind", "width"), [("EmptyMiniMaxH3LatentAV", 832), ("ImageScale", ["3", 0])])
def test_a_node_that_had_the_same_size_keeps_in_step(tmp_path, kind, width):
    graph = with_h3(width=width) | {"8": node(kind, width=width)}
    graph["7:4"]["inputs"] |= {"guider": ["7:2", 0], "latent_image": ["8", 0]}
    assert read(tmp_path, graph, width=640).graph["8"]["inputs"]["width"] == 640


def test_a_custom_h3_node_gives_its_shape_once_it_is_named_for_the_prompt(tmp_path):
    graph = with_h3(width=736, height=416, length=243)
    graph["7:2"]["class_type"] = "MiniMaxH3Custom"
    workflow = read(tmp_path, graph, inputs={"prompt": "7:2.prompt"})
    assert (workflow.width, workflow.height, workflow.frames, workflow.shape_is_known) == (736, 416, 243, True)


def test_a_pass_that_keeps_another_prompt_is_named(tmp_path):
    graph = h3_graph() | {"8": node("MiniMaxH3ImageToVideo", prompt="Another example")}
    graph["7:4"]["inputs"]["guider"] = ["8", 0]
    graph["8"]["inputs"] |= {"width": 832, "height": 480, "length": 124}
    [note] = [note for note in read(tmp_path, graph, inputs={"prompt": "2.value"}).notes if "prompt" in note]
    assert '"8.prompt"' in note


def test_a_reference_workflow_keeps_its_pictures_only_if_asked(tmp_path):
    graph = h3_graph()
    graph["7:2"]["class_type"] = "MiniMaxH3ReferenceToVideo"
    graph["7:2"]["inputs"]["ref_images.ref_image_0"] = graph["7:2"]["inputs"].pop("first_frame")
    assert ["4" in read(tmp_path, graph, keep_media=keep).graph for keep in (False, True)] == [False, True]
    with pytest.raises(BadSettings, match="no place for a first frame"):
        read(tmp_path, graph, chain=True)


def test_inputs_are_named_by_id_or_by_a_title_that_may_hold_dots(tmp_path):
    inputs = {"prompt": ["6.text", "Negative.text"], "frames": "Wan 2.2.length", "first_frame": "8.start_image"}
    workflow = read(tmp_path, wan_graph(), inputs=inputs, frames=49, chain=True)
    assert (workflow.prompt, workflow.first_frame) == ([("6", "text"), ("7", "text")], [("8", "start_image")])
    assert (workflow.graph["8"]["inputs"]["length"], workflow.takes_h3_format) == (49, False)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_workflow_reads_the_same_however_it_was_saved(tmp_path, encoding):
    clean = read(tmp_path, graph := h3_graph() | {"7:3": node("RandomNoise", "Bruit aléatoire", noise_seed=1)})
    text = json.dumps({"prompt": graph}, indent=1, ensure_ascii=False)
    (tmp_path / "workflow.json").write_text(text, encoding, newline="\r\n")
    assert read(tmp_path) == clean


@pytest.mark.parametrize(
    ("graph", "keys", "words"),
    [
        ({"nodes": [], "links": []}, {}, r"workflow: .* ordinary save.*Export \(API\)"),
        ([1], {}, "workflow: .* not a workflow in API format"),
        ({"1": {"inputs": {}}}, {}, "workflow: node 1 .* update the ComfyUI .* install the custom node"),
        ({"1": node("SaveImage")}, {}, "output: the workflow has no Save Video node"),
        (h3_graph() | {"8": node("SaveWEBM")}, {}, r'output: several .* 1 \("Save Video"\), 8'),
        (wan_graph(), {}, 'inputs.prompt: .* no MiniMax H3 node; .* "6.text", "7.text"'),
        (wan_graph(), {"inputs": {"prompt": "Positive"}}, 'inputs.prompt: .* "Positive.text"'),
        (wan_graph(), {"inputs": {"prompt": "Postive.text"}}, r'inputs.prompt: no node .* 6 \("Positive"\)'),
        (wan_graph(), {"inputs": {"prompt": "6.txt"}}, 'inputs.prompt: .* no input "txt"; use one of text'),
        (wan_graph(), {"inputs": {"prompt": "6.text"}, "width": 832}, "width: .* inputs.width"),
        (wan_graph() | {"7": node("X", "Positive")}, {"inputs": {"prompt": "Positive.text"}}, "the ids 6, 7"),
        (h3_graph(), {"width": 850}, "width: H3 needs a multiple of 32"),
        (
            h3_graph() | {"7:2": with_h3(task_type="I2VA")["7:2"] | {"class_type": "MiniMaxH3Custom"}},
            {"inputs": {"prompt": "7:2.prompt"}},
            'workflow: node 7:2 .* task_type "I2VA"; choose "auto"',
        ),
        (h3_graph() | {"7:3": node("LoadLatent", latent="a.latent")}, {}, "node 7:3 .* workflow, or set keep_media"),
        (with_h3(length=53), {}, "frames: H3 makes 4-15 s clips"),
    ],
)
def test_a_workflow_that_cannot_be_used_is_refused_with_its_fix(tmp_path, graph, keys, words):
    with pytest.raises(BadSettings, match=words):
        read(tmp_path, graph, **keys)


@pytest.mark.parametrize(
    ("table", "words"),
    [
        ({"generators": [FAL]}, "budget: fal could cost 3,456 a day; add .budget. with per_day"),
        ({"generators": [FAL], "budget": {"per_day": 0.1}}, "does not pay for one clip"),
        ({"generators": [{"kind": "fal"}], "budget": {"per_day": 5}}, "price_per_second: this key is required"),
        ({"generators": [FAL | {"extra_params": {"duration": 15}}]}, "streamd sets duration itself; .* use seconds"),
        ({"generators": [{"kind": "sglang", "url": "http://h", "profile": "fasth3"}]}, "is not one of h3"),
    ],
)
def test_settings_that_could_overspend_or_fail_are_refused(tmp_path, table, words):
    with pytest.raises(BadSettings, match=words):
        validate(table, tmp_path)


def test_the_flags_make_generators_and_name_themselves_in_mistakes(tmp_path):
    settings = settings_from(sglang=["http://a"], profile="fasth3-v2", comfyui=["http://b"], workflow=tmp_path / "w")
    assert [generator.kind for generator in settings.generators] == ["sglang", "comfyui"]
    with pytest.raises(BadSettings, match="--comfyui: it needs --workflow"):
        settings_from(comfyui=["http://b"])
    with pytest.raises(BadSettings, match="--sglang: expected an address"):
        settings_from(omni=["http://a"], sglang=["b:30000"])
