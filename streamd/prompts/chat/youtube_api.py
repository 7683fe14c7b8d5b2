"""The three calls of YouTube's Data API that reading a live chat takes."""

import asyncio
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import aiohttp

from streamd.prompts.chat.events import ChatEvent, Message, MessageDeleted, UserBanned
from streamd.system.plain_text import one_line
from streamd.system.replies import read_json

TIMEOUT_SECONDS = 20
MAX_REPLY_BYTES = 8_000_000


class ApiFailed(Exception):
    """The message holds no key. `reason` is Google's own word for it, if it gave one."""

    def __init__(self, message: str, reason: str = "") -> None:
        super().__init__(message)
        self.reason = reason


@dataclass(frozen=True)
class Page:
    events: list[ChatEvent]
    next_token: str
    least_wait_seconds: float
    is_last: bool


class YouTubeApi:
    def __init__(self, url: str, key: str) -> None:
        self._url = url
        self._headers = {"x-goog-api-key": key}  # In the address, it would reach proxies' logs.

    async def live_video(self, channel: str) -> str | None:
        answer = await self._get("search", part="id", channelId=channel, eventType="live", type="video", maxResults="1")
        return _text(answer, "items", 0, "id", "videoId")

    async def chat_of(self, video: str) -> str | None:
        """None unless its chat is open."""
        answer = await self._get("videos", part="liveStreamingDetails", id=video)
        return _text(answer, "items", 0, "liveStreamingDetails", "activeLiveChatId")

    async def page(self, chat: str, token: str | None) -> Page:
        query = {"liveChatId": chat, "part": "id,snippet,authorDetails", "maxResults": "2000"}
        answer = await self._get("liveChat/messages", **query, **({"pageToken": token} if token else {}))
        items, wait = answer.get("items") or [], answer.get("pollingIntervalMillis", 0)
        if not (isinstance(items, list) and isinstance(wait, int)):
            raise ApiFailed("its answer is not a page of chat; check url")
        is_last = "offlineAt" in answer or any(_text(item, "snippet", "type") == "chatEndedEvent" for item in items)
        if not ((next_token := _text(answer, "nextPageToken")) or is_last):
            raise ApiFailed("its answer is not a page of chat; check url")
        return Page([*filter(None, map(_event_of, items))], next_token or "", wait / 1000, is_last)

    async def _get(self, route: str, **query: str) -> dict[str, Any]:
        address = f"{self._url}/{route}"
        try:
            async with (
                asyncio.timeout(TIMEOUT_SECONDS),
                aiohttp.request("GET", address, params=query, headers=self._headers, allow_redirects=False) as response,
            ):
                answer = await read_json(response, MAX_REPLY_BYTES)
        except TimeoutError:
            raise ApiFailed(f"YouTube gave no answer in {TIMEOUT_SECONDS} s") from None
        except aiohttp.ClientError as error:
            raise ApiFailed(f"YouTube cannot be reached ({type(error).__name__})") from None
        if response.status != 200:
            reason = one_line(_text(answer, "error", "errors", 0, "reason") or "")[:30]
            is_refusal = response.status in (400, 401, 403) and reason != "rateLimitExceeded"
            fix = "; check the API key, and that its project has the YouTube Data API enabled" if is_refusal else ""
            raise ApiFailed(f"YouTube answered HTTP {response.status}{f' ({reason})' if reason else ''}{fix}", reason)
        if not isinstance(answer, dict):
            raise ApiFailed("its answer is not JSON; check url")
        return answer


def _event_of(item: object) -> ChatEvent | None:
    def said(*path: str) -> str | None:
        return _text(item, "snippet", *path)

    match said("type"):
        case "textMessageEvent" | "superChatEvent" if user := _text(item, "authorDetails", "channelId"):
            text = said("textMessageDetails", "messageText") or said("superChatDetails", "userComment")
            name = _text(item, "authorDetails", "displayName") or ""
            return Message(_text(item, "id"), user, name, text or "", date=_date(said("publishedAt")))
        case "userBannedEvent" if user := said("userBannedDetails", "bannedUserDetails", "channelId"):
            for_good = (said("userBannedDetails", "banType") or "").lower() != "temporary"
            return UserBanned(user, for_good, _text(item, "id"))
        case "messageDeletedEvent" if message_id := said("messageDeletedDetails", "deletedMessageId"):
            return MessageDeleted(message_id)
        case "messageRetractedEvent" if message_id := said("messageRetractedDetails", "retractedMessageId"):
            return MessageDeleted(message_id)
        case "tombstone" if message_id := _text(item, "id"):
            return MessageDeleted(message_id)
    return None


def _text(value: Any, *path: str | int) -> str | None:
    """The text at that place in JSON of any shape."""
    try:
        for step in path:
            value = value[step]
    except (LookupError, TypeError):
        return None
    return value if isinstance(value, str) else None


def _date(text: str | None) -> float | None:
    try:
        return datetime.fromisoformat(text or "").timestamp()
    except ValueError:
        return None
