"""Reading secrets, and keeping them from child processes."""

import pytest

from streamd.settings.inputs import read_inputs
from streamd.settings.loading import validate
from streamd.system.children import spawn
from streamd.system.secrets import read_secret

CHILD = """
import os
from streamd.system.connection import BlockingConnection
connection = BlockingConnection()
connection.send(dict(os.environ))
connection.receive()
"""
URL = "http://127.0.0.1:1"
SETTINGS = {
    "generators": [{"kind": "vllm-omni", "url": URL, "api_key_env": "OF_THE_GPU"}],
    "push": [{"name": "a", "url": "rtmp://127.0.0.1/live", "key_env": "OF_THE_PUSH"}],
    "prompts": {"moderation": {"url": URL, "api_key_env": "OF_THE_MODERATOR"}},
    "mqtt": {"url": "mqtt://127.0.0.1", "password_env": "OF_THE_BROKER"},
    "alerts": {"webhook_url_env": "OF_THE_WEBHOOK"},
}
SECRETS = ["OF_THE_GPU", "OF_THE_PUSH", "OF_THE_MODERATOR", "OF_THE_BROKER", "OF_THE_WEBHOOK", "STREAMD_ADMIN_TOKEN"]


@pytest.mark.parametrize(("is_a_model", "kept"), [(False, {"GPU_CHOICE"}), (True, {"GPU_CHOICE", "HF_TOKEN"})])
async def test_a_child_inherits_none_of_the_channels_secrets(tmp_path, monkeypatch, is_a_model, kept):
    (tmp_path / "child.py").write_text(CHILD)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=":")
    value = f"{URL}/hunter2"
    for name in [*SECRETS, "CREDENTIALS_DIRECTORY", "HF_TOKEN", "GPU_CHOICE"]:
        monkeypatch.setenv(name, value)
    inputs = read_inputs(validate(SETTINGS, tmp_path))
    async with spawn("child", forks=is_a_model) as child:
        assert {name for name, seen in (await child.receive()).items() if seen == value} == kept
    assert read_inputs(validate(SETTINGS, tmp_path)).changes_for_a_restart(inputs) == []


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_secret_is_read_from_a_file_whose_encoding_is_certain(tmp_path, encoding):
    (tmp_path / "key").write_bytes("clé-7\r\n".encode(encoding))
    assert read_secret(None, tmp_path / "key") == "clé-7"


def test_a_secrets_encoding_is_never_guessed(tmp_path):
    (tmp_path / "key").write_bytes("hunter2é".encode("cp1252"))
    with pytest.raises(ValueError, match="is not UTF-8") as refusal:
        read_secret(None, tmp_path / "key")
    assert "hunter2" not in str(refusal.value)
