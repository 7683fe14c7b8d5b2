"""The pages and their files, served from memory."""

import gzip
import hashlib
import html
from functools import lru_cache
from pathlib import Path
from string import Template

from aiohttp import web
from aiohttp.typedefs import Handler

from streamd.control.http.theme import theme_css
from streamd.settings.model import Settings
from streamd.settings.pictures import Logo

WEB = Path(__file__).parents[2] / "web"
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_HEADERS = {
    "Cache-Control": "max-age=0, s-maxage=60",
    "Vary": "Accept-Encoding",
    "X-Content-Type-Options": "nosniff",
}
# hls.js feeds the video element from a blob. The console's thumbnails are blobs too.
_POLICY = "default-src 'self'; media-src 'self' blob:; img-src 'self' data: blob:"
# An SVG can hold scripts, which would run if it were opened by itself.
_LOGO_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; sandbox"
_SHARED = ("icon.svg", "vendor/hls.min.js")


def viewer_pages(settings: Settings, logo: Logo | None) -> list[web.RouteDef]:
    """Blocks."""
    channel, origins = settings.channel, settings.http.allowed_origins
    policy = f"{_POLICY}; frame-ancestors 'self' {' '.join(origins)}" if origins else _POLICY
    logo = logo or Logo(_TYPES[".svg"], (WEB / "icon.svg").read_bytes())
    words = {"name": html.escape(channel.name), "description": html.escape(channel.description)}
    index = Template((WEB / "viewer" / "index.html").read_text("utf-8"))
    whole, embedded = (
        _serve(index.substitute(words, view=view).encode(), "text/html", policy) for view in ("page", "embed")
    )

    async def page(request: web.Request) -> web.StreamResponse:
        return await (embedded if request.query.get("embed") in ("1", "true") else whole)(request)

    return [
        web.get("/", page),
        web.get("/static/logo", _serve(logo.data, logo.content_type, _LOGO_POLICY)),
        web.get("/static/theme.css", _serve(theme_css(channel).encode(), "text/css", policy)),
        *_files("viewer", policy),
    ]


def console_pages() -> list[web.RouteDef]:
    """Blocks."""
    # The console has buttons that another site must not be able to put under a visitor's pointer.
    policy = f"{_POLICY}; frame-ancestors 'none'"
    index = _serve((WEB / "console" / "index.html").read_bytes(), "text/html", policy)
    return [web.get("/", index), *_files("console", policy)]


def _files(site: str, policy: str) -> list[web.RouteDef]:
    """The scripts and styles in that folder, and what the two pages share."""
    files = {path.name: path for path in (WEB / site).iterdir() if path.suffix != ".html"}
    files |= {name: WEB / name for name in _SHARED}
    return [
        web.get(f"/static/{name}", _serve(path.read_bytes(), _TYPES[path.suffix], policy))
        for name, path in files.items()
        if path.suffix in _TYPES
    ]


@lru_cache(maxsize=128)
def _zipped(plain: bytes) -> bytes:
    """Cached, because both pages have hls.js, which is most of the work."""
    return gzip.compress(plain, 6)


def _serve(plain: bytes, content_type: str, policy: str) -> Handler:
    zipped, charset = _zipped(plain), "utf-8" if content_type.startswith("text/") else None
    headers = {**_HEADERS, "Content-Security-Policy": policy}
    # The policy is part of the tag, so that a browser does not keep a page under an old one.
    headers["ETag"] = f'W/"{hashlib.sha256(plain + policy.encode()).hexdigest()[:16]}"'

    async def handler(request: web.Request) -> web.Response:
        if request.headers.get("If-None-Match") == headers["ETag"]:
            return web.Response(status=304, headers=headers)
        response = web.Response(body=plain, content_type=content_type, charset=charset, headers=headers)
        if "gzip" in request.headers.get("Accept-Encoding", ""):
            response.body, response.headers["Content-Encoding"] = zipped, "gzip"
        return response

    return handler
