"""The operator's actions over HTTP."""

from typing import Annotated, Any, cast

from aiohttp import web
from pydantic import BaseModel, Field, RootModel

from streamd.control.actions import OperatorActions
from streamd.control.http.requests import MOST_ROWS, VIA, read_body
from streamd.core.channel import ChannelCore
from streamd.core.review.clip_actions import ClipAction
from streamd.core.values.ban import Ban
from streamd.prompts.intake import MAX_AUTHOR_CHARACTERS
from streamd.settings.fields import Money, Name
from streamd.settings.live import LIVE_KEYS, LiveSettings, flattened, value_of


class Patch(RootModel[dict[str, Any]]):
    """the settings to change, such as {"buffer": {"target_seconds": 45}}; null resets one"""


class Slate(BaseModel, strict=True):
    """{"on": true} or {"on": false}"""

    on: bool


class ShowChoice(BaseModel, strict=True):
    """{"show": "<name>"}, or {"show": null} for the timetable"""

    show: str | None


class BanRequest(BaseModel, strict=True):
    """{"prompt": "<id>"} or {"clip": "<id>"} to ban its sender, or {"author": "<name of up to 40 characters>"}"""

    prompt: str | None = None
    clip: str | None = None
    author: Annotated[str, Field(max_length=MAX_AUTHOR_CHARACTERS)] | None = None


class ProbeCost(BaseModel, strict=True):
    """{"generator": "<name>", "cost": 1.5}"""

    generator: Name
    cost: Money


class ActionRoutes:
    def __init__(self, core: ChannelCore, live: LiveSettings, actions: OperatorActions) -> None:
        self._core = core
        self._live = live
        self._actions = actions

    def table(self) -> list[web.RouteDef]:
        return [
            web.get("/api/settings", self._get_settings),
            web.patch("/api/settings", self._change_settings),
            web.delete("/api/settings", self._reset_settings),
            web.post("/api/slate", self._slate),
            web.post("/api/show", self._choose_show),
            web.post("/api/skip", self._skip),
            web.delete("/api/clips/{id}", self._act_on_clip),
            web.post("/api/clips/{id}/{action:pin|unpin|withhold|reinstate|release|dismiss}", self._act_on_clip),
            web.post("/api/generators/{name}/{action:drain|resume}", self._drain),
            web.put("/api/probes/{id:[0-9a-f]{16}}", self._count_probe),
            web.get("/api/bans", self._bans),
            web.post("/api/bans", self._ban),
            web.delete("/api/bans/{id}", self._unban),
        ]

    async def _get_settings(self, request: web.Request) -> web.Response:
        return web.json_response(self._settings())

    async def _change_settings(self, request: web.Request) -> web.Response:
        wanted = dict(flattened((await read_body(request, Patch)).root))
        return _done(await self._actions.change_settings(wanted, request[VIA]), **self._settings())

    async def _reset_settings(self, request: web.Request) -> web.Response:
        wanted = dict.fromkeys(self._live.changes)
        return _done(await self._actions.change_settings(wanted, request[VIA]), **self._settings())

    async def _slate(self, request: web.Request) -> web.Response:
        on = (await read_body(request, Slate)).on
        return _done(await self._actions.hold_slate(on, request[VIA]), on=on)

    async def _choose_show(self, request: web.Request) -> web.Response:
        show = (await read_body(request, ShowChoice)).show
        return _done(await self._actions.choose_show(show, request[VIA]), show=show)

    async def _skip(self, request: web.Request) -> web.Response:
        return _done(await self._actions.skip(request.query.get("clip"), request[VIA]))

    async def _act_on_clip(self, request: web.Request) -> web.Response:
        action = cast(ClipAction, request.match_info.get("action", "remove"))
        message, saved = await self._actions.act_on_clip(action, request.match_info["id"], request[VIA])
        return _done(saved, message=message, **{"pinned": action == "pin"} if action.endswith("pin") else {})

    async def _drain(self, request: web.Request) -> web.Response:
        name, drained = request.match_info["name"], request.match_info["action"] == "drain"
        return _done(await self._actions.drain(name, drained, request[VIA]), drained=drained)

    async def _count_probe(self, request: web.Request) -> web.Response:
        body = await read_body(request, ProbeCost)
        return _done(await self._actions.count_probe(request.match_info["id"], body.generator, body.cost, request[VIA]))

    async def _bans(self, request: web.Request) -> web.Response:
        return web.json_response({"bans": list(map(_ban_view, self._core.bans.bans))})

    async def _ban(self, request: web.Request) -> web.Response:
        body = await read_body(request, BanRequest)
        ban, saved = await self._actions.ban(request[VIA], prompt_id=body.prompt, clip_id=body.clip, author=body.author)
        return _done(saved, **_ban_view(ban))

    async def _unban(self, request: web.Request) -> web.Response:
        back, saved = await self._actions.unban(request.match_info["id"], request[VIA])
        message = f"The ban is lifted. Aired clips that return: {len(back)}. Those that had not aired stay rejected."
        return _done(
            saved, message=message, returned=[{"id": clip.id, "title": clip.title} for clip in back[:MOST_ROWS]]
        )

    def _settings(self) -> dict[str, Any]:
        """Only the keys that can change, none of which is a secret."""
        live, answer = self._live, dict[str, Any]()
        for key in LIVE_KEYS:
            section, name = key.split(".")
            answer.setdefault(section, {})[name] = value_of(live.current, key)
        return answer | {"differences": live.differences}


def _ban_view(ban: Ban) -> dict[str, Any]:
    whom = {"of": "sender" if ban.sender else "name", "author": ban.author, "text": ban.text}
    return {"id": ban.id, **whom, "time": round(ban.date)}


def _done(saved: bool, **details: Any) -> web.Response:
    return web.json_response({"saved": saved, **details})
