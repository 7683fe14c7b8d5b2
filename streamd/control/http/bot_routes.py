"""Prompts and votes that a bot of the operator's sends for its users. They are viewers' prompts in every other way."""

from http import HTTPStatus
from typing import Annotated

from aiohttp import web
from pydantic import BaseModel, Field

from streamd.control.http.prompt_views import PromptViews
from streamd.control.http.requests import bears, read_body
from streamd.core.channel import ChannelCore
from streamd.core.refusals import RefusalReason, Refused
from streamd.core.values.requested import RequestedPrompt
from streamd.prompts.intake import Intake
from streamd.system.plain_text import one_line

ORIGIN = "bot"


class BotUser(BaseModel, strict=True, defer_build=True):
    """{"author": "a name"}, with "user": "<an id that does not change>" if the name can"""

    author: Annotated[str, Field(max_length=200)]
    user: Annotated[str, Field(min_length=1, max_length=200)] | int | None = None

    @property
    def client(self) -> str:
        if not (name := one_line(self.author)):
            raise Refused(RefusalReason.INVALID, "the author is empty; say who it is from")
        return f"bot name {name.casefold()}" if self.user is None else f"bot user {self.user}"


class BotSubmission(BotUser, strict=True):
    """{"text": "what to show", "author": "a name"}, with "user": "<an id that does not change>" if the name can"""

    text: str


class BotRoutes:
    def __init__(self, token: str, core: ChannelCore, intake: Intake, views: PromptViews) -> None:
        self._token = token
        self._core = core
        self._intake = intake
        self._views = views

    def table(self) -> list[web.RouteDef]:
        return [
            web.post("/api/bot/prompts", self._submit),
            web.post("/api/bot/prompts/{id}/votes", self._vote),
            web.delete("/api/bot/prompts/{id}", self._withdraw),
        ]

    async def _submit(self, request: web.Request) -> web.Response:
        self._require_token(request)
        body = await read_body(request, BotSubmission)
        prompt = await self._intake.submit(body.text, body.author, body.client, origin=ORIGIN)
        return self._show(prompt, HTTPStatus.ACCEPTED)

    async def _vote(self, request: web.Request) -> web.Response:
        self._require_token(request)
        body = await read_body(request, BotUser)
        return self._show(await self._intake.vote(request.match_info["id"], body.client, one_line(body.author)))

    async def _withdraw(self, request: web.Request) -> web.Response:
        self._require_token(request)
        if (prompt := self._core.prompts.require(request.match_info["id"])).origin != ORIGIN or prompt.operator:
            raise Refused(RefusalReason.FORBIDDEN, "the bot can withdraw only the prompts that it sent")
        await self._intake.withdraw(prompt, "it was withdrawn where it was sent")
        return self._show(prompt)

    def _require_token(self, request: web.Request) -> None:
        if not bears(request, self._token):
            raise Refused(RefusalReason.UNAUTHORIZED, "send 'Authorization: Bearer <the bot's token>'")

    def _show(self, prompt: RequestedPrompt, status: HTTPStatus = HTTPStatus.OK) -> web.Response:
        return web.json_response(self._views.one(prompt), status=status)
