"""A webhook's receiver on the simulated clock."""

from aiohttp import web


class Hook:
    """It gives `answers` first, and then accepts everything."""

    def __init__(self, virtual_time):
        self.answers, self.accepted, self.times = [], [], []
        self._clock = virtual_time.clock
        app = web.Application()
        app.add_routes([web.post("/hooks/s3cret", self._take)])
        self.setting = f'webhook_url = "{virtual_time.serve(app)}/hooks/s3cret"\n'

    @property
    def events(self):
        return [body["event"] for body in self.accepted]

    async def _take(self, request):
        self.times.append(self._clock.now())
        if (status := self.answers.pop(0) if self.answers else 200) == 200:
            self.accepted.append(await request.json())
        return web.Response(status=status)

    def told(self, event):
        return [body for body in self.accepted if body["event"] == event]
