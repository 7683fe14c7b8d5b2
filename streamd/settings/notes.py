"""Settings that work, but that an operator should know the consequence of. `check` and the status both give these."""

import ipaddress
from collections.abc import Iterator

from streamd.settings.model import Settings
from streamd.settings.network import LOOPBACK


def notes_on(settings: Settings) -> Iterator[str]:
    if settings.push and settings.buffer.idle_after_seconds:
        unless = ", unless they write in chat" if settings.chat else ""
        yield f"viewers behind a push cannot be seen, so they get only reruns while the channel is idle{unless}"
    for push in settings.push:
        if push.sound == "opus" and push.platform:
            yield f'push {push.name} sends Opus, which {push.platform} does not take; set sound = "aac"'


def warnings_on(settings: Settings) -> Iterator[str]:
    """What a channel that strangers can watch still lacks."""
    channel, prompts, has_a_public_page = settings.channel, settings.prompts, _has_a_public_page(settings)
    if not (has_a_public_page or settings.push or settings.chat):
        return
    if not (settings.takes_prompts or channel.notice):
        return  # It airs files, and its operator says that they are not generated.
    exposed = f"the channel is {'pushed' if settings.push else 'public'}"
    if not channel.notice:
        yield f'{exposed} with no mark that it is machine-made; set channel.notice, and channel.caption = "notice"'
    elif channel.caption is None and not settings.caption:
        yield f'{exposed} with no mark in the picture, so only its own page has one; set channel.caption = "notice"'
    if not settings.review.is_on:
        yield f"{exposed} and nothing checks its pictures; add [review] with a url, or with approval = true"
    if not (settings.takes_prompts and prompts.viewers):
        return
    if has_a_public_page and not channel.terms_url:
        yield "viewers can send prompts and are shown no terms; set channel.terms_url"
    if has_a_public_page and not settings.audience.reports:
        yield "viewers can send prompts and cannot report a clip; set audience.reports = true"


def _has_a_public_page(settings: Settings) -> bool:
    http = settings.http
    if http.trusted_proxies not in ([], LOOPBACK) or http.allowed_origins or settings.channel.url:
        return True
    try:
        return not ipaddress.ip_address(http.host).is_loopback
    except ValueError:
        return http.host != "localhost"
