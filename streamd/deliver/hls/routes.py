"""HLS over HTTP, with the cache lifetimes of the draft's Appendix B, so that any cache can stand in front."""

from aiohttp import web

from streamd.deliver.hls.output import HlsOutput
from streamd.deliver.hls.playlist import MEDIA_PLAYLIST, SUBTITLES
from streamd.deliver.hls.webvtt import webvtt
from streamd.deliver.hls.window import Part, Segment

PLAYLIST_TYPE = "application/vnd.apple.mpegurl"
CORS = {"Access-Control-Allow-Origin": "*", "Access-Control-Expose-Headers": "Age, Date"}
# The draft asks for half a second on a plain playlist. HTTP counts whole ones: a shared cache gets one, a browser none.
PLAIN_PLAYLIST, BLOCKING_PLAYLIST, MEDIA = "max-age=0, s-maxage=1", "max-age=6", "max-age=60, immutable"
BLOCKING_FAILURE, FAILURE = "max-age=4", "max-age=1"
_NUMBER = r"[0-9]{1,18}"


class HlsRoutes:
    def __init__(self, output: HlsOutput) -> None:
        self._output = output
        self._window = output.window
        self._renditions = {name: index for index, name in enumerate(output.renditions)}

    def table(self) -> list[web.RouteDef]:
        media, text = r"/hls/{rendition:\d+p}/{token:[0-9a-f]+}", f"/hls/{{rendition:{SUBTITLES}}}/{{token:[0-9a-f]+}}"
        return [
            web.get("/hls/live.m3u8", self._multivariant),
            web.get(f"/hls/{{rendition}}/{MEDIA_PLAYLIST}", self._playlist),
            web.get(f"{media}-init.mp4", self._init),
            web.get(f"{media}-part{{number:{_NUMBER}}}.m4s", self._part),
            web.get(f"{media}-{{sequence:{_NUMBER}}}.m4s", self._segment),
            web.get(f"{text}-part{{number:{_NUMBER}}}.vtt", self._part),
            web.get(f"{text}-{{sequence:{_NUMBER}}}.vtt", self._segment),
            web.options("/hls/{anything:.*}", self._preflight),
        ]

    async def _multivariant(self, request: web.Request) -> web.Response:
        self._require_playable()
        return _answer(self._output.multivariant, PLAYLIST_TYPE, "max-age=1")

    async def _playlist(self, request: web.Request) -> web.Response:
        rendition = self._rendition(request)
        self._require_playable()
        self._output.plain_players.note(request)
        sequence, part = _directive(request, "_HLS_msn"), _directive(request, "_HLS_part")
        if sequence is None and part is not None:
            raise _refusal(web.HTTPBadRequest, "_HLS_part needs _HLS_msn", BLOCKING_FAILURE)
        if sequence is not None:
            if self._window.too_far_ahead(sequence, part):
                raise _refusal(web.HTTPBadRequest, "that is too far past the live edge", BLOCKING_FAILURE)
            if not await self._output.wait_until(lambda: self._window.has(sequence, part)):
                raise _refusal(web.HTTPServiceUnavailable, "that segment was not published in time", FAILURE)
        zipped = "gzip" in request.headers.get("Accept-Encoding", "")
        body = self._output.playlist(rendition, zipped=zipped)
        response = _answer(body, PLAYLIST_TYPE, PLAIN_PLAYLIST if sequence is None else BLOCKING_PLAYLIST)
        response.headers["Vary"] = "Accept-Encoding"
        if zipped:
            response.headers["Content-Encoding"] = "gzip"
        return response

    async def _init(self, request: web.Request) -> web.Response:
        rendition = self._rendition(request, self._output.init_token)
        return _answer(self._output.init_segments[rendition], "video/mp4", MEDIA)

    async def _part(self, request: web.Request) -> web.Response:
        rendition, number = self._rendition(request), int(request.match_info["number"])
        is_hinted = number == self._window.next_number
        if is_hinted and not await self._output.wait_until(lambda: self._window.next_number > number):
            raise _refusal(web.HTTPServiceUnavailable, "that part was not published in time", FAILURE)
        if not (part := self._window.parts.get(number)):
            raise _refusal(web.HTTPNotFound, "no such part", FAILURE)
        return self._media(rendition, [part], MEDIA)

    async def _segment(self, request: web.Request) -> web.Response:
        sequence = int(request.match_info["sequence"])
        # A restart can come just after VLC has read a playlist. It takes a 404 as the end, and stalls on empty media.
        if sequence < self._window.first_sequence and "VLC" in request.headers.get("User-Agent", ""):
            self._require_playable()
            rendition = self._rendition(request, request.match_info["token"])
            return self._media(rendition, self._window.listed[0].parts, "no-store")
        rendition, segment = self._rendition(request), self._find(sequence)
        if not segment.whole:
            raise _refusal(web.HTTPNotFound, "that segment is not yet whole", FAILURE)
        return self._media(rendition, segment.parts, MEDIA)

    def _media(self, rendition: int, parts: list[Part], cache: str) -> web.Response:
        if self._output.renditions[rendition] == SUBTITLES:
            return _answer(webvtt(parts, self._window.fps), "text/vtt", cache)
        return _answer(b"".join(each.data[rendition] for each in parts), "video/mp4", cache)

    async def _preflight(self, request: web.Request) -> web.Response:
        allowed = {"Access-Control-Allow-Methods": "GET, HEAD", "Access-Control-Allow-Headers": "*"}
        return web.Response(status=204, headers={**CORS, **allowed, "Access-Control-Max-Age": "86400"})

    def _require_playable(self) -> None:
        if not self._window.playable:
            # Not a 4xx, which hls.js would take as final.
            raise _refusal(web.HTTPServiceUnavailable, "the channel is starting", "no-store")

    def _rendition(self, request: web.Request, token: str | None = None) -> int:
        index, token = self._renditions.get(request.match_info["rendition"]), token or self._output.token
        if index is None or request.match_info.get("token", token) != token:
            raise _refusal(web.HTTPNotFound, "no such media; reload /hls/live.m3u8", FAILURE)
        return index

    def _find(self, sequence: int) -> Segment:
        if segment := self._window.segment(sequence):
            return segment
        raise _refusal(web.HTTPNotFound, "no such segment", FAILURE)


def _directive(request: web.Request, name: str) -> int | None:
    value = request.query.get(name)
    if value is not None and not (value.isascii() and value.isdigit() and len(value) <= 18):
        raise _refusal(web.HTTPBadRequest, f"{name} must be a whole number", BLOCKING_FAILURE)
    return None if value is None else int(value)


def _answer(body: bytes, content_type: str, cache: str) -> web.Response:
    return web.Response(body=body, content_type=content_type, headers={**CORS, "Cache-Control": cache})


def _refusal(kind: type[web.HTTPError], text: str, cache: str) -> web.HTTPError:
    retry = {"Retry-After": "1"} if kind is web.HTTPServiceUnavailable else {}
    return kind(text=text, headers={**CORS, "Cache-Control": cache, **retry})
