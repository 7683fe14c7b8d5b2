"""A shared clip's page, with its link preview, and its video and poster."""

import html
from string import Template
from typing import cast

from aiohttp import web

from streamd.control.http.pages import WEB
from streamd.core.refusals import Refused
from streamd.deliver.shared_clips import SharedClips, Suffix
from streamd.settings.live import LiveSettings
from streamd.settings.marks import Marks

CACHE_SECONDS = 30
"""How long a proxy or a browser may go on showing a clip that has been taken down."""
_TYPES = {"mp4": "video/mp4", "jpg": "image/jpeg"}


class ShareRoutes:
    def __init__(self, shared: SharedClips, live: LiveSettings, marks: Marks) -> None:
        """Blocks."""
        self._shared = shared
        self._live = live
        self._marks = marks
        self._clip_page, self._missing_page = (
            Template((WEB / "viewer" / name).read_text("utf-8")) for name in ("clip.html", "no-clip.html")
        )

    def table(self) -> list[web.RouteDef]:
        return [web.get("/clips/{id:[^/.]+}", self._page), web.get("/clips/{id:[^/.]+}.{suffix:mp4|jpg}", self._file)]

    async def _page(self, request: web.Request) -> web.Response:
        channel = self._live.current.channel
        try:
            clip = self._shared.clip(request.match_info["id"])
        except Refused:
            response = _filled(self._missing_page, 404, name=channel.name)
            if self._shared.will_be_shared(request.match_info["id"]):
                response.headers["Retry-After"] = "1"
            return response
        mark = self._marks.mark(clip.generator, rehearsal=clip.rehearsal)
        return _filled(
            self._clip_page,
            200,
            id=clip.id,
            url=f"{channel.url or f'{request.scheme}://{request.host}'}/clips/{clip.id}",
            title=clip.title,
            name=channel.name,
            mark=mark,
            about=" \N{MIDDLE DOT} ".join(filter(None, [mark, channel.description or f"From {channel.name}"])),
            width=channel.width,
            height=channel.height,
        )

    async def _file(self, request: web.Request) -> web.StreamResponse:
        path = await self._shared.file(request.match_info["id"], suffix := cast(Suffix, request.match_info["suffix"]))
        headers = {"Content-Type": _TYPES[suffix], "Cache-Control": f"max-age={CACHE_SECONDS}"}
        return web.FileResponse(path, headers=headers)


def _filled(page: Template, status: int, **values: object) -> web.Response:
    # Not to be cached: without channel.url, its links hold whatever host the request named.
    headers = {"Cache-Control": "no-store", "Content-Security-Policy": "default-src 'self'; script-src 'none'"}
    text = page.substitute({name: html.escape(str(value)) for name, value in values.items()})
    return web.Response(status=status, text=text, content_type="text/html", headers=headers)
