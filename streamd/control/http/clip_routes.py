"""The library over HTTP: its list, and each clip's thumbnail and video."""

import asyncio
from collections.abc import Mapping, Sequence
from typing import Any

from aiohttp import web

from streamd.control.http.requests import MOST_ROWS, read_choice, read_number, read_search
from streamd.core.channel import ChannelCore
from streamd.core.clips import AirKind, Clip
from streamd.core.refusals import RefusalReason, Refused
from streamd.prepare.thumbnails import Thumbnails
from streamd.store.clips import ClipStore
from streamd.system.sliced_json import sliced_json

WITHHELD, HELD = "withheld", "held"
REVIEW = "review"
"""No kind of its own: the held clips and the reported ones."""
MOST_CLIPS = 10**9


class ClipRoutes:
    def __init__(self, core: ChannelCore, clip_store: ClipStore, thumbnails: Thumbnails) -> None:
        self._core = core
        self._clip_store = clip_store
        self._thumbnails = thumbnails

    def table(self) -> list[web.RouteDef]:
        return [
            web.get("/api/clips", self._list),
            web.get("/api/clips/{id}/thumbnail", self._thumbnail),
            web.get("/api/clips/{id}/video", self._video),
        ]

    async def _list(self, request: web.Request) -> web.Response:
        wanted = read_choice(request, "kind", (AirKind.FRESH, AirKind.RERUN, WITHHELD, HELD, REVIEW))
        newest_first, search = bool(read_choice(request, "order", ("newest",))), read_search(request)
        offset = int(read_number(request, "offset", 0, 0, MOST_CLIPS))
        limit = int(read_number(request, "limit", 1, 1, MOST_ROWS)) if "limit" in request.query else MOST_CLIPS
        found = await asyncio.to_thread(_matches, self._groups(wanted), search, newest_first)
        clips = (self._view(*entry) for entry in found[offset : offset + limit])
        return web.json_response(text=await sliced_json({"clips": clips, "total": len(found)}))

    def _groups(self, wanted: str | None) -> dict[str, list[Clip]]:
        core = self._core
        held = [each.clip for each in core.review.held_clips()]
        if wanted == REVIEW:
            reported: dict[str, list[Clip]] = {WITHHELD: [], AirKind.RERUN: [], AirKind.FRESH: []}
            for clip in core.review.reported_clips():
                kind = (
                    WITHHELD if core.ground_against(clip) else AirKind.RERUN if core.rerun(clip.id) else AirKind.FRESH
                )
                reported[kind].append(clip)
            return reported | {HELD: held}
        groups: dict[str, list[Clip]] = {HELD: held, WITHHELD: core.withheld_clips()}
        groups.update(core.clips().items())
        return {wanted: groups[wanted]} if wanted else groups

    async def _thumbnail(self, request: web.Request) -> web.Response:
        clip = self._core.clip(request.match_info["id"])
        if not (clip.size_bytes and (picture := await self._thumbnails.of(clip.id))):
            raise Refused(RefusalReason.NOT_FOUND, "that clip has no thumbnail for now")
        return web.Response(body=picture, content_type="image/jpeg")

    async def _video(self, request: web.Request) -> web.StreamResponse:
        if not (clip := self._core.clip(request.match_info["id"])).size_bytes:
            raise Refused(RefusalReason.CONFLICT, "that clip is still being encoded; try again in a moment")
        return web.FileResponse(self._clip_store.path_of(clip.id), headers={"Content-Type": "video/mp4"})

    def _view(self, kind: str, clip: Clip) -> dict[str, Any]:
        held, complaints = self._core.review.held(clip.id), self._core.review.complaints_about(clip.id)
        return (
            {"id": clip.id, "kind": kind, "title": clip.title, "seconds": round(clip.seconds, 3)}
            | {"generator": clip.generator, "prompt": clip.prompt_id, "scene": clip.scene}
            | {"pinned": self._core.is_pinned(clip), "stretch": round(clip.stretch, 3)}
            | {"time": clip.date and round(clip.date, 3), "author": clip.author, "can_ban": bool(clip.sender)}
            | {"withheld": self._core.ground_against(clip)}
            | {"held": held and held.hold, "flags": held.flags if held else ()}
            | {"reports": [{"time": round(each.date, 3), "reason": each.reason} for each in complaints]}
        )


def _matches(groups: Mapping[str, Sequence[Clip]], search: str, newest_first: bool) -> list[tuple[str, Clip]]:
    """Blocks."""
    words = search.casefold()
    found = [
        (kind, clip)
        for kind, clips in groups.items()
        for clip in clips
        if not words or words in f"{clip.title}\n{clip.id}\n{clip.author or ''}\n{clip.generator}".casefold()
    ]
    return sorted(found, key=lambda entry: entry[1].date or 0)[::-1] if newest_first else found
