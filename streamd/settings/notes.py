"""Settings that work, but that an operator should know the consequence of. `check` and the status both give these."""

import ipaddress
from collections.abc import Container, Iterator

from streamd.settings.model import Settings
from streamd.settings.network import LOOPBACK

_REVIEW_CHOICES = "add [review] with a url, with approval = true to check each yourself, or with false to go without"


def notes_on(settings: Settings) -> Iterator[str]:
    if settings.push and settings.buffer.idle_after_seconds:
        unless = ", unless they write in chat" if settings.chat else ""
        yield f"viewers behind a push cannot be seen, so they get only reruns while the channel is idle{unless}"
    for push in settings.push:
        if push.sound == "opus" and push.platform:
            yield f'push {push.name} sends Opus, which {push.platform} does not take; set sound = "aac"'


def keys_set_in(file: Settings) -> set[str]:
    return {
        f"{name}.{key}" for name in ("channel", "review", "audience") for key in getattr(file, name).model_fields_set
    }


def warnings_on(settings: Settings, chosen: Container[str] | None = None) -> Iterator[str]:
    """What a channel that strangers can watch still lacks, but for the keys that its operator has `chosen`."""
    chosen = keys_set_in(settings) if chosen is None else chosen
    channel, prompts, has_a_public_page = settings.channel, settings.prompts, _has_a_public_page(settings)
    if not (has_a_public_page or settings.push or settings.chat):
        return
    if not (settings.takes_prompts or channel.notice):
        return  # It airs files, and its operator says that they are not generated.
    exposed = f"the channel is {'pushed' if settings.push else 'public'}"
    if channel.notice and channel.caption is None and not settings.caption:
        yield f'{exposed} with no mark in the picture, so only its own page has one; set channel.caption = "notice"'
    if not settings.review.is_on and "review.approval" not in chosen:
        yield f"{exposed} and nothing checks its pictures; {_REVIEW_CHOICES}"
    if not (settings.takes_prompts and prompts.viewers):
        return
    if has_a_public_page and channel.terms_url is None:
        yield 'viewers can send prompts and are shown no terms; set channel.terms_url, or to "" for none'
    if has_a_public_page and not settings.audience.reports and "audience.reports" not in chosen:
        yield "viewers can send prompts and cannot report a clip; set audience.reports = true or false"


def _has_a_public_page(settings: Settings) -> bool:
    http = settings.http
    if http.trusted_proxies not in ([], LOOPBACK) or http.allowed_origins or settings.channel.url:
        return True
    try:
        return not ipaddress.ip_address(http.host).is_loopback
    except ValueError:
        return http.host != "localhost"
