"""MediaMTX, nginx and Prometheus, run from the files in config/ with only ports and paths changed; InspIRCd; nft."""

import contextlib
import json
import os
import re
import shutil
import socket
import subprocess
from urllib.parse import urlencode

import psutil

from tests.support.client import fetch
from tests.support.paths import ROOT
from tests.support.ports import free_port
from tests.support.waiting import wait_for

MEDIAMTX = shutil.which("mediamtx") or shutil.which(os.environ.get("STREAMD_MEDIAMTX") or ROOT / ".tools/bin/mediamtx")
NGINX = shutil.which("nginx") or shutil.which("/usr/sbin/nginx")
INSPIRCD = shutil.which("inspircd") or shutil.which("/usr/sbin/inspircd")


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def certificate(directory, name="127.0.0.1"):
    """A self-signed certificate and its key."""
    cert, key = directory / f"{name}.pem", directory / f"{name}.key"
    command = f"openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN={name}"
    extension = "subjectAltName=IP:127.0.0.1,DNS:localhost"
    subprocess.run(
        [*command.split(), "-addext", extension, "-keyout", key, "-out", cert], check=True, capture_output=True
    )
    return cert, key


@contextlib.contextmanager
def dropping_udp(ports=(0, 65535), percent=100):
    """To and from that range of ports."""
    assert os.environ.get("STREAMD_ISOLATED"), "the firewall may only be changed inside tests/isolated.sh"
    (first, last), chance = ports, f"numgen inc mod {100 // percent} == 0" if percent < 100 else ""
    rules = " ".join(f"udp {end} {first}-{last} {chance} drop;" for end in ("sport", "dport"))
    table = f"table inet from{first}"
    subprocess.run(["nft", f"{table} {{ chain in {{ type filter hook input priority 0; {rules} }}; }}"], check=True)
    try:
        yield
    finally:
        subprocess.run(["nft", f"delete {table}"], check=True)


class Program:
    def __init__(self, directory, command, port):
        self._directory, self._command, self._port = directory, command, port
        self._log = directory / f"{port}.log"

    @property
    def log(self):
        return self._log.read_text()

    def start(self):
        with self._log.open("w") as log:
            self.process = psutil.Popen(self._command, cwd=self._directory, stdout=log, stderr=subprocess.STDOUT)
        wait_for(lambda: listening(self._port) or self.process.poll() is not None)
        assert self.process.poll() is None, self.log
        return self

    def stop(self):
        with contextlib.suppress(psutil.NoSuchProcess):
            for process in [*self.process.children(), self.process]:
                process.kill()
        self.process.wait()

    def __enter__(self):
        return self.start()

    def __exit__(self, *exception):
        self.stop()


class MediaMtx(Program):
    """`paths` and `settings` are YAML to add."""

    def __init__(self, directory, paths="", settings=""):
        ports = {shipped: free_port() for shipped in ("1935", "8888", "8889", "8189")}
        text = re.sub("|".join(ports), lambda port: str(ports[port[0]]), (ROOT / "config/mediamtx.yml").read_text())
        (directory / "mediamtx.yml").write_text(f"{settings}\n{text}{paths}\n")
        self.rtmp = f"rtmp://127.0.0.1:{ports['1935']}"
        self.hls, self.webrtc = (f"http://127.0.0.1:{ports[port]}" for port in ("8888", "8889"))
        super().__init__(directory, [MEDIAMTX, "mediamtx.yml"], ports["8889"])

    def wait_for_log(self, pattern, count=1):
        wait_for(lambda: len(re.findall(pattern, self.log)) >= count, describe=lambda: self.log)


class Nginx(Program):
    def __init__(self, directory, origin):
        port, (self.cert, key) = free_port(), certificate(directory)
        self.url = f"https://127.0.0.1:{port}"
        self._requests = directory / "requests.log"
        site = (ROOT / "config/nginx.conf").read_text()
        for shipped, ours in {
            "/var/lib/nginx/streamd": directory / "cache",
            "127.0.0.1:8080": origin.removeprefix("http://"),
            "listen 443": f"listen 127.0.0.1:{port}",
            "/etc/ssl/streamd/cert.pem": self.cert,
            "/etc/ssl/streamd/key.pem": key,
            "access_log off": f"access_log {self._requests} origin",
        }.items():
            assert shipped in site
            site = site.replace(shipped, str(ours))
        temporary = "".join(
            f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        )
        (directory / "nginx.conf").write_text(
            "daemon off; master_process off; user root; pid nginx.pid; error_log stderr;"
            "events { worker_connections 4096; }"
            f"http {{ {temporary} log_format origin '$upstream_addr $server_protocol $request_uri'; {site} }}"
        )
        super().__init__(directory, [NGINX, "-e", "stderr", "-p", directory, "-c", "nginx.conf"], port)

    def requests(self):
        """For each: whether it went on to streamd, its protocol and its URI."""
        lines = (line.split() for line in self._requests.read_text().splitlines())
        return [(upstream != "-", protocol, uri) for upstream, protocol, uri in lines]


class Prometheus(Program):
    def __init__(self, directory, admin_url):
        port, shipped = free_port(), (ROOT / "config/prometheus.yml").read_text().partition("alerting:")[0]
        (directory / "prometheus.yml").write_text(shipped.replace("127.0.0.1:8081", admin_url.removeprefix("http://")))
        shutil.copy(ROOT / "config/alerts.yml", directory)
        flags = ["--config.file=prometheus.yml", "--storage.tsdb.path=tsdb", f"--web.listen-address=127.0.0.1:{port}"]
        super().__init__(directory, ["prometheus", *flags], port)

    def query(self, expression):
        status, _, body = fetch(f"http://127.0.0.1:{self._port}/api/v1/query?{urlencode({'query': expression})}")
        assert status in (200, 503), body
        return json.loads(body)["data"]["result"] if status == 200 else []

    def firing(self):
        return {alert["metric"]["alertname"] for alert in self.query('ALERTS{alertstate="firing"}')}


class InspIrcd(Program):
    """Over TLS, and it pings every second. It is killed, because it leaves a core file at SIGTERM."""

    def __init__(self, directory):
        self.port, (self.cert, key) = free_port(), certificate(directory)
        (directory / "inspircd.conf").write_text(
            f"""
            <server name="irc.test" description="Test" network="Test">
            <path datadir="{directory}" logdir="{directory}">
            <module name="cap"><module name="ircv3"><module name="ssl_gnutls">
            <sslprofile name="tls" provider="gnutls" certfile="{self.cert}" keyfile="{key}" dhfile="">
            <bind address="127.0.0.1" port="{self.port}" type="clients" sslprofile="tls">
            <connect allow="*" resolvehostnames="no" useident="no" pingfreq="1" localmax="9" globalmax="9">
            """
        )
        flags = ["--nofork", "--runasroot", "--nopid", "--nolog", "--config", directory / "inspircd.conf"]
        super().__init__(directory, [INSPIRCD, *flags], self.port)
