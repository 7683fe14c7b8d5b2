"""The OpenAI-compatible endpoints, against a server on loopback."""

import contextlib

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from streamd.prompts.endpoint import EndpointFailed, OpenAiEndpoint
from streamd.settings.sections import EndpointSettings


@contextlib.asynccontextmanager
async def served(base, route, content="A fox.", status=200):
    asked = []

    async def answer(request):
        asked.append(request.path_qs)
        if request.path_qs != route:
            raise web.HTTPNotFound
        body = {"choices": [{"message": {"content": content}}], "results": [{"flagged": True}]}
        return web.json_response(body, status=status)

    app = web.Application()
    app.router.add_post("/{path:.*}", answer)
    async with TestServer(app, host="127.0.0.1") as server:
        yield (
            OpenAiEndpoint(EndpointSettings(url=f"http://127.0.0.1:{server.port}{base}", timeout_seconds=60), None),
            asked,
        )


@pytest.mark.parametrize(
    ("base", "route", "wrong_tries"),
    [
        ("", "/v1/chat/completions", 0),
        ("/v1/", "/v1/chat/completions", 0),
        ("/openai", "/openai/v1/chat/completions", 0),
        ("/v1beta/openai/", "/v1beta/openai/chat/completions", 0),
        ("/api/paas/v4", "/api/paas/v4/chat/completions", 0),
        ("/v1/chat/completions", "/v1/chat/completions", 0),
        ("/deployments/m?api-version=2024-10-21", "/deployments/m/chat/completions?api-version=2024-10-21", 0),
        ("", "/chat/completions", 1),
        ("/api", "/api/chat/completions", 1),
        ("/v1/gateway/mine", "/v1/gateway/mine/v1/chat/completions", 1),
    ],
)
async def test_any_base_url_works_and_a_wrong_path_is_tried_only_once(base, route, wrong_tries):
    async with served(base, route) as (endpoint, asked):
        assert [await endpoint.expand("fox", "") for _ in range(2)] == ["A fox."] * 2
    assert asked[wrong_tries:] == [route] * 2


async def test_the_moderator_takes_any_base_url_too():
    async with served("/v2", "/v2/moderations") as (endpoint, _):
        assert await endpoint.flags("fox")


@pytest.mark.parametrize(("status", "fix"), [(404, "check its url"), (400, "may need a model")])
async def test_a_refusal_names_the_likely_fix(status, fix):
    async with served("", "/v1/chat/completions", status=status) as (endpoint, _):
        with pytest.raises(EndpointFailed, match=fix):
            await endpoint.expand("fox", "")


@pytest.mark.parametrize(
    "content",
    [
        "<think>\nHmm.\n</think>\n\nA fox.",
        "Hmm.\n</think>A fox.",
        f"<THINKING>{'Hmm. ' * 2000}</THINKING><answer>A fox.</answer>",
        "<think>a</think><think>b</think>A fox.<think>And",
        "[THINK]Hmm.[/THINK]A fox.",
        "<|channel|>analysis<|message|>Hmm.<|end|><|start|>assistant<|channel|>final<|message|>A fox.<|return|>",
        [{"type": "thinking", "text": "Hmm."}, {"type": "text", "text": "A fox."}],
    ],
    ids=lambda content: str(content)[:20],
)
async def test_a_models_thoughts_are_left_out(content):
    async with served("", "/v1/chat/completions", content) as (endpoint, _):
        assert await endpoint.expand("fox", "") == "A fox."


@pytest.mark.parametrize("content", ["<think>Hmm, a fox", "<think>Hmm.</think> ", None])
async def test_thoughts_alone_are_no_answer(content):
    async with served("", "/v1/chat/completions", content) as (endpoint, _):
        with pytest.raises(EndpointFailed, match="empty"):
            await endpoint.expand("fox", "")
