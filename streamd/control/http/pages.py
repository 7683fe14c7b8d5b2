"""The pages and their files, served from memory."""

import gzip
import hashlib
from pathlib import Path
from typing import Literal

from aiohttp import web
from aiohttp.typedefs import Handler

WEB = Path(__file__).parents[2] / "web"
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_HEADERS = {
    "Cache-Control": "max-age=0, s-maxage=60",
    "Vary": "Accept-Encoding",
    "X-Content-Type-Options": "nosniff",
}
# hls.js feeds the video element, and starts its worker, from blobs. The console's thumbnails are blobs too.
_POLICY = "default-src 'self'; media-src 'self' blob:; worker-src blob:; img-src 'self' data: blob:"
_SHARED = ("icon.svg", "vendor/hls.min.js")


def page_routes(site: Literal["viewer", "console"]) -> list[web.RouteDef]:
    """Blocks. Routes for the page in that folder, its scripts and styles, and what the two pages share."""
    files = {f"/static/{path.name}": path for path in (WEB / site).iterdir() if path.suffix != ".html"}
    files |= {f"/static/{name}": WEB / name for name in _SHARED} | {"/": WEB / site / "index.html"}
    # The console has buttons that another site must not be able to put under a visitor's pointer.
    policy = _POLICY if site == "viewer" else f"{_POLICY}; frame-ancestors 'none'"
    return [web.get(route, _serve(path, policy)) for route, path in files.items() if path.suffix in _TYPES]


def _serve(path: Path, policy: str) -> Handler:
    plain = path.read_bytes()
    zipped = gzip.compress(plain, 6)
    headers = {**_HEADERS, "Content-Security-Policy": policy, "ETag": f'W/"{hashlib.sha256(plain).hexdigest()[:16]}"'}

    async def handler(request: web.Request) -> web.Response:
        if request.headers.get("If-None-Match") == headers["ETag"]:
            return web.Response(status=304, headers=headers)
        response = web.Response(body=plain, content_type=_TYPES[path.suffix], charset="utf-8", headers=headers)
        if "gzip" in request.headers.get("Accept-Encoding", ""):
            response.body, response.headers["Content-Encoding"] = zipped, "gzip"
        return response

    return handler
