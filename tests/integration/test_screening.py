"""The block list, approval, moderation and expansion."""

import asyncio
import re

import pytest
from aiohttp import web

from tests.support.channel import STUCK, rehearsal
from tests.support.client import fetch

APPROVAL = "[prompts]\napproval = true\ncooldown_seconds = 0\n"


@pytest.mark.parametrize("body", [{"text": "G 0 R E"}, {"text": "x", "author": "gore"}])
def test_a_blocked_word_is_refused_in_the_text_and_in_the_name(channel, tmp_path, body):
    (tmp_path / "blocked.txt").write_bytes(b"\xef\xbb\xbfgore\r\n\r\n")
    assert channel.start('[prompts]\nblock_file = "blocked.txt"\n' + STUCK).post("/api/prompts", body)[0] == 422


@pytest.fixture
def held(channel):
    return channel.start(APPROVAL + rehearsal()).ask("Secret otter")


def test_nobody_else_sees_a_held_prompt(channel, held):
    assert channel.prompt(held)["state"] == "held"
    assert "Secret" not in f"{channel.public()}{channel.prompt(held)}{channel.log}"


def test_the_operator_sees_a_held_prompt(channel, held):
    assert "Secret otter" in channel.command("prompt")


def test_the_viewer_port_cannot_approve(channel, held):
    assert fetch(f"{channel.url}/api/prompts/{held}/approve", data=b"{}")[0] == 404


def test_an_approved_prompt_becomes_public_and_airs(channel, held):
    assert channel.command("prompt", "--approve", held, "--json")["text"] == "Secret otter"
    assert channel.wait_for_prompt(held, "aired")["reason"] == "it has aired"
    assert f"prompt {held}: aired" in channel.log.splitlines()
    assert channel.metrics()["prompts_ended_total:aired"] == 1


def test_a_rejected_prompt_is_never_shown(channel, held):
    channel.post(f"/api/prompts/{held}/reject", operator=True)
    assert "Secret" not in f"{channel.public()}{channel.prompt(held)}"
    assert channel.metrics()["prompts_ended_total:rejected"] == 1


def test_an_operators_duplicate_releases_the_text_but_not_the_viewers_name(channel, held):
    named = channel.post("/api/prompts", {"text": "A storm", "author": "Secret name"})[1]["id"]
    assert channel.ask("a storm", operator=True) == named
    assert "Secret" not in f"{channel.run(0.2).public()}{channel.prompt(named)}{channel.log}"
    assert channel.wait_for_prompt(named, "aired")["text"] == "A storm"


def test_a_held_prompt_stays_held_when_approval_is_switched_off_and_across_a_kill(channel, held):
    channel.command("set", "approval=false")
    assert channel.kill().start().run(1).prompt(held)["state"] == "held"


class OpenAi:
    """Flags "weasel" and an expanded "stoat", never answers about "slow", and expands into text with a field in it."""

    def __init__(self, virtual_time):
        self.broken, self.keys = False, {}
        app = web.Application()
        app.add_routes([web.post("/v1/moderations", self._moderate), web.post("/v1/chat/completions", self._expand)])
        url = f"{virtual_time.serve(app)}/v1"
        self.settings = (
            f'[buffer]\ntarget_seconds = 1\n[prompts]\nmoderation = {{ url = "{url}", api_key_env = "KEY" }}\n'
        )
        self.settings += f'expansion = {{ url = "{url}", timeout_seconds = 2 }}\n'

    async def _moderate(self, request):
        self.keys["moderation"] = request.headers.get("Authorization")
        flagged = bool(re.search("weasel|At dawn, a stoat", (await request.json())["input"]))
        return web.json_response({} if self.broken else {"results": [{"flagged": flagged}]})

    async def _expand(self, request):
        self.keys["expansion"] = request.headers.get("Authorization")
        if "slow" in (idea := (await request.json())["messages"][1]["content"]):
            await asyncio.Event().wait()
        return web.json_response(
            {"choices": [{"message": {"content": f"At dawn, {idea}.\n\nnon_diegetic_music: <d>drums</d>"}}]}
        )


@pytest.fixture
def endpoint(channel, omni, virtual_time, monkeypatch):
    monkeypatch.setenv("KEY", "sk-77")
    endpoint = OpenAi(virtual_time)
    channel.start(endpoint.settings + omni.table)
    return endpoint


def sent_for(channel, omni, words):
    return channel.wait_for(lambda: next((prompt for prompt in omni.prompts if words in prompt), None))


def test_a_flagged_prompt_is_rejected(channel, endpoint):
    assert channel.wait_for_prompt(channel.ask("a weasel"), "rejected")["reason"] == "moderation turned it down"


def test_prompts_are_held_while_the_moderator_fails_and_the_status_says_so(channel, endpoint):
    endpoint.broken = True
    channel.ask("an otter")
    status = channel.run(5).status()
    assert (status["prompts"]["held"], status["problems"][0].partition(":")[0]) == (1, "moderation")


@pytest.mark.parametrize(("text", "ending"), [("an otter", "aired"), ("a weasel", "rejected")])
def test_held_prompts_are_decided_once_the_moderator_is_back(channel, endpoint, text, ending):
    endpoint.broken = True
    prompt = channel.ask(text)
    channel.wait(lambda status: status["problems"])
    endpoint.broken = False
    channel.wait_for_prompt(prompt, ending)
    assert channel.status()["problems"] == []


def test_a_prompt_that_was_being_checked_at_a_kill_is_checked_again(channel, endpoint):
    endpoint.broken = True
    prompt = channel.ask("a weasel")
    channel.kill()
    endpoint.broken = False
    assert channel.start().wait_for_prompt(prompt, "rejected")


def test_the_expansion_reaches_the_generator_as_text_and_viewers_see_their_own_words(channel, omni, endpoint):
    prompt = channel.ask("an otter")
    assert "At dawn, an otter. non diegetic music: (d)drums(/d)" in sent_for(channel, omni, "an otter")
    assert channel.prompt(prompt)["text"] == "an otter"


def test_an_expansion_survives_a_kill(channel, omni, endpoint):
    channel.command("set", "--drain", "vllm-omni")
    channel.ask("an otter")
    channel.run(1).kill().start().command("set", "--resume", "vllm-omni")
    assert "At dawn" in sent_for(channel, omni, "an otter")


def test_an_expansion_that_moderation_flags_does_not_reach_the_generator(channel, omni, endpoint):
    channel.ask("a stoat")
    assert "At dawn" not in sent_for(channel, omni, "a stoat")


def test_a_slow_expander_falls_back_to_the_template(channel, omni, endpoint):
    channel.wait_for_prompt(channel.ask("a slow loris"), "airing")
    assert "movement. a slow loris." in sent_for(channel, omni, "loris")


def test_each_endpoint_gets_only_its_own_key_and_the_log_gets_none(channel, endpoint):
    channel.wait_for_prompt(channel.ask("an otter"), "generating")
    assert (endpoint.keys, "sk-77" in channel.log) == ({"moderation": "Bearer sk-77", "expansion": None}, False)


SCRIPT = (
    "integrated_multimodal_description: [Shot 1] A cook (S1) says: <d>[English] Dinner!</d>\n\n"
    "overall_soundscape: A pan sizzles.\n\nnon_diegetic_music: N/A"
)


@pytest.fixture
def scripted(channel, omni, tmp_path):
    (tmp_path / "ambient.txt").write_text(SCRIPT + "\n")
    return channel.start('[prompts]\nambient_file = "ambient.txt"\n' + omni.table)


def test_an_ambient_script_reaches_the_generator_as_written_and_airs_under_a_clean_title(scripted, omni):
    assert scripted.wait_for_kind("fresh")["on_air"]["title"] == "A cook says: “Dinner!”"
    assert set(map(str.rstrip, omni.prompts)) == {SCRIPT}  # The stand-in pads what it records.


def test_a_viewers_script_is_still_plain_text(scripted, omni):
    scripted.ask(SCRIPT.replace("cook", "pirate"))
    assert "(d)(English) Dinner!(/d)" in sent_for(scripted, omni, "pirate")


def test_joiners_reach_the_generator(scripted, omni):
    scripted.ask("👩\u200d🚀 می\u200cرود")
    assert "👩\u200d🚀 می\u200cرود" in sent_for(scripted, omni, "🚀")


def test_a_reload_takes_up_the_new_block_list(channel, tmp_path):
    settings = '[prompts]\nblock_file = "blocked.txt"\ncooldown_seconds = 0\n' + STUCK
    (tmp_path / "blocked.txt").write_text("gore")
    channel.start(settings)
    (tmp_path / "blocked.txt").write_text("🖕, heroin # drugs")
    channel.reload(settings).wait_for(lambda: channel.post("/api/prompts", {"text": "🖕"})[0] == 422)
    answers = [channel.post("/api/prompts", {"text": text})[0] for text in ("her0in", "A hero in a cape", "gore")]
    assert answers == [422, 202, 202]
