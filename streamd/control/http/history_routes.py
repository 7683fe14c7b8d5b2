"""The as-run log, the log of actions and the lead over time, over HTTP."""

import codecs
import csv
import io
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from typing import Any

from aiohttp import web

from streamd.control.http.requests import MOST_ROWS, read_number, read_search
from streamd.core.channel import ChannelCore
from streamd.store.history import AS_RUN_COLUMNS, ROWS_KEPT, SAMPLE_SECONDS, History, Page
from streamd.system.clock import Clock

MOST_POINTS = 720
END_OF_TIME = LAST_ID = 2**37


class HistoryRoutes:
    def __init__(self, history: History, core: ChannelCore, clock: Clock) -> None:
        self._core = core
        self._clock = clock
        self._history = history

    def table(self) -> list[web.RouteDef]:
        return [
            web.get("/api/as-run", self._as_run),
            web.get("/api/as-run.csv", self._export),
            web.get("/api/actions", self._actions),
            web.get("/api/history", self._samples),
        ]

    async def _as_run(self, request: web.Request) -> web.Response:
        items = await self._history.as_run(*_span(request), _page(request))
        return web.json_response({"items": [item | self._standing(item) for item in items]})

    def _standing(self, item: dict[str, Any]) -> dict[str, Any]:
        """What has become of its clip since."""
        entry, prompt = self._core.library.get(item["clip"]), self._core.prompts.get(item["prompt"])
        asker = entry.clip if entry else prompt
        can_ban = bool(asker and asker.sender and not self._core.bans.covering(asker.sender, asker.author))
        return {"stored": bool(entry), "withheld": entry and entry.standing.takedown, "can_ban": can_ban}

    async def _export(self, request: web.Request) -> web.StreamResponse:
        span, last = _span(request), 0
        headers = {"Content-Type": "text/csv; charset=utf-8", "Content-Disposition": "attachment; filename=as-run.csv"}
        response = web.StreamResponse(headers=headers)
        await response.prepare(request)
        await response.write(
            codecs.BOM_UTF8 + _as_csv([AS_RUN_COLUMNS])
        )  # Without the mark, Excel guesses a code page.
        while items := await self._history.as_run_after(last, *span, MOST_ROWS):
            await response.write(_as_csv(map(_cells, items)))
            last = items[-1]["id"]
        return response

    async def _actions(self, request: web.Request) -> web.Response:
        return web.json_response({"actions": await self._history.actions(_page(request))})

    async def _samples(self, request: web.Request) -> web.Response:
        seconds = read_number(request, "seconds", 3600, 60, ROWS_KEPT["samples"] * SAMPLE_SECONDS)
        now, step = self._clock.date(), max(SAMPLE_SECONDS, seconds / MOST_POINTS)
        return web.json_response(
            {"now": now, "step": step, "samples": await self._history.samples(now - seconds, step)}
        )


def _span(request: web.Request) -> tuple[float, float]:
    return read_number(request, "since", 0, 0, END_OF_TIME), read_number(request, "until", END_OF_TIME, 0, END_OF_TIME)


def _page(request: web.Request) -> Page:
    limit, before = (
        read_number(request, "limit", 100, 1, MOST_ROWS),
        read_number(request, "before", LAST_ID, 0, LAST_ID),
    )
    return Page(int(limit), int(before), read_search(request))


def _cells(item: dict[str, Any]) -> list[object]:
    item = item | {"time": datetime.fromtimestamp(item["time"], UTC).isoformat(timespec="milliseconds")}
    # A spreadsheet would run a viewer's "=..." as a formula.
    return [f"'{v}" if isinstance(v, str) and v.lstrip().startswith(tuple("=+-@")) else v for v in item.values()]


def _as_csv(rows: Iterable[Sequence[object]]) -> bytes:
    csv.writer(text := io.StringIO()).writerows(rows)
    return text.getvalue().encode()
