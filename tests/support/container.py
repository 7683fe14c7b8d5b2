"""A real systemd, booted in the tree that tests/systemd-tree.sh makes, with streamd.service installed in it."""

import contextlib
import subprocess

import psutil

from tests.support.client import ChannelClient
from tests.support.waiting import wait_for

EXAMPLES = "/root/streamd-examples"
_ENVIRONMENT = {"PATH": "/usr/sbin:/usr/bin", "LANG": "C.UTF-8"}


class Container:
    def __init__(self, init):
        self._enter = ["nsenter", f"--target={init.pid}", "--mount", "--pid", "--uts", "--ipc", "--cgroup"]

    def run(self, script, text="", *, check=True):
        """What a shell prints inside it, as root."""
        command = [*self._enter, "sh", "-ec", script]
        done = subprocess.run(command, input=text, capture_output=True, text=True, env=_ENVIRONMENT)
        assert not (check and done.returncode), f"{script}: {done.stdout}{done.stderr}"
        return done.stdout.strip()

    def write(self, path, text, mode=644):
        self.run(f"mkdir -p $(dirname {path}); cat > {path}; chmod {mode} {path}", text)


@contextlib.contextmanager
def booted(tree, log):
    """It shares the caller's network, so that tests reach its ports. What it writes is gone afterwards."""
    options = ["--boot", "--volatile=overlay", "--register=no", "--keep-unit", "--console=pipe", "--link-journal=no"]
    with log.open("w") as output:
        command = ["systemd-nspawn", "--directory", tree, "--machine=streamd-test", *options]
        nspawn = psutil.Popen(command, stdin=subprocess.DEVNULL, stdout=output, stderr=output)

    def init():
        assert nspawn.poll() is None, log.read_text()
        with contextlib.suppress(psutil.NoSuchProcess):
            return next((child for child in nspawn.children() if child.name() == "systemd"), None)

    try:
        container = Container(wait_for(init, describe=log.read_text))
        is_up = "systemctl is-active multi-user.target"
        wait_for(lambda: container.run(is_up, check=False) == "active", describe=log.read_text)
        yield container
    finally:
        # The first signal asks for a shutdown, and the second kills the container.
        for _ in range(2):
            with contextlib.suppress(psutil.Error):
                nspawn.terminate()
                nspawn.wait(30)


class Service(ChannelClient):
    url, admin_url = "http://127.0.0.1:8080", "http://127.0.0.1:8081"
    wait_for = staticmethod(wait_for)

    def __init__(self, container):
        self.run, self.write = container.run, container.write

    def start(self, settings, *, check=True):
        self.configure(settings)
        self.run(f"cp {EXAMPLES}/systemd/streamd.service /etc/systemd/system/")
        self.run("systemctl enable --now streamd || { journalctl -u streamd -o cat; false; }", check=check)

    def configure(self, settings):
        self.write("/etc/streamd/streamd.toml", settings)

    def show(self, *names):
        """systemd's properties of the unit."""
        properties = dict(line.split("=", 1) for line in self.run("systemctl show streamd").splitlines())
        return [properties[name] for name in names]

    @property
    def log(self):
        return self.run("journalctl --sync; journalctl -u streamd -o cat")

    @property
    def token(self):
        return self.run("cat /etc/credstore/STREAMD_ADMIN_TOKEN || cat /var/lib/streamd/admin-token")
