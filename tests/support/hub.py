"""A mock of the Hugging Face Hub's routes for downloading one model."""

import hashlib

import certifi
from aiohttp import web

NAME, COMMIT = "example/tiny-h3", "1" * 40


class Hub:
    def __init__(self, folder, token=None):
        """With a `token`, the model is gated."""
        self.files = {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
        self.sent = []
        self._token = token

    def app(self):
        app = web.Application()
        app.router.add_get(f"/api/models/{NAME}/revision/{{revision}}", self._model)
        app.router.add_get(f"/api/models/{NAME}/tree/{{revision}}", self._tree)
        app.router.add_get(f"/{NAME}/resolve/{{revision}}/{{path:.+}}", self._file)
        app.router.add_get("/{other:.*}", self._unknown)
        return app

    async def _model(self, request):
        return web.json_response({"id": NAME, "sha": COMMIT})

    async def _tree(self, request):
        rows = ({"path": path, "size": len(data), "oid": _id(data)} for path, data in self.files.items())
        return web.json_response([{"type": "file", **row} for row in rows])

    async def _file(self, request):
        if self._token and request.headers.get("Authorization") != f"Bearer {self._token}":
            return web.Response(status=401, headers={"X-Error-Code": "GatedRepo"})
        data = self.files[path := request.match_info["path"]]
        self.sent += [path] if request.method == "GET" else []
        return web.Response(body=data, headers={"X-Repo-Commit": COMMIT, "ETag": f'"{_id(data)}"'})

    async def _unknown(self, request):
        return web.Response(status=401, headers={"X-Error-Code": "RepoNotFound"})


def environment(url, home):
    """Its client wants root certificates even for plain HTTP."""
    places = {"HF_ENDPOINT": url, "HF_HOME": str(home), "HF_HUB_CACHE": str(home / "hub")}
    return places | {"HF_HUB_DISABLE_TELEMETRY": "1", "SSL_CERT_FILE": certifi.where()}


def _id(data):
    return hashlib.sha1(data).hexdigest()
