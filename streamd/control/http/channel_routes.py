"""GET /api/channel: everything that the viewer page shows. All of it is public."""

import json
from dataclasses import asdict, replace
from typing import Any

from aiohttp import web

from streamd.control.http.prompt_views import PromptViews
from streamd.core.audience import HEARTBEAT_SECONDS
from streamd.core.channel import ChannelCore
from streamd.media.format import Format
from streamd.playout.programme import Item, Programme
from streamd.prompts.intake import Intake
from streamd.prompts.shows.lineup import Lineup
from streamd.settings.live import LiveSettings
from streamd.settings.marks import Marks
from streamd.system.clock import Clock
from streamd.system.reports import rounded

LONG_POLL_SECONDS = 3
CACHE_SECONDS = 0.1


class ChannelRoutes:
    def __init__(
        self,
        core: ChannelCore,
        live: LiveSettings,
        marks: Marks,
        intake: Intake,
        lineup: Lineup,
        views: PromptViews,
        programme: Programme,
        format: Format,
        run_token: str,
        clock: Clock,
    ) -> None:
        self._core = core
        self._live = live
        self._marks = marks
        self._intake = intake
        self._lineup = lineup
        self._views = views
        self._programme = programme
        self._format = format
        self._run_token = run_token
        self._clock = clock
        self._cached_for: tuple[int, int] | None = None
        self._body = b""

    def table(self) -> list[web.RouteDef]:
        return [web.get("/api/channel", self._get)]

    async def _get(self, request: web.Request) -> web.Response:
        """With `after`, waits for the next GOP. All viewers then ask for the same URL, which a cache can merge."""
        if request.query.get("after") == str(self._programme.sequence):
            await self._programme.wait_for_next(LONG_POLL_SECONDS)
        now = self._clock.now()
        # Written once for the whole audience, which asks at the same instant.
        if (key := (self._programme.sequence, int(now / CACHE_SECONDS))) != self._cached_for:
            self._cached_for, self._body = key, json.dumps(self._channel(now)).encode()
        return web.Response(body=self._body, content_type="application/json", headers={"Cache-Control": "max-age=1"})

    def _channel(self, now: float) -> dict[str, Any]:
        settings = self._live.current
        ice_servers = [
            {"urls": server.url, "username": server.username or "", "credential": server.credential}
            for server in settings.webrtc.ice_servers
        ]
        webrtc = {
            "ice_servers": ice_servers,
            "profile": self._format.profile,
            "local_only": settings.webrtc.is_local_only,
        }
        return {
            **settings.channel.model_dump(
                include={"name", "notice", "width", "height", "fps", "description", "terms_url", "url"}
            ),
            **settings.audience.model_dump(include={"reports", "sharing"}),
            "model": self._marks.model(),
            "run": self._run_token,
            "webrtc": webrtc if settings.webrtc.enabled else None,
            "heartbeat": {"seconds": HEARTBEAT_SECONDS, "one_in": self._core.audience.one_in},
            "prompts": {
                "closed": self._intake.closed_to_viewers_because,
                "paused": {"seconds": rounded(wait, 0)} if (wait := self._core.dispatcher.prompts_open_in()) else None,
                "max_characters": settings.prompts.max_characters,
                **self._views.public(),
            },
            "sequence": self._programme.sequence,
            "programme": [self._item(item) for item in self._programme.items],
            "coming": self._coming(now),
            **({"shows": self._shows(now)} if self._lineup.names else {}),
        }

    def _coming(self, now: float) -> dict[str, Any]:
        opening = self._core.opening.progress
        return asdict(self._core.coming.next_fresh(self._core.health.view(now))) | {
            "first": not self._core.director.has_been_fresh,
            "opening": opening and asdict(opening),
            "making": list(map(asdict, self._core.coming.making(now))),
        }

    def _shows(self, now: float) -> dict[str, Any]:
        coming = self._core.schedule.next_show
        return {
            "now": self._title(self._core.schedule.on_air),
            "next": coming and {"title": self._title(coming[0]), "date": _start(self._clock.date_of(now), coming[1])},
        }

    def _title(self, show: str | None) -> str | None:
        return self._lineup.shows[show].title if show else None

    def _item(self, item: Item) -> dict[str, Any]:
        if (
            (clip := item.clip)
            and (clip.sender or clip.from_viewer)
            and self._core.bans.covering(clip.sender, clip.author)
        ):
            item = replace(item, clip=replace(clip, title=""), subtitles=())
        return {
            "kind": item.kind,
            "clip": item.clip and item.clip.id,
            "filler": bool(item.clip and item.clip.filler),
            "title": item.clip.title if item.clip else None,
            "model": self._marks.model(item.clip.generator if item.clip else None),
            "rehearsal": bool(item.clip and item.clip.rehearsal),
            "prompt": item.first_frame_of,
            "made_for": item.clip and item.clip.prompt_id,
            "likes": self._core.library.likes_of(item.clip),
            "frame": item.first_frame,
            "date": round(item.date, 3),
            **({"show": self._title(item.show)} if item.show else {}),
            **({"subtitles": list(map(asdict, item.subtitles))} if item.subtitles else {}),
        }


def _start(date: float, seconds: float) -> int | None:
    """Hours begin on a whole minute. None for a show that is due already."""
    return 60 * round((date + seconds) / 60) if seconds else None
