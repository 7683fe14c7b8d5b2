"""Each route, field, alert and metric that a released manual shows still works, or the changelog names it."""

import pytest
from aiohttp import web

from tests.support.channel import BEHIND_A_PROXY, STUCK, generator, rehearsal
from tests.support.chat import VIDEO, YOUTUBE_KEY, YouTube
from tests.support.manual import RELEASES, Tour, shown, unannounced
from tests.support.moderation import Moderator
from tests.support.servers import SERVERS, keys_for
from tests.support.shows import KITCHEN, NIGHT, show_table

BOT_TOKEN = "the-token-of-the-bot"


def prompts(tour, directory):
    (directory / "bot").write_text(BOT_TOKEN)
    settings = '[prompts]\napproval = true\ncooldown_seconds = 0\nbot_token_file = "bot"\n'
    tour.channel.start(settings + BEHIND_A_PROXY + rehearsal())
    texts, bot = ("Approved", "Rejected", "Cancelled", "Banned"), {"Authorization": f"Bearer {BOT_TOKEN}"}
    ids = [tour.ask("viewer", "POST /api/prompts", {"text": text, "author": "a"})["id"] for text in texts]
    tour.ask("viewer", "POST /api/prompts/{id}/votes", {}, {"X-Forwarded-For": "192.0.2.1"}, id=ids[0])
    sent = tour.ask("viewer", "POST /api/bot/prompts", {"text": "From a bot", "author": "b"}, bot)["id"]
    tour.ask("viewer", "POST /api/bot/prompts/{id}/votes", {"author": "c", "user": "3"}, bot, id=sent)
    tour.ask("viewer", "DELETE /api/bot/prompts/{id}", None, bot, id=sent)
    for action, prompt in zip(("approve", "reject", "cancel"), ids, strict=False):
        tour.ask("admin", f"POST /api/prompts/{{id}}/{action}", {}, id=prompt)
    for port in ("viewer", "admin"):
        tour.ask(port, "GET /api/prompts?ended=5")
        tour.ask(port, "GET /api/prompts/{id}", id=ids[0])
    report = {"event": "shown", "transport": "hls", "prompt": ids[0]}
    tour.wait(lambda _: "seconds" in tour.ask("viewer", "POST /api/reports", report))
    tour.ask("viewer", "POST /api/reports", {"event": "started", "transport": "hls", "seconds": 1})
    tour.ask("viewer", "POST /api/reports", {"event": "stalled", "transport": "hls"})
    tour.ask("viewer", "POST /api/heartbeat", {"ticket": 0, "transport": "hls"})
    ban = tour.ask("admin", "POST /api/bans", {"prompt": ids[3]})["id"]
    tour.ask("admin", "GET /api/bans")
    tour.ask("admin", "DELETE /api/bans/{id}", id=ban)
    tour.ask("admin", "POST /api/prompts", {"text": "From the operator"})


def clips(tour, directory):
    review = f'[review]\napproval = true\nurl = "{tour.channel.time.serve(Moderator().app())}"\n'
    tour.channel.start(review + "[audience]\nreports = true\nsharing = true\n" + rehearsal())
    tour.wait(lambda status: status["review"]["held"].get("approval"))
    clip = next(clip["id"] for clip in tour.channel.clips().values() if clip["held"] == "approval")
    tour.ask("admin", "POST /api/clips/{id}/release", id=clip)
    tour.wait(lambda status: status["on_air"]["kind"] == "rerun")
    tour.ask("viewer", "POST /api/clips/{id}/reports", {"reason": "Dull"}, id=clip)
    for suffix in ("", ".mp4", ".jpg"):
        tour.ask("viewer", f"GET /clips/{{id}}{suffix}", id=clip)
    for route in ("GET /api/clips", "GET /api/clips/{id}/thumbnail", "GET /api/clips/{id}/video", "POST /api/skip"):
        tour.ask("admin", route, id=clip)
    for action in ("dismiss", "withhold", "reinstate", "pin", "unpin"):
        tour.ask("admin", f"POST /api/clips/{{id}}/{action}", id=clip)
    tour.ask("admin", "DELETE /api/clips/{id}", id=clip)


def shows_and_chat(tour, directory):
    serve = tour.channel.time.serve
    (directory / "key").write_text(YOUTUBE_KEY)
    settings = f'[prompts.expansion]\nurl = "{serve(web.Application())}"\n'
    settings += f'[[chat]]\nkind = "youtube"\nvideo = "{VIDEO}"\napi_key_file = "key"\n'
    settings += f'url = "{serve(YouTube(tour.channel.time.clock.date).app())}/youtube/v3"\n'
    settings += show_table(directory, "kitchen", KITCHEN + '[writer]\npremise = "A tea room."\n')
    tour.channel.start(settings + show_table(directory, "night", NIGHT, "Mon 01:00-01:05") + rehearsal())
    tour.wait(lambda status: status["on_air"]["title"] and tour.channel.public()["programme"][-1].get("subtitles"))
    tour.ask("admin", "POST /api/show", {"show": "night"})


def spending(tour, directory):
    keys = keys_for("comfyui", tour.channel.time.serve(SERVERS["comfyui"](8).app()), directory)
    settings = "[budget]\nper_day = 100\n[buffer]\nopen_after_seconds = 60\nidle_after_seconds = 600\n"
    tour.channel.start(settings + generator(**keys, price_per_hour=3))
    tour.wait(lambda status: status["generators"][0]["clips"] > 1)
    tour.ask("admin", "PATCH /api/settings", {"budget": {"per_day": 0.001}})
    tour.wait(lambda _: tour.channel.public()["prompts"]["paused"])
    tour.ask("admin", "GET /api/settings")
    tour.ask("admin", "DELETE /api/settings")


def alerts(tour, directory):
    async def hook(request):
        tour.note("webhook", (body := await request.json())["event"], body)
        return web.Response()

    def wait_for_alert(event):
        tour.channel.wait_for(lambda: ("webhook", event, "") in tour.seen)
        tour.look()

    (app := web.Application()).add_routes([web.post("/", hook)])
    settings = f'[alerts]\nrecovery_seconds = 1\nwebhook_url = "{tour.channel.time.serve(app)}"\n'
    server = SERVERS["sglang"](1)
    settings += generator(**keys_for("sglang", tour.channel.time.serve(server.app()), directory), deadline_seconds=60)
    tour.channel.start(settings)
    tour.channel.run(20)
    server.seconds = 1000
    wait_for_alert("incident_started")
    server.seconds = 1
    wait_for_alert("incident_ended")
    tour.channel.reload("not TOML")
    wait_for_alert("problem_started")
    tour.channel.reload(settings)
    wait_for_alert("problem_ended")
    tour.ask("admin", "POST /api/alerts/test")
    for route in ("as-run?since=0&until=4e9&limit=5", "as-run.csv", "actions?limit=5", "history?seconds=3600"):
        tour.ask("admin", f"GET /api/{route}")


def controls(tour, directory):
    tour.channel.start(STUCK)
    tour.ask("admin", "POST /api/slate", {"on": True})
    tour.wait(lambda status: status["verdict"]["remedies"])
    for action in ("drain", "resume"):
        tour.ask("admin", f"POST /api/generators/{{name}}/{action}", name="rehearsal")
    for route in ("GET /", "GET /hls/live.m3u8", "GET /healthz", "GET /readyz"):
        tour.ask("viewer", route)
        tour.ask("admin", route)


@pytest.mark.slow
def test_what_a_released_manual_shows_still_works(channel, tmp_path):
    tour = Tour(channel)
    for part in (prompts, clips, shows_and_chat, spending, alerts, controls):
        channel.state_dir = tmp_path / part.__name__
        part(tour, tmp_path)
        tour.look()
        channel.stop()
    for release in RELEASES:
        assert unannounced(shown(release, "viewer", "admin", "webhook", "metrics") - tour.seen, release) == []
