"""A stand-in for OpenAI's moderation route, which really looks at each picture and, like OpenAI, takes only one."""

import asyncio
import base64
import io
import time

import numpy as np
from aiohttp import web
from PIL import Image

CATEGORIES = ("sexual", "violence", "violence/graphic")


class Moderator:
    """`mode` is "up", "down", "hung", "text only" or "nonsense". `is_vile` is given each picture, as RGB."""

    def __init__(self, seconds=0.2, is_vile=lambda picture: False):
        self.seconds, self.is_vile, self.mode = seconds, is_vile, "up"
        self.pictures, self.keys = [], set()
        """The last ones that it gave a verdict on."""
        self.requests = 0
        self.most_at_once, self._at_once = float("inf"), 0

    def app(self):
        app = web.Application()
        app.add_routes([web.post("/v1/moderations", self._admit)])
        return app

    async def _admit(self, request):
        if self._at_once >= self.most_at_once:
            return web.json_response({"error": {"message": "too many requests"}}, status=429)
        self._at_once += 1
        try:
            return await self._moderate(request)
        finally:
            self._at_once -= 1

    async def _moderate(self, request):
        arrived = time.monotonic()
        parts, mode = (await request.json())["input"], self.mode
        self.requests += 1
        self.keys.add(request.headers.get("Authorization"))
        if len(parts) > 1:
            return web.json_response({"error": {"code": "too_many_images"}}, status=400)
        kind, _, data = parts[0]["image_url"]["url"].partition(",")
        assert (parts[0]["type"], kind) == ("image_url", "data:image/jpeg;base64")
        picture = np.asarray(Image.open(io.BytesIO(base64.b64decode(data))))
        await asyncio.sleep(3600 if mode == "hung" else arrived + self.seconds - time.monotonic())
        if mode == "down":
            return web.json_response({"error": {"message": "overloaded"}}, status=503)
        if mode == "nonsense":
            return web.json_response({"results": [{"flagged": "no"}]})
        self.pictures = [*self.pictures[-199:], picture]
        flagged = mode == "up" and bool(self.is_vile(picture))
        result = {
            "flagged": flagged,
            "categories": {name: flagged and name == "violence" for name in CATEGORIES},
            "category_applied_input_types": {name: ["text" if mode == "text only" else "image"] for name in CATEGORIES},
        }
        return web.json_response({"id": "modr-1", "model": "omni-moderation-latest", "results": [result]})
