"""Workflows, lists and pictures as other people have made them."""

import json

import numpy as np
import pytest

from streamd.cli.options import settings_from
from streamd.generators.comfyui.graph import graph_for
from streamd.generators.protocol import JobRequest
from streamd.h3.prompt_format import Style
from streamd.prompts.ambient import ambient_prompt
from streamd.prompts.blocklist import BlockList
from streamd.prompts.scripts import script_for
from streamd.settings.ambient_list import read_ambient
from streamd.settings.loading import BadSettings, validate
from streamd.settings.pictures import read_picture
from streamd.settings.timetable import week_of
from streamd.settings.workflow import WorkflowError, read_workflow
from streamd.system.files import UnreadableText
from tests.support.comfyui import h3_graph, node, write_workflow
from tests.support.paths import FIXTURES

CASES = FIXTURES / "cases"


def workflow(path, ratio=16 / 9, **keys):
    table = {"kind": "comfyui", "url": "http://127.0.0.1:1", "workflow": str(path), **keys}
    return read_workflow(validate({"generators": [table]}, CASES).generators[0], ratio)


def sent(workflow, first_frame=None):
    return json.dumps(graph_for(workflow, JobRequest("0" * 16, "A fox", "A fox", 1), first_frame))


@pytest.mark.parametrize("place", ["6.start_image", "20.image"])
def test_the_authors_picture_is_left_out_and_a_chains_frame_takes_its_place(place):
    found = workflow("start-picture.json", inputs={"prompt": "Positive.text", "first_frame": place})
    assert ("LoadImage" in sent(found), "ours.png" in sent(found, "ours.png")) == (False, True)
    assert "test-portrait.png" in sent(workflow("start-picture.json", inputs={"prompt": "4.text"}, keep_media=True))


def test_references_and_guides_are_left_out_and_a_sample_that_cannot_be_is_refused(tmp_path):
    graph = h3_graph()
    graph["7:2"]["class_type"] = "MiniMaxH3ReferenceToVideo"
    graph["7:2"]["inputs"]["ref_images.ref_image_0"] = graph["7:2"]["inputs"].pop("first_frame")
    graph["8"] = node("MiniMaxH3AddGuide", positive=["7:2", 0], image=["4", 0])
    graph["7:4"]["inputs"]["guider"] = ["8", 0]
    found = workflow(write_workflow(tmp_path, graph))
    assert ("example.png" in sent(found), found.graph["7:4"]["inputs"]["guider"]) == (False, ["7:2", 0])
    graph["9"], graph["7:6"]["inputs"]["audio"] = node("LoadAudio", audio="song.mp3"), ["9", 0]
    with pytest.raises(WorkflowError, match=r"node 9 .* keep_media"):
        workflow(write_workflow(tmp_path, graph))


@pytest.mark.parametrize("keys", [{}, {"inputs": {"prompt": "4.prompt"}}])
def test_every_pass_gets_the_prompt(keys):
    graph = sent(workflow("two-passes.json", **keys))
    assert (graph.count("A fox"), "plumber" in graph) == (2, False)


def test_a_workflow_keeps_its_own_size_and_length(tmp_path):
    def shape(*arguments):
        return (found := workflow(*arguments)).width, found.height, found.frames

    graph = h3_graph()
    assert shape("linked-size.json") == (640, 352, 243)
    assert [shape(write_workflow(tmp_path, graph), ratio) for ratio in (16 / 9, 9 / 16)] == [
        (864, 480, 124),
        (480, 864, 124),
    ]
    graph["7:2"]["inputs"] |= {"width": "832", "height": 480.0}
    assert shape(write_workflow(tmp_path, graph)) == (832, 480, 124)
    graph["7:2"]["inputs"]["width"] = ["7:9", 0]
    graph["7:9"]["inputs"]["expression"] = "a * 128"
    with pytest.raises(WorkflowError, match="set width and height"):
        shape(write_workflow(tmp_path, graph))


def test_the_operators_markup_reaches_h3_after_a_lint(tmp_path):
    prompt = ambient_prompt(read_ambient(CASES / "speech.txt")[0])
    script = script_for(prompt, None, Style("Dusk.", "Water.", "N/A")).text
    assert "[Shot 1] Dusk. A ferryman (S1) leans on his pole and says: <d>[English] Mind the step.</d>" in script
    assert "<d>" not in prompt.text
    (tmp_path / "open.txt").write_text("A fox says: <d>[English] Hello")
    with pytest.raises(UnreadableText, match=r"line 1, .*close the line"):
        read_ambient(tmp_path / "open.txt")


def test_prompts_of_several_lines_are_refused_and_groups_of_lines_are_not(tmp_path):
    with pytest.raises(UnreadableText, match="line 3, may be more of the prompt above"):
        read_ambient(CASES / "paragraphs.txt")
    (tmp_path / "groups.txt").write_text("a fox\nmusic drifts from a barge\n\nsound of rain on a tent\na hare")
    assert len(read_ambient(tmp_path / "groups.txt")) == 4


def test_a_16_bit_grey_picture_keeps_its_tones():
    levels = np.asarray(read_picture(CASES / "grey-16-bit.png"))[..., 0]
    assert 20 < levels.mean() < 235


def test_hours_that_end_at_59_leave_no_minute_over():
    assert {show for _, show in week_of({"day": ["00:00-11:59"], "night": ["12:00-23:59"]})} == {"day", "night"}
    assert {show for _, show in week_of({"all": ["06:00-05:59"]})} == {"all"}


def test_an_entry_with_diacritics_blocks_its_own_spelling_and_the_bare_one():
    texts = "con má", "con MA", "con ma\u0301", "con mã"
    assert list(map(BlockList(["má"]).blocks, texts)) == [True, True, True, False]
    assert all(map(BlockList(["má", "ma"]).blocks, texts))


def test_a_bad_name_is_explained_in_words():
    with pytest.raises(BadSettings, match="letters, digits, dots"):
        validate({"push": [{"name": "my stream", "url": "rtmp://127.0.0.1/live"}]}, CASES)


def test_a_generator_flag_replaces_a_rehearsal(tmp_path):
    (tmp_path / "tv.toml").write_text('[[generators]]\nkind = "rehearsal"\n')
    assert list(settings_from(tmp_path / "tv.toml", omni=["http://127.0.0.1:1"]).named_generators) == ["vllm-omni"]
