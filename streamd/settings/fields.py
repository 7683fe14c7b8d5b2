"""The kinds of value that settings take, each with its check."""

import contextlib
import importlib.util
import ipaddress
import os
import re
import sys
from collections.abc import Callable
from enum import Enum, auto
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar
from urllib.parse import urlsplit

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationInfo
from yarl import URL

from streamd.core.policy import MOST_STRETCH
from streamd.h3 import rules as h3
from streamd.media.size import Size, parse_size
from streamd.settings.timetable import check_timezone, parse_hours


def _name_or_folder(model: str, info: ValidationInfo) -> str:
    """A model's name on the Hugging Face Hub stays as it is. A folder comes first, and becomes an absolute path."""
    if (folder := _beside_the_file(Path(model), info)).is_dir():
        return str(folder)
    if not re.fullmatch(r"\w[\w.-]*/[\w.-]+", model):
        raise ValueError(f'there is no folder {folder}; give one, or a name such as "MiniMaxAI/MiniMax-H3"')
    return model


def _beside_the_file(path: Path, info: ValidationInfo) -> Path:
    """A relative path starts at the settings file, wherever the daemon is started from."""
    base: Path = (info.context or {}).get("base", Path.cwd())
    try:
        return Path(os.path.normpath(base / path.expanduser()))
    except RuntimeError:
        raise ValueError(f'"{path.parts[0]}" is nobody\'s home folder; for your own, start with "~/"') from None


def _even(pixels: int) -> int:
    if pixels % 2:
        raise ValueError(f"H.264 needs an even number of pixels; use {pixels - 1} or {pixels + 1}")
    return pixels


def _http_url(url: str) -> str:
    return _base_url(url).removesuffix("/v1")


def _endpoint_url(url: str) -> str:
    """Azure wants its version in the query. Any other query might be a key, which would reach the log."""
    base, _, query = url.partition("?")
    if query and not re.fullmatch(r"api-version=[\w.-]+", query):
        raise ValueError("the only query allowed is api-version; a key goes in api_key_env or api_key_file")
    base = re.sub(r"/(?:chat/completions|moderations)$", "", _base_url(base))
    return f"{base}?{query}" if query else base


def _base_url(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0 or parts.query:
        raise ValueError('expected an address such as "http://127.0.0.1:8091"')
    if parts.username or parts.password:
        raise ValueError("a password in the address would reach the log; use api_key_env or api_key_file")
    return url.rstrip("/")


def _rtmp_url(url: str) -> str:
    """No message repeats the URL, which may hold the stream key."""
    if not re.fullmatch(r"rtmps?://[^/\s]+/\S+", url):
        raise ValueError('expected an RTMP or RTMPS address with its application, such as "rtmp://127.0.0.1:1935/live"')
    return url


def _mqtt_url(url: str) -> str:
    parts = urlsplit(url)
    if parts.username or parts.password:
        raise ValueError(
            "a password in the address would reach the log; use username, and password_env or password_file"
        )
    if parts.scheme not in ("mqtt", "mqtts") or not parts.hostname or parts.port == 0:
        raise ValueError('expected an address such as "mqtt://127.0.0.1:1883", or "mqtts://" for TLS')
    return url


def check_webhook_url(url: str) -> str:
    """No message repeats the URL, which is often the secret."""
    with contextlib.suppress(ValueError):
        if (parts := urlsplit(url)).scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return url
    raise ValueError('expected an address such as "https://chat.example.com/hooks/abc"')


def _page_url(url: str) -> str:
    if url and not re.fullmatch(r"https?://[^\s/@]+(/\S*)?", url):
        raise ValueError('expected a web address such as "https://example.org"')
    return url


def _origin(text: str) -> str:
    """As a browser sends it."""
    with contextlib.suppress(ValueError):
        url = URL(text.strip())
        is_bare = url.path == "/" and not (url.query_string or url.fragment or url.user)
        if url.scheme in ("http", "https") and re.fullmatch(r"[\w.:-]+", url.raw_host or "") and is_bare:
            return str(url.origin())
    raise ValueError('expected a site with no path and no *, such as "https://example.org"; list each site')


def _colour(text: str) -> str:
    if not re.fullmatch(r"#?(?:[0-9a-f]{3}){1,2}", digits := text.strip().lower()):
        raise ValueError('expected a colour such as "#3fa9f5"')
    digits = digits.removeprefix("#")
    return "#" + (digits if len(digits) == 6 else "".join(2 * digit for digit in digits))


def _caption(value: object) -> object:
    if not isinstance(value, bool) and value != "notice":
        raise ValueError('expected "notice", or true or false without quotes')
    return value


def _target(value: object) -> object:
    if value != "auto" and (isinstance(value, bool) or not isinstance(value, int | float) or not 1 <= value <= 86_400):
        raise ValueError('expected "auto", or a number of seconds from 1 to 86400, without quotes')
    return value


def _share_or_auto(value: object) -> object:
    if value != "auto" and (isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value <= 1):
        raise ValueError('expected "auto", or a number from 0 to 1, such as 0.25, without quotes')
    return value


def _idle_seconds(seconds: float) -> float:
    if 0 < seconds < 10:
        raise ValueError("expected at least 10, or 0 for never")
    return seconds


def _stretch(most: float) -> float:
    if most > 1 and not importlib.util.find_spec("cv2"):
        install = f"{sys.executable} -m pip install opencv-python-headless"
        raise ValueError(f"slow motion needs OpenCV, which is streamd's motion extra; run: {install}")
    return most


def _network(text: str) -> str:
    try:
        return str(ipaddress.ip_network(text, strict=False))
    except ValueError:
        raise ValueError(f'expected an address or a network, such as "10.0.0.0/8", not "{text}"') from None


def _ip_address(text: str) -> str:
    with contextlib.suppress(ValueError):
        if not (address := ipaddress.ip_address(text)).is_unspecified:
            return str(address)
    raise ValueError(f'expected the IP address of one interface, such as "192.0.2.7", not "{text}"')


def _port_range(ports: list[int]) -> list[int]:
    if len(ports) != 2 or ports[0] > ports[1]:
        raise ValueError("expected the first and the last port, such as [50000, 50199]")
    return ports


def _one_or_more(value: object) -> object:
    return [value] if isinstance(value, str) else value


_ONE_OR_MORE = BeforeValidator(_one_or_more, json_schema_input_type=str | list[str])


def _arguments(value: object) -> object:
    if not isinstance(value, list) or any("\0" in str(each) for each in value) or "" in value[:1]:
        raise ValueError(
            'no shell runs it, so list the program and each argument, as in ["systemctl", "restart", "h3"]'
        )
    return value


def _hours(text: str) -> str:
    parse_hours(text)
    return text


def _function_name(name: str) -> str:
    module, _, function = name.partition(":")
    if not all(part.isidentifier() for part in (*module.split("."), *function.split("."))):
        raise ValueError('expected "module:function", such as "my_model:generate"; the module\'s folder goes in path')
    return name


def _size(text: str) -> str:
    if not 64 <= min(size := parse_size(text)) <= max(size) <= 4096 or size.width % 2 or size.height % 2:
        raise ValueError(f"{size} cannot be made; use even sides from 64 to 4096")
    return str(size)


def each_size(check: Callable[[Size], None]) -> AfterValidator:
    """Holds `Sizes` to a back end's rule."""

    def checked(sizes: list[str]) -> list[str]:
        for size in sizes:
            check(parse_size(size))
        return sizes

    return AfterValidator(checked)


class Applies(Enum):
    """When a changed setting takes effect. A field without one of these marks needs a restart."""

    LIVE = auto()
    ON_RELOAD = auto()


T = TypeVar("T")
Live = Annotated[T, Applies.LIVE]
"""A setting that the API, `streamd set` and a reload can change. Whatever uses it must read it at each use."""
Reloaded = Annotated[T, Applies.ON_RELOAD]
"""A setting that only a reload can change, because the API may not name files."""
ModelName = Annotated[str, Field(min_length=1), AfterValidator(_name_or_folder)]
LocalPath = Annotated[Path, Field(strict=False), AfterValidator(_beside_the_file)]
Pixels = Annotated[int, Field(ge=64, le=4096), AfterValidator(_even)]
MOST_SIZES = 8
Sizes = Annotated[list[Annotated[str, AfterValidator(_size)]], _ONE_OR_MORE, Field(max_length=MOST_SIZES)]
Port = Annotated[int, Field(ge=0, le=65535)]
Share = Annotated[float, Field(ge=0, le=1)]
Lead = Annotated[float, Field(ge=1, le=86_400)]
Target = Annotated[float | Literal["auto"], BeforeValidator(_target)]
ShareOrAuto = Annotated[float | Literal["auto"], BeforeValidator(_share_or_auto)]
IdleSeconds = Annotated[float, Field(ge=0, le=604_800), AfterValidator(_idle_seconds)]
Stretch = Annotated[float, Field(ge=1, le=MOST_STRETCH), AfterValidator(_stretch)]
WebhookUrl = Annotated[str, AfterValidator(check_webhook_url)]
IN_WORDS: dict[str, str] = {}
"""What each pattern asks for."""


def matching(pattern: str, words: str) -> Any:
    IN_WORDS[pattern] = words
    return Field(pattern=pattern)


Name = Annotated[str, matching(r"^[\w.-]{1,64}$", "use up to 64 letters, digits, dots, dashes and underscores")]
Line = Annotated[str, Field(max_length=500)]
Variable = Annotated[
    str, matching(r"^[A-Z_][A-Z0-9_]*$", "name an environment variable, in capitals, digits and underscores")
]
IpAddress = Annotated[str, AfterValidator(_ip_address)]
Money = Annotated[float, Field(ge=0, le=1e7)]
InputNames = Annotated[list[Line], _ONE_OR_MORE, Field(max_length=16)]
Hours = Annotated[list[Annotated[Line, AfterValidator(_hours)]], _ONE_OR_MORE, Field(max_length=32)]
Arguments = Annotated[list[str], BeforeValidator(_arguments), Field(max_length=64)]
Timezone = Annotated[Line, AfterValidator(check_timezone)]
Chain = Annotated[
    bool, Field(description="Start an ambient clip from the last frame of the one before, with its prompt.")
]
_FEW_LINKS = "The most clips in one chain. Colour and brightness are reported to decay by the third or fourth."
ChainLinks = Annotated[int, Field(ge=2, le=20, description=_FEW_LINKS)]
Matrix = Literal["bt601", "bt709"]
H3Frames = Annotated[int, AfterValidator(h3.check_frames)]
H3Sizes = Annotated[Sizes, each_size(h3.check_size)]
H3Side = Annotated[int, Field(le=4096), AfterValidator(h3.check_side)]
HttpUrl = Annotated[str, AfterValidator(_http_url)]
EndpointUrl = Annotated[str, AfterValidator(_endpoint_url)]
PageUrl = Annotated[Line, AfterValidator(_page_url)]
BaseUrl = Annotated[PageUrl, AfterValidator(_base_url)]
Origin = Annotated[Line, AfterValidator(_origin)]
Origins = Annotated[list[Origin], _ONE_OR_MORE, Field(max_length=64)]
Colour = Annotated[str, AfterValidator(_colour)]
Caption = Annotated[bool | Literal["notice"], BeforeValidator(_caption)]
MqttUrl = Annotated[str, AfterValidator(_mqtt_url)]
Network = Annotated[str, AfterValidator(_network)]
FunctionName = Annotated[str, AfterValidator(_function_name)]
RtmpUrl = Annotated[str, Field(repr=False), AfterValidator(_rtmp_url)]
PortRange = Annotated[list[Annotated[int, Field(ge=1024, le=65535)]], AfterValidator(_port_range)]


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid", strict=True, frozen=True, allow_inf_nan=False, validate_default=True, defer_build=True
    )
