"""Prompts and votes over HTTP."""

from functools import partial
from http import HTTPStatus
from typing import cast, get_args

from aiohttp import web

from streamd.control.actions import OperatorActions, PromptAction
from streamd.control.http.clients import Clients
from streamd.control.http.prompt_views import PromptViews
from streamd.control.http.requests import VIA, read_body, read_number
from streamd.core.channel import ChannelCore
from streamd.core.values.requested import OPEN_STATES, RequestedPrompt
from streamd.prompts.intake import Intake, OperatorSubmission, Submission

MOST_ENDED = 200


class ViewerPromptRoutes:
    def __init__(self, core: ChannelCore, intake: Intake, clients: Clients, views: PromptViews) -> None:
        self._core = core
        self._intake = intake
        self._clients = clients
        self._views = views
        self._show = partial(_show, views)

    def table(self) -> list[web.RouteDef]:
        return [
            web.post("/api/prompts", self._submit),
            web.get("/api/prompts", self._list),
            web.get("/api/prompts/{id}", self._get),
            web.post("/api/prompts/{id}/votes", self._vote),
        ]

    async def _submit(self, request: web.Request) -> web.Response:
        client, body = self._clients.of(request), await read_body(request, Submission)
        prompt = await self._intake.submit(body.text, body.author, client, is_local=self._clients.is_local(request))
        return self._show(prompt, HTTPStatus.ACCEPTED)

    async def _get(self, request: web.Request) -> web.Response:
        return self._show(self._core.prompts.require(request.match_info["id"]))

    async def _list(self, request: web.Request) -> web.Response:
        headers = {"Cache-Control": "max-age=1"}
        return web.Response(body=self._views.whole_queue(), content_type="application/json", headers=headers)

    async def _vote(self, request: web.Request) -> web.Response:
        return self._show(await self._intake.vote(request.match_info["id"], self._clients.of(request)))


class OperatorPromptRoutes:
    def __init__(self, core: ChannelCore, actions: OperatorActions, views: PromptViews) -> None:
        self._core = core
        self._actions = actions
        self._view = partial(views.one, for_operator=True)

    def table(self) -> list[web.RouteDef]:
        return [
            web.post("/api/prompts", self._submit),
            web.get("/api/prompts", self._list),
            web.get("/api/prompts/{id}", self._get),
            web.post(f"/api/prompts/{{id}}/{{action:{'|'.join(get_args(PromptAction))}}}", self._act),
        ]

    async def _submit(self, request: web.Request) -> web.Response:
        body = await read_body(request, OperatorSubmission)
        prompt = await self._actions.submit_prompt(body.text, body.author, request[VIA], verbatim=body.verbatim)
        return web.json_response(self._view(prompt), status=HTTPStatus.ACCEPTED)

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


def _show(views: PromptViews, prompt: RequestedPrompt, status: HTTPStatus = HTTPStatus.OK) -> web.Response:
    return web.json_response(views.one(prompt), status=status, headers={"Cache-Control": "no-store"})
