"""The library over HTTP: its list, each clip's thumbnail and video, and trimming."""

import asyncio
from collections import Counter
from typing import Any, cast, get_args

from aiohttp import web

from streamd.control.actions import OperatorActions
from streamd.control.http.requests import MOST_ROWS, VIA, read_choice, read_number, read_search
from streamd.core.channel import ChannelCore
from streamd.core.clips import AirKind
from streamd.core.library.filter import STATES, WITHHELD, ClipFilter
from streamd.core.refusals import RefusalReason, Refused
from streamd.core.review.clip_actions import ClipAction
from streamd.core.values.entry import ClipState, Entry
from streamd.ingest.recovery import Recovery
from streamd.media.size import size_as_text
from streamd.prepare.thumbnails import Thumbnails
from streamd.store.clips import ClipStore
from streamd.store.layout import OWN_NAME
from streamd.system.sliced_json import sliced_json

HELD = "held"
KINDS = (HELD, WITHHELD, AirKind.FRESH, AirKind.RERUN)
REVIEW = "review"
"""No kind of its own: the held clips and the reported ones."""
MOST_CLIPS, LATEST_DATE = 10**9, 1e11


class ClipRoutes:
    def __init__(
        self,
        core: ChannelCore,
        clip_store: ClipStore,
        thumbnails: Thumbnails,
        recovery: Recovery,
        actions: OperatorActions,
    ) -> None:
        self._library, self._clips = core.library, core.clips
        self._clip_store = clip_store
        self._thumbnails = thumbnails
        self._recovery = recovery
        self._actions = actions

    def table(self) -> list[web.RouteDef]:
        return [
            web.get("/api/clips", self._list),
            web.get("/api/clips/{id}/check", self._check),
            web.get("/api/clips/{id}/thumbnail", self._thumbnail),
            web.get("/api/clips/{id}/video", self._video),
            web.post("/api/clips/{id}/import", self._import),
            web.get("/api/trim", self._trim),
            web.post("/api/trim", self._trim),
        ]

    async def _list(self, request: web.Request) -> web.Response:
        kind, query = read_choice(request, "kind", (*KINDS, REVIEW)), request.query
        wanted = ClipFilter(
            pinned=bool(read_choice(request, "pinned", ("true",))),
            show=query.get("show"),
            author=query.get("author"),
            state=read_choice(request, "state", STATES),
            since=read_number(request, "since", 0, 0, LATEST_DATE) or None,
            search=read_search(request),
        )
        newest_first = bool(read_choice(request, "order", ("newest",)))
        offset = int(read_number(request, "offset", 0, 0, MOST_CLIPS))
        limit = int(read_number(request, "limit", 1, 1, MOST_ROWS)) if "limit" in query else MOST_CLIPS
        library = self._library
        if kind == REVIEW:
            entries = [*library.reported.values(), *library.unpassed()]
        elif kind == WITHHELD:
            entries = [*library.shelves.withheld.values()]
        else:
            entries = [*library.buffer.fresh, *library.entries.values()]
        found = await asyncio.to_thread(_listed, entries, kind, wanted, newest_first)
        clips = (_view(entry) | {"part": self._part(entry)} for entry in found[offset : offset + limit])
        return web.json_response(text=await sliced_json({"clips": clips, "total": len(found)}))

    def _part(self, entry: Entry) -> tuple[int, int] | None:
        """Its place among the stored clips of its scene, and their number. Their titles are all the same."""
        scene = sorted(self._library.of_scene(entry.clip.scene), key=lambda each: each.clip.running_order)
        return (scene.index(entry) + 1, len(scene)) if len(scene) > 1 and entry in scene else None

    async def _check(self, request: web.Request) -> web.Response:
        """So that a command with several actions can find its mistakes before it carries out any."""
        action = read_choice(request, "action", get_args(ClipAction)) or "unpin"
        self._clips.check(cast(ClipAction, action), request.match_info["id"])
        return web.json_response({"possible": True})

    async def _thumbnail(self, request: web.Request) -> web.Response:
        clip = self._library.require(request.match_info["id"]).clip
        if not (clip.size_bytes and (picture := await self._thumbnails.of(clip.id))):
            raise Refused(RefusalReason.NOT_FOUND, "that clip has no thumbnail for now")
        return web.Response(body=picture, content_type="image/jpeg")

    async def _video(self, request: web.Request) -> web.StreamResponse:
        if not (clip := self._library.require(request.match_info["id"]).clip).size_bytes:
            raise Refused(RefusalReason.CONFLICT, "that clip is still being encoded; try again in a moment")
        return web.FileResponse(self._clip_store.path_of(clip.id), headers={"Content-Type": "video/mp4"})

    async def _import(self, request: web.Request) -> web.Response:
        """For a master that `streamd state import` has put in the clips folder."""
        if OWN_NAME.fullmatch(f"{(clip_id := request.match_info['id'])}.mp4") and clip_id.isalnum():
            await self._recovery.take([clip_id])
        return web.json_response(_view(self._library.require(clip_id)))

    async def _trim(self, request: web.Request) -> web.Response:
        found = await self._actions.preview_trim()
        answer = {
            "clips": [_view(entry) for _, entry in found[:MOST_ROWS]],
            "total": len(found),
            "bytes": sum(entry.budgeted_bytes for _, entry in found),
            "by_budget": Counter(budget for budget, _ in found),
        }
        return web.json_response(
            answer | ({"saved": await self._actions.trim(request[VIA])} if request.method == "POST" else {})
        )


def _kind(entry: Entry) -> str:
    if entry.standing.is_off_air:
        return HELD if entry.standing.hold else WITHHELD
    return AirKind.RERUN if entry.state is ClipState.AIRED else AirKind.FRESH


def _listed(entries: list[Entry], kind: str | None, wanted: ClipFilter, newest_first: bool) -> list[Entry]:
    """Blocks. A job that was stopped has an entry, and nothing to list yet."""
    found = [
        each for each in dict.fromkeys(entries) if (each.clip.size_bytes or each.ready_gops) and wanted.matches(each)
    ]
    if kind != REVIEW:
        found = sorted(
            (each for each in found if kind in (None, _kind(each))), key=lambda each: KINDS.index(_kind(each))
        )
    return sorted(found, key=lambda each: each.clip.date or 0)[::-1] if newest_first else found


def _view(entry: Entry) -> dict[str, Any]:
    clip, standing = entry.clip, entry.standing
    return (
        {"id": clip.id, "kind": _kind(entry), "state": standing.state, "blocks": sorted(standing.blocks)}
        | {"title": clip.title, "seconds": round(clip.seconds, 3), "generator": clip.generator}
        | {"prompt": clip.prompt_id, "scene": clip.scene, "show": clip.show, "plays": entry.plays}
        | {"pinned": standing.pinned, "stretch": round(clip.stretch, 3), "bytes": clip.size_bytes + clip.copy_bytes}
        | {"generated_size": size_as_text(clip.generated_size), "likes": entry.likes}
        | {"time": clip.date and round(clip.date, 3), "author": clip.author, "can_ban": bool(clip.sender)}
        | {"withheld": standing.takedown, "held": standing.hold, "flags": standing.flags}
        | {"reports": [{"time": round(each.date, 3), "reason": each.reason} for each in standing.reports]}
    )
