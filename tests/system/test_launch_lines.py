"""The manual, the unit and the examples launch each profile alike, and vLLM-Omni itself accepts what they say."""

import json
import os
import re
import shlex
import string
import subprocess
import tomllib
from typing import get_args
from urllib.parse import urlsplit

import pytest

from streamd.settings.generators.servers import OmniSettings
from tests.support.paths import ROOT

PROFILES = [name for name in get_args(OmniSettings.model_fields["profile"].annotation) if name != "vdn-h3"]
"""VDN-H3 needs a later vLLM-Omni than the one that is tested."""
MANUAL = (ROOT / "docs/how-to/connect-a-server.md").read_text().replace("\\\n", "")
UNIT = (ROOT / "systemd" / "vllm-omni.service").read_text().replace("\\\n", "")


def manual_line(profile):
    return shlex.split(re.search(rf'^# profile = "{profile}"$.*?^vllm (.*?)$', MANUAL, re.MULTILINE | re.DOTALL)[1])


def unit_line(profile):
    """With the lines that the unit's header gives for the environment file."""
    assignments = [word for line in re.findall(r"^Environment=(.*)", UNIT, re.MULTILINE) for word in shlex.split(line)]
    assignments += re.findall(rf"^# +{profile}: +(.*)", UNIT, re.MULTILINE)
    command = string.Template(re.search(r"^ExecStart=\S+ (.*)", UNIT, re.MULTILINE)[1])
    return command.substitute(dict(assignment.split("=", 1) for assignment in assignments)).split()


def value_of(flag, words):
    return words[words.index(flag) + 1]


def generators_in(path):
    return tomllib.loads(path.read_text()).get("generators", [])


def profile_at(url):
    (profile,) = (name for name in PROFILES if value_of("--port", manual_line(name)) == str(urlsplit(url).port))
    return profile


@pytest.mark.parametrize("profile", PROFILES)
def test_the_unit_launches_what_the_manual_does(profile):
    words = manual_line(profile)
    words[words.index("--port") + 1] = value_of("--port", unit_line(profile))
    assert unit_line(profile) == words


def test_each_command_in_the_docs_names_the_profile_of_the_server_on_its_port():
    text = "".join(page.read_text() for page in [ROOT / "README.md", *(ROOT / "docs").rglob("*.md")])
    commands = re.findall(r"--omni (http://127\S+\d)(?: --profile ([\w-]+))?", text)
    assert commands
    assert [profile or "h3" for _, profile in commands] == [profile_at(url) for url, _ in commands]


def test_each_example_names_the_profile_and_the_adapter_of_the_server_on_its_port():
    tables = [table for path in (ROOT / "config").glob("*.toml") for table in generators_in(path)]
    tables = [table for table in tables if table["kind"] == "vllm-omni"]
    assert tables
    for table in tables:
        assert table.get("profile", "h3") == (profile := profile_at(table["url"]))
        if "lora" in table:
            assert table["lora"]["path"] == value_of("--lora-path", manual_line(profile))


@pytest.mark.omni
@pytest.mark.timeout(600)
def test_vllm_omni_accepts_each_launch_and_spreads_one_request_over_its_gpus(tmp_path):
    (local,) = generators_in(ROOT / "config" / "vllm-omni-local.toml")
    launches = {profile: unit_line(profile) for profile in PROFILES}
    flags = re.search(r"`(--tensor-parallel-size 2[^`]*)`", MANUAL)[1]
    launches["80 GB"] = " ".join(unit_line("h3")).replace("--usp 4", flags).split()
    launches["local"] = {"model": local["model"], **local["engine"]}
    launches["careless"] = {"model": local["model"], "num_gpus": 4}
    (file := tmp_path / "launches.json").write_text(json.dumps(launches))
    subprocess.run([os.environ["STREAMD_OMNI_PYTHON"], "-m", "tests.support.real_launch", file], cwd=ROOT, check=True)
    configurations = json.loads(file.read_text())
    assert {"copies": 4, "trust_remote_code": False}.items() <= configurations.pop("careless").items()
    for name, found in configurations.items():
        assert found.pop("seconds_to_load") > 600, name
        assert found == {"trust_remote_code": True, "task_type": "fl2va", "gpus": 4, "copies": 1, "vae_gpus": 4}, name
