"""The pages and their files, served from memory."""

import gzip
import hashlib
from collections.abc import Mapping
from pathlib import Path

from aiohttp import web
from aiohttp.typedefs import Handler

WEB = Path(__file__).parent.parent / "web"
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_HEADERS = {
    "Cache-Control": "max-age=0, s-maxage=60",
    "Vary": "Accept-Encoding",
    "X-Content-Type-Options": "nosniff",
    # hls.js feeds the video element, and starts its worker, from blobs.
    "Content-Security-Policy": "default-src 'self'; media-src 'self' blob:; worker-src blob:; img-src 'self' data:",
}


def page_routes(pages: Mapping[str, str]) -> list[web.RouteDef]:
    """Blocks. Routes for `pages`, given as path and file name, and for every script, style and picture."""
    assets = (path for path in WEB.rglob("*") if path.suffix in _TYPES and path.suffix != ".html")
    files = {f"/static/{path.relative_to(WEB)}": path for path in assets}
    files |= {route: WEB / name for route, name in pages.items()}
    return [web.get(route, _serve(path)) for route, path in files.items()]


def _serve(path: Path) -> Handler:
    plain = path.read_bytes()
    zipped = gzip.compress(plain, 6)
    headers = {**_HEADERS, "ETag": f'W/"{hashlib.sha256(plain).hexdigest()[:16]}"'}

    async def handler(request: web.Request) -> web.Response:
        if request.headers.get("If-None-Match") == headers["ETag"]:
            return web.Response(status=304, headers=headers)
        response = web.Response(body=plain, content_type=_TYPES[path.suffix], charset="utf-8", headers=headers)
        if "gzip" in request.headers.get("Accept-Encoding", ""):
            response.body, response.headers["Content-Encoding"] = zipped, "gzip"
        return response

    return handler
