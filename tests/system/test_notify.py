"""Apprise from a real daemon to local receivers."""

import contextlib
import email
import email.policy
import json
import socket

from aiosmtpd.controller import Controller

from tests.support.channel import SMALL, STUCK, Channel
from tests.support.receiver import receiver


class Mailbox(list):
    async def handle_DATA(self, server, session, envelope):
        self.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
        return "250 OK"


@contextlib.contextmanager
def mail_server():
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    (server := Controller(mailbox := Mailbox(), "127.0.0.1", port, server_hostname="test", ready_timeout=30)).start()
    yield f"mailto://127.0.0.1:{port}?smtp=127.0.0.1&from=tv@example.org&to=crew@example.org&mode=insecure", mailbox
    server.stop()


def test_a_page_and_a_test_reach_mail_ntfy_and_mattermost_and_each_answer_is_reported(tmp_path):
    with mail_server() as (mail, mailbox), receiver() as (chat, posts), receiver(404, 404) as (gone, _):
        chat, gone = (url.split("/")[2] for url in (chat, gone))
        urls = f"{mail} page=ntfy://{chat}/s3cret?mode=private mmost://{chat}/s3cret json://{gone}/s3cret"
        settings = SMALL + '[alerts]\nfirst_clip_seconds = 1\nnotify_env = "ALERT_URLS"\n' + STUCK
        with Channel(tmp_path, settings, environment={"ALERT_URLS": urls}) as channel:
            channel.wait_for(lambda: len(posts) == 2 and mailbox and channel.status()["problems"], 90)
            assert all("No fresh clip yet" in told for told in [*map(json.dumps, posts), mailbox[0]["Subject"]])
            answers = channel.command("alert", "--test", exit_code=1).splitlines()
            assert [answer.partition(",")[0] for answer in answers] == [
                "mailto: ok",
                "ntfy: ok",
                "mmost: ok",
                "json: FAILED",
            ]
            assert (len(posts), len(mailbox), "HTTP 404" in answers[3]) == (4, 2, True)
            assert "s3cret" not in f"{answers}{channel.log}{channel.status()}{channel.metrics()}"
