"""Uses a running channel as viewers and operators do: over HTTP and with the commands."""

import json
import urllib.error
import urllib.request

from click.testing import CliRunner
from prometheus_client.parser import text_string_to_metric_families

from streamd.cli import main

_OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def fetch(url, headers=None, data=None, method=None):
    """The status, headers and body, whatever the status."""
    try:
        with _OPENER.open(urllib.request.Request(url, data, headers or {}, method=method), timeout=30) as response:
            return response.status, response.headers, response.read()
    except urllib.error.HTTPError as error:
        return error.code, error.headers, error.read()


class ChannelClient:
    """A subclass provides `url`, `admin_url`, `state_dir`, `token`, `log` and `wait_for`."""

    def status(self):
        return self.admin("GET", "/api/status")

    def public(self):
        return json.loads(fetch(f"{self.url}/api/channel")[2])

    def post(self, path, body=None, *, operator=False, client=None):
        """The status, and the answer with any Retry-After added to it."""
        headers = {"Authorization": f"Bearer {self.token}"} if operator else {"X-Forwarded-For": client or ""}
        data = body if isinstance(body, bytes) else json.dumps(body or {}).encode()
        status, headers, answer = fetch((self.admin_url if operator else self.url) + path, headers, data)
        return status, {**json.loads(answer or "{}"), "retry_after": headers["Retry-After"]}

    def admin(self, method, path, body=None, expect=200):
        data = None if body is None else json.dumps(body).encode()
        status, _, answer = fetch(self.admin_url + path, {"Authorization": f"Bearer {self.token}"}, data, method)
        assert status == expect, answer
        return json.loads(answer)

    def command(self, *words, exit_code=0):
        """The output of `streamd WORDS`, which has to find the daemon from its state directory alone."""
        result = CliRunner().invoke(
            main, [*map(str, words), "--state-dir", str(self.state_dir)], catch_exceptions=False
        )
        assert result.exit_code == exit_code, result.output
        return json.loads(result.stdout) if "--json" in words else result.output

    def probe(self, *words, exit_code=0):
        result = CliRunner().invoke(main, ["probe", *map(str, words)], catch_exceptions=False)
        assert result.exit_code == exit_code, result.output
        return result.output

    def ask(self, text, **sender):
        status, answer = self.post("/api/prompts", {"text": text}, **sender)
        assert status == 202, answer
        return answer["id"]

    def prompt(self, prompt_id):
        return json.loads(fetch(f"{self.url}/api/prompts/{prompt_id}")[2])

    def wait_for_prompt(self, prompt_id, *states):
        return self.wait_for(
            lambda: (found := self.prompt(prompt_id))["state"] in states and found, describe=lambda: self.log
        )

    def metrics(self):
        """By name, less `streamd_`, and label values in the order of their names: `generator_up:gpu-1`."""
        families = text_string_to_metric_families(fetch(f"{self.admin_url}/metrics")[2].decode())
        return {
            ":".join(
                [sample.name.removeprefix("streamd_"), *(v for _, v in sorted(sample.labels.items()))]
            ): sample.value
            for family in families
            for sample in family.samples
        }

    def wait(self, condition, seconds=45):
        """The first status of which `condition` is true."""
        return self.wait_for(
            lambda: condition(status := self.status()) and status, seconds, lambda: f"{self.status()}\n{self.log}"
        )

    def wait_for_kind(self, kind):
        return self.wait(lambda status: status["on_air"]["kind"] == kind)

    def wait_while_airing(self, seconds):
        goal = sum(self.status()["aired_seconds"].values()) + seconds
        return self.wait(lambda status: sum(status["aired_seconds"].values()) >= goal, seconds + 30)

    def clips(self):
        return {clip["id"]: clip for clip in self.admin("GET", "/api/clips")["clips"]}

    def as_run(self):
        """Oldest first."""
        return self.admin("GET", "/api/as-run")["items"][::-1]
