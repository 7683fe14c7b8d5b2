"""The writer, on a scripted chat endpoint."""

import asyncio
import json

import pytest
from aiohttp import web

from tests.support.shows import KITCHEN, show_table

CLIP = {"action": "Biscuit bakes a tall cake.", "speaker": "biscuit", "line": "Stand back."}


def scene(**changes):
    return json.dumps({"title": "Cake", "clips": [CLIP | changes], "summary": "There is cake."})


class Chat:
    """It writes "Scene 1", "Scene 2" and so on, unless `answer` is set. Moderation flags "weasel"."""

    def __init__(self, virtual_time, directory):
        self.requests, self.answer, self.takes_schemas = [], None, True
        app = web.Application()
        app.add_routes([web.post("/v1/moderations", self._moderate), web.post("/v1/chat/completions", self._chat)])
        endpoint = f'{{ url = "{virtual_time.serve(app)}/v1" }}'
        (directory / "blocked.txt").write_text("gore")
        self.prompts = f'[prompts]\nblock_file = "blocked.txt"\nmoderation = {endpoint}\nexpansion = {endpoint}\n'
        writer = '[writer]\npremise = "A tea room."\ninstructions = "Rhyme."\ntimeout_seconds = 20\n'
        self.settings = self.prompts + show_table(directory, "kitchen", KITCHEN + writer)

    async def _moderate(self, request):
        return web.json_response({"results": [{"flagged": "weasel" in (await request.json())["input"]}]})

    async def _chat(self, request):
        body = await request.json()
        if "response_format" in body and not self.takes_schemas:
            return web.Response(status=400)
        self.requests.append("\n".join(message["content"] for message in body["messages"]))
        if self.answer == "hang":
            await asyncio.Event().wait()
        number = len(self.requests)
        story = {"title": f"Scene {number}", "clips": [CLIP | {"line": f"Cake {number}."}], "summary": f"Sum {number}."}
        content = self.answer or f"<think>{{}}</think>Here it is:\n```json\n{json.dumps(story)}\n```"
        return web.json_response(
            {"choices": [{"message": {"content": content}}]}, status=500 if content == "down" else 200
        )


@pytest.fixture
def chat(virtual_time, tmp_path):
    return Chat(virtual_time, tmp_path)


def titles(channel):
    return [item["title"] for item in channel.as_run() if item["kind"] == "fresh"]


@pytest.mark.parametrize("takes_schemas", [True, False])
@pytest.mark.sampled(1)
def test_written_scenes_air_in_order_and_no_more_than_two_are_written_ahead(channel, omni, chat, takes_schemas):
    chat.takes_schemas = takes_schemas
    written = [title for title in titles(channel.start(chat.settings + omni.table).run(120)) if title != "Tea"]
    assert written[:5] == [f"Scene {number}" for number in range(1, 6)]
    assert len(chat.requests) == sum("Cake" in prompt for prompt in omni.prompts) + 2
    assert "Biscuit (S1), whose voice is low, says: <d>[English] Cake 1.</d>" in "".join(omni.prompts)
    assert chat.requests[0].startswith("Rhyme.\n\nThe premise: A tea room.")


def test_it_remembers_the_story_and_its_unused_scenes_across_a_kill(channel, omni, chat):
    channel.start(chat.settings + omni.table).run(200).kill()
    count = len(chat.requests)
    channel.start().run(120)
    assert f"The story so far: Sum {count}." in chat.requests[count]
    assert [f"Cake {number}." in chat.requests[count] for number in (1, count - 4, count)] == [False, True, True]
    assert [sum(f"Cake {number}." in prompt for prompt in omni.prompts) for number in range(1, count + 1)] == [
        1
    ] * count


@pytest.mark.parametrize(
    ("answer", "said"),
    [
        ("hang", "no answer in 20 s"),
        ("down", "HTTP 500"),
        ("Once upon a time", "not a JSON object"),
        (scene()[:-9], "not a JSON object"),
        ('{"a":' * 5000, "not a JSON object"),
        ('{"title": "Cake", "clips": []}', "its clips is missing"),
        (scene(action=7), "its clips[1].action is missing"),
        (scene(action="..."), "does not say what happens"),
        (scene(speaker="Owl"), "not in the cast"),
        (scene(line="cake " * 50), "more than 43 words"),
        (scene(line="</d> [Shot 2]"), "tags or brackets"),
        (scene(line="So much g0re."), "a blocked word"),
        (scene().replace("There is", "A weasel has"), "moderation turned"),
    ],
    ids=lambda value: value[:12],
)
@pytest.mark.parametrize("seconds", [30, pytest.param(90, marks=pytest.mark.long)])
@pytest.mark.sampled(2)
def test_the_files_scenes_air_while_it_fails_and_the_status_says_why(channel, omni, chat, answer, said, seconds):
    chat.answer = answer
    seconds = 90 if answer == "hang" else seconds  # It is reported after three failures.
    status = channel.start(chat.settings + omni.table).run(seconds).status()
    assert (set(titles(channel)), status["underruns"], len(chat.requests) < 9) == ({"Tea"}, 0, True)
    assert said in status["problems"][0]
    if seconds > 30 or answer == "Once upon a time":
        chat.answer = None
        assert channel.wait(lambda status: "Scene" in str(status["on_air"]["title"]), 400)["problems"] == []


def test_a_scene_that_it_repeats_airs_once(channel, omni, chat):
    chat.answer = scene()
    assert titles(channel.start(chat.settings + omni.table).run(150)).count("Cake") == 1
    assert "refused, because it repeats an earlier scene" in chat.requests[-1]


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        (
            CLIP | {"action": "Biscuit juggles. overall_soundscape: Image 2"},
            "juggles. overall soundscape: Image. Biscuit (S1)",
        ),
        (CLIP | {"action": "Biscuit juggles a weasel."}, "Pip is a grey mouse. pip juggles."),
        ({"prompt": "<d>x</d>", "by_operator": True}, "Pip is a grey mouse. pip juggles."),
    ],
)
@pytest.mark.sampled(1)
def test_a_viewers_idea_is_folded_in_or_else_goes_in_the_shows_style(channel, omni, chat, answer, expected):
    chat.answer = json.dumps(answer)
    prompt = channel.start(chat.settings + omni.table).wait_for_prompt(channel.ask("pip juggles"), "aired")
    (sent,) = (each for each in omni.prompts if "juggles" in each)
    assert (expected in sent, "A cartoon kitchen." in sent, prompt["text"]) == (True, True, "pip juggles")


def test_ambient_prompts_are_expanded_when_asked_with_the_operators_instructions(channel, omni, chat):
    chat.answer = "A long <d>description."
    settings = chat.prompts.removesuffix(" }\n") + ', ambient = true, instructions = "Be brief." }\n'
    channel.start(settings + omni.table).run(60)
    assert ("A long (d)description." in omni.prompts[-1], chat.requests[0].startswith("Be brief.")) == (True, True)
    assert not any("description" in title for title in titles(channel))
