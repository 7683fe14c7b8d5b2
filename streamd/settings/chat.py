"""The [[chat]] tables."""

import re
from typing import Annotated, Literal, Self
from urllib.parse import parse_qs, urlsplit

from pydantic import AfterValidator, Field, model_validator

from streamd.settings.fields import BaseUrl, LocalPath, Section, Variable


def _command(text: str) -> str:
    if not re.fullmatch(r"\S{2,32}", text) or text[0] in "/.@":
        raise ValueError('expected one word such as "!prompt"; the platforms keep those that start with / . or @')
    return text.casefold()


def _twitch_channel(text: str) -> str:
    if not (found := re.fullmatch(r"(?:(?:https?://)?(?:www\.)?twitch\.tv/|[#@])?([a-z0-9_]{1,25})/?", text.lower())):
        raise ValueError('expected the name in the channel\'s address, such as "slowlakes"')
    return found[1]


def _irc_url(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("irc", "ircs") or not parts.hostname or parts.port == 0 or parts.username:
        raise ValueError('expected an address such as "ircs://irc.chat.twitch.tv:6697", or "irc://" without TLS')
    return url


def _youtube_channel(text: str) -> str:
    if not (found := re.fullmatch(r"(?:.*/channel/)?(UC[\w-]{22})/?", text, re.ASCII)):
        raise ValueError("expected the channel's id, which is UC and 22 more characters, and not its handle")
    return found[1]


def _youtube_video(text: str) -> str:
    address = urlsplit(text)
    if not re.fullmatch(
        r"[\w-]{11}", video := parse_qs(address.query).get("v", [address.path.split("/")[-1]])[0], re.ASCII
    ):
        raise ValueError("expected the broadcast's address, or its id of 11 characters")
    return video


Command = Annotated[str, AfterValidator(_command)]


class _ChatSettings(Section):
    command: Command = "!prompt"
    """Sends a prompt."""
    vote_command: Command = "!vote"
    """Votes for a queued prompt."""
    like_command: Command = "!like"
    """Likes the clip on screen."""
    delay_seconds: Annotated[float, Field(ge=0, le=120)] = 4
    """How far the platform's picture is behind air. A like goes to the clip that aired this long before it was
    written."""

    @model_validator(mode="after")
    def _commands_differ(self) -> Self:
        if self.command == self.vote_command:
            raise ValueError("command and vote_command are the same; change one of them")
        if "like_command" in self.model_fields_set and self.like_command in (self.command, self.vote_command):
            raise ValueError("like_command is the same as another command; change one of them")
        return self


class TwitchSettings(_ChatSettings):
    kind: Literal["twitch"]
    """A Twitch chat, read anonymously over IRC."""
    channel: Annotated[str, AfterValidator(_twitch_channel)]
    """The channel's name."""
    url: Annotated[str, AfterValidator(_irc_url)] = "ircs://irc.chat.twitch.tv:6697"
    """Another IRC server, as `ircs://` or `irc://`."""
    ca_file: LocalPath | None = None
    """A PEM file of the certificates to trust, in place of the system's."""

    @property
    def name(self) -> str:
        return f"twitch/{self.channel}"


class YouTubeSettings(_ChatSettings):
    kind: Literal["youtube"]
    """A YouTube live chat, read through the Data API v3. It needs an API key, and either `channel` or `video`."""
    channel: Annotated[str, AfterValidator(_youtube_channel)] | None = None
    """The channel's id, which starts with `UC`, to follow each of its broadcasts. A search for one costs 100 units, so
    searches slow down to one an hour while there is none."""
    video: Annotated[str, AfterValidator(_youtube_video)] | None = None
    """One broadcast's address or id."""
    api_key_env: Variable | None = None
    """The environment variable or systemd credential that holds the API key."""
    api_key_file: LocalPath | None = None
    daily_units: Annotated[int, Field(ge=500, le=10**9)] = 10_000
    """The quota that this chat may use. Calls are spaced so that it lasts until midnight Pacific time."""
    units_per_call: Annotated[int, Field(ge=1, le=100)] = 5
    """The cost of reading the chat once. Google's sources disagree on whether it is 5 or 1, which with the default
    quota gives a read every 44 s or 9 s. Your project's quota page shows the truth after an hour."""
    url: BaseUrl = "https://youtube.googleapis.com/youtube/v3"
    """The API's base."""

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if (self.channel is None) == (self.video is None):
            raise ValueError("give either channel, to follow each of its broadcasts, or video, for one")
        if not (self.api_key_env or self.api_key_file):
            raise ValueError("YouTube needs an API key; add api_key_env or api_key_file")
        return self

    @property
    def name(self) -> str:
        return f"youtube/{self.channel or self.video}"


ChatSettings = TwitchSettings | YouTubeSettings
