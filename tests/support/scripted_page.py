"""The viewer page with no picture, on a channel whose answers the test writes."""

import re

from playwright.sync_api import expect

from tests.support.waiting import wait_for

PATIENCE_MS = 45_000
_PROMPT = {"state": "queued", "position": 1, "votes": 1, "author": None, "reason": None}
_TIMES = {"eta_seconds": None, "delay": None, "to_air_seconds": None}
_LISTED = 20
_PUBLIC = ("airing", "ready", "generating", "queued")


def job(title, elapsed=30, expected=240, overdue=False):
    return {
        "title": title,
        "prompt": None,
        "elapsed_seconds": elapsed,
        "expected_seconds": expected,
        "overdue": overdue,
    }


def shows(locator, text):
    expect(locator).to_have_text(text, timeout=PATIENCE_MS)


class ScriptedPage:
    def __init__(self, context, channel):
        """`channel` is a real one, which serves the page and gives the rest of /api/channel."""
        self.prompts, self.sent, self.errors = {}, [], []
        self.coming = {"state": "waiting", "title": None, "prompt": None, "eta_seconds": None, "making": []}
        self.name, self.is_reachable = "streamd", True
        self._context, self._url, self._channel = context, channel.url, channel.public()
        self._rounds, self._held = 0, None
        context.set_default_timeout(PATIENCE_MS)
        context.on("weberror", lambda error: self.errors.append(str(error.error)))
        context.clock.install()
        context.route(re.compile("/api/channel"), self._answer_channel)
        context.route(re.compile("/api/prompts"), self._answer_prompts)
        context.route(re.compile("/hls/|/whep"), lambda route: None)

    def open(self):
        """In a new tab, which becomes `page`."""
        self.page = self._context.new_page()
        self.page.goto(f"{self._url}/?transport=hls")
        self.page.wait_for_selector("#prompts")
        return self.page

    def add(self, text, **fields):
        name = f"p{len(self.prompts)}"
        self.prompts[name] = {**_PROMPT, **_TIMES, "id": name, "text": text, **fields}
        return self.prompts[name]

    def send(self, text):
        self.page.fill("#idea", text)
        self.page.press("#idea", "Enter")

    def send_and_wait(self, text):
        self.send(text)
        self.shows("#mine li:first-child .text", text)
        return list(self.prompts.values())[-1]

    def refuse(self, status, error, retry_after=None):
        """The next prompt or vote."""
        headers = {"Retry-After": str(retry_after)} if retry_after else {}
        self._context.route(
            re.compile("/api/prompts(/.*/votes)?$"),
            lambda route: route.fulfill(status=status, headers=headers, json={"error": error}),
            times=1,
        )

    def hold(self):
        """Prompts and votes get no answer until `release`."""
        self._held = []

    def release(self):
        self._wait(lambda: self._held)
        held, self._held = self._held, None
        for route in held:
            self._answer_prompts(route)

    def settle(self):
        """Wait until the page has shown the channel as it is now, which it does before it asks again."""
        goal = self._rounds + 2
        self._wait(lambda: self._rounds >= goal)

    def shows(self, selector, text):
        shows(self.page.locator(selector), text)

    def _wait(self, condition):
        # Playwright runs the routes only during a call to it.
        wait_for(lambda: self.page.evaluate("true") and condition())

    def _queue(self, most):
        public = [prompt for state in _PUBLIC for prompt in self.prompts.values() if prompt["state"] == state]
        queued = sorted((prompt for prompt in public if prompt["state"] == "queued"), key=lambda p: -p["votes"])
        for position, prompt in enumerate(queued, 1):
            prompt["position"] = position
        return {"queue": public[: len(public) - len(queued)] + queued[:most], "waiting": len(queued)}

    def _answer_channel(self, route):
        if not self.is_reachable:
            return route.abort()
        self._rounds += 1
        prompts = {**self._channel["prompts"], **self._queue(_LISTED)}
        scripted = {"name": self.name, "webrtc": {"ice_servers": []}, "coming": self.coming, "prompts": prompts}
        return route.fulfill(json={**self._channel, **scripted})

    def _answer_prompts(self, route):
        name = re.search(r"/api/prompts/?(\w*)", route.request.url)[1]
        if route.request.method == "GET":
            return route.fulfill(json=self.prompts[name] if name else self._queue(None))
        if self._held is not None:
            return self._held.append(route)
        if name:
            self.prompts[name]["votes"] += 1
            return route.fulfill(json=self.prompts[name])
        self.sent.append(route.request.post_data_json["text"])
        prompt = self.add(self.sent[-1])
        self._queue(None)
        return route.fulfill(status=202, json=prompt)
