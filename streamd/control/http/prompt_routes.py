"""Prompts, votes and likes over HTTP."""

import asyncio
import re
from functools import partial
from http import HTTPStatus
from typing import Annotated, cast, get_args

from aiohttp import web
from pydantic import BaseModel, Field

from streamd.control.actions import OperatorActions, PromptAction
from streamd.control.http.clients import Clients
from streamd.control.http.prompt_views import PromptViews
from streamd.control.http.requests import VIA, read_body, read_number
from streamd.core.channel import ChannelCore
from streamd.core.refusals import RefusalReason, Refused
from streamd.core.values.requested import OPEN_STATES, RequestedPrompt
from streamd.deliver.shared_clips import SharedClips
from streamd.prompts.intake import Intake, OperatorSubmission, Submission
from streamd.prompts.shows.lineup import Lineup

MOST_ENDED = 200
KEY_HEADER = "Prompt-Key"
_KEY = re.compile(r"[\w-]{16,100}", re.ASCII)


class ViewerPromptRoutes:
    def __init__(
        self, core: ChannelCore, intake: Intake, clients: Clients, views: PromptViews, shared: SharedClips
    ) -> None:
        self._core = core
        self._intake = intake
        self._clients = clients
        self._views = views
        self._shared = shared

    def table(self) -> list[web.RouteDef]:
        return [
            web.post("/api/prompts", self._submit),
            web.get("/api/prompts", self._list),
            web.get("/api/prompts/{id}", self._get),
            web.delete("/api/prompts/{id}", self._take_back),
            web.get("/api/prompts/{id}/clip.mp4", self._clip),
            web.post("/api/prompts/{id}/votes", self._vote),
            web.post("/api/clips/{id}/votes", self._like),
        ]

    async def _submit(self, request: web.Request) -> web.Response:
        client, body, key = self._clients.of(request), await read_body(request, Submission), _key_of(request)
        is_local = self._clients.is_local(request)
        prompt = await self._intake.submit(body.text, body.author, client, is_local=is_local, key=key)
        return self._show(request, prompt, HTTPStatus.ACCEPTED)

    async def _get(self, request: web.Request) -> web.Response:
        return self._show(request, self._core.prompts.require(request.match_info["id"]))

    async def _list(self, request: web.Request) -> web.Response:
        headers = {"Cache-Control": "max-age=1"}
        return web.Response(body=self._views.whole_queue(), content_type="application/json", headers=headers)

    async def _take_back(self, request: web.Request) -> web.Response:
        await self._intake.take_back(prompt := self._own(request, "take it back"), self._clients.of(request))
        return self._show(request, prompt)

    async def _clip(self, request: web.Request) -> web.StreamResponse:
        clip_id = self._clip_of(self._own(request, "watch its clip here"))
        path = await self._shared.file(clip_id or "", "mp4", for_sender=True)
        return web.FileResponse(path, headers={"Content-Type": "video/mp4", "Cache-Control": "no-store"})

    async def _vote(self, request: web.Request) -> web.Response:
        return self._show(request, await self._intake.vote(request.match_info["id"], self._clients.of(request)))

    async def _like(self, request: web.Request) -> web.Response:
        entry = self._intake.like(request.match_info["id"], self._clients.of(request))
        return web.json_response({"id": entry.clip.id, "likes": entry.likes})

    def _own(self, request: web.Request, wish: str) -> RequestedPrompt:
        prompt = self._core.prompts.require(request.match_info["id"])
        if not self._intake.is_sender(prompt, self._clients.of(request), _key_of(request)):
            raise Refused(RefusalReason.FORBIDDEN, f"only whoever sent the prompt can {wish}")
        return prompt

    def _clip_of(self, prompt: RequestedPrompt) -> str | None:
        entry = self._core.library.of_prompt(prompt.id)
        return entry.clip.id if entry and self._core.clips.rerun(entry.clip.id) else None

    def _show(self, request: web.Request, prompt: RequestedPrompt, status: HTTPStatus = HTTPStatus.OK) -> web.Response:
        client = None if self._clients.is_from_another_site(request) else self._clients.address_of(request)
        is_theirs = client is not None and self._intake.is_sender(prompt, client, _key_of(request))
        clip_url = f"/api/prompts/{prompt.id}/clip.mp4" if is_theirs and self._clip_of(prompt) else None
        view = self._views.one(prompt) | {"yours": is_theirs, "clip_url": clip_url}
        return web.json_response(view, status=status, headers={"Cache-Control": "no-store"})


class SceneChoice(BaseModel, strict=True):
    """{"scene": "<its title>"}, or {"scene": "<show>/<its title>"}"""

    scene: Annotated[str, Field(max_length=400)]


class OperatorPromptRoutes:
    def __init__(self, core: ChannelCore, actions: OperatorActions, views: PromptViews, lineup: Lineup) -> None:
        self._lineup = lineup
        self._core = core
        self._actions = actions
        self._view = partial(views.one, for_operator=True)

    def table(self) -> list[web.RouteDef]:
        return [
            web.post("/api/prompts", self._submit),
            web.post("/api/scenes/try", self._try_scene),
            web.get("/api/prompts", self._list),
            web.get("/api/prompts/{id}", self._get),
            web.post(f"/api/prompts/{{id}}/{{action:{'|'.join(get_args(PromptAction))}}}", self._act),
        ]

    async def _submit(self, request: web.Request) -> web.Response:
        body = await read_body(request, OperatorSubmission)
        prompt = await self._actions.submit_prompt(
            body.text, body.author, request[VIA], verbatim=body.verbatim, hold=body.hold
        )
        return web.json_response(self._view(prompt), status=HTTPStatus.ACCEPTED)

    async def _try_scene(self, request: web.Request) -> web.Response:
        found = await asyncio.to_thread(self._lineup.find_scene, (await read_body(request, SceneChoice)).scene)
        prompts = await self._actions.try_scene(*found, request[VIA])
        return web.json_response({"prompts": list(map(self._view, prompts))}, status=HTTPStatus.ACCEPTED)

    async def _list(self, request: web.Request) -> web.Response:
        ended = self._core.prompts.last_ended(int(read_number(request, "ended", 0, 0, MOST_ENDED)))
        lists = {"prompts": self._core.prompts.having(*OPEN_STATES), "ended": ended}
        return web.json_response({name: list(map(self._view, prompts)) for name, prompts in lists.items()})

    async def _get(self, request: web.Request) -> web.Response:
        return web.json_response(self._view(self._core.prompts.require(request.match_info["id"])))

    async def _act(self, request: web.Request) -> web.Response:
        action = cast(PromptAction, request.match_info["action"])
        prompt, saved = await self._actions.act_on_prompt(action, request.match_info["id"], request[VIA])
        return web.json_response(self._view(prompt) | {"saved": saved})


def _key_of(request: web.Request) -> str | None:
    if (key := request.headers.get(KEY_HEADER)) is not None and not _KEY.fullmatch(key):
        raise Refused(RefusalReason.MALFORMED, f"{KEY_HEADER} must be 16 to 100 random letters, digits, - and _")
    return key
