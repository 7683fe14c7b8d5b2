"""Firefox as Debian ships it, driven over Marionette, because Playwright drives only its own build."""

import contextlib
import json
import os
import shutil
import signal
import socket
import subprocess

from tests.support.waiting import wait_for

FIREFOX = shutil.which("firefox-esr")
_PREFERENCES = {
    "marionette.port": 0,
    # Whatever is missed below cannot look up a name, and so goes nowhere.
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.trr.mode": 5,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "network.manage-offline-status": False,
    "app.normandy.enabled": False,
    "app.update.disabledForTesting": True,
    "browser.newtab.preload": False,
    "browser.newtabpage.enabled": False,
    "browser.region.network.url": "",
    "browser.region.update.enabled": False,
    "browser.safebrowsing.blockedURIs.enabled": False,
    "browser.safebrowsing.downloads.enabled": False,
    "browser.safebrowsing.malware.enabled": False,
    "browser.safebrowsing.phishing.enabled": False,
    "browser.search.update": False,
    "browser.startup.page": 0,
    "browser.topsites.contile.enabled": False,
    "datareporting.healthreport.uploadEnabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "datareporting.usage.uploadEnabled": False,
    "dom.push.connection.enabled": False,
    "extensions.getAddons.cache.enabled": False,
    "extensions.systemAddon.update.enabled": False,
    "extensions.update.enabled": False,
    "media.gmp-manager.updateEnabled": False,
    "media.peerconnection.ice.obfuscate_host_addresses": False,
    "services.settings.server": "data:,#remote-settings-dummy/v1",
    "toolkit.telemetry.enabled": False,
    # Processes that are started in case they are needed cost seconds of CPU.
    "dom.ipc.processPrelaunch.enabled": False,
}


@contextlib.contextmanager
def firefox(profile):
    """`profile` is a folder that does not exist yet."""
    profile.mkdir()
    lines = (f"user_pref({json.dumps(name)}, {json.dumps(value)});\n" for name, value in _PREFERENCES.items())
    (profile / "user.js").write_text("".join(lines))
    command = [FIREFOX, "--headless", "--marionette", "--no-remote", "--profile", profile]
    # Without the second, a release build ignores services.settings.server.
    environment = {"HOME": str(profile), "MOZ_REMOTE_SETTINGS_DEVTOOLS": "1", "MOZ_CRASHREPORTER_DISABLE": "1"}
    log, port_file = profile / "log", profile / "MarionetteActivePort"
    with log.open("w") as output:
        process = subprocess.Popen(
            command, stdout=output, stderr=output, env={**os.environ, **environment}, start_new_session=True
        )
    try:
        port = wait_for(lambda: port_file.exists() and port_file.read_text(), 90, log.read_text)
        with socket.create_connection(("127.0.0.1", int(port)), 90) as link, link.makefile("rwb") as stream:
            yield Marionette(stream)
    finally:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()


class Marionette:
    """Each message is JSON, after its length and a colon."""

    def __init__(self, stream):
        self._stream = stream
        self._read()
        self.command("NewSession")

    def command(self, name, **parameters):
        message = json.dumps([0, 1, f"WebDriver:{name}", parameters]).encode()
        self._stream.write(b"%d:%b" % (len(message), message))
        self._stream.flush()
        _, _, error, result = self._read()
        assert error is None, error
        return result.get("value")

    def evaluate(self, expression):
        return self.command("ExecuteScript", script=f"return {expression}", args=[])

    def wait(self, expression):
        return wait_for(lambda: self.evaluate(expression), describe=lambda: self.evaluate("document.body.innerText"))

    def type(self, selector, keys):
        [element] = self.command("FindElement", using="css selector", value=selector).values()
        self.command("ElementSendKeys", id=element, text=keys)

    def _read(self):
        length = b""
        while (byte := self._stream.read(1)).isdigit():
            length += byte
        return json.loads(self._stream.read(int(length)))
