"""The manual's backup of a running channel, and its restore, run as they are written."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.channel import SMALL, Channel, rehearsal
from tests.support.paths import ROOT

BACKING_UP, RESTORING = re.findall(r"```sh\n([^`]*rsync[^`]*)```", (ROOT / "docs/state.md").read_text())


@pytest.mark.parametrize("disk_is_lost", [True, False])
def test_a_restored_backup_has_the_clips_the_prompts_and_the_bans(tmp_path, disk_is_lost):
    def run(script):
        folders = {"STATE": channel.state_dir, "BACKUP": tmp_path / "the backup"}
        path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
        subprocess.run(["sh", "-ec", script], env={**os.environ, **folders, "PATH": path}, check=True)

    settings = SMALL + "[prompts]\napproval = true\n[buffer]\ntarget_seconds = 2\n" + rehearsal()
    with Channel(tmp_path, settings) as channel:
        channel.wait_for_kind("fresh")
        channel.command("prompt", "--ban", asked := channel.ask("A fox"))
        run(BACKING_UP)
        backed_up = channel.clips().keys()
        run(BACKING_UP)
        later = channel.wait_for(lambda: (clips := channel.clips().keys()) - backed_up and clips)
        channel.process.kill()
    if disk_is_lost:
        for clip in (channel.state_dir / "clips").iterdir():
            clip.unlink()
        run(BACKING_UP)  # As a timer would, while the clips' disk is away.
        shutil.rmtree(channel.state_dir)
    run(RESTORING)
    with channel:
        assert channel.clips().keys() >= (backed_up if disk_is_lost else later)
        assert (channel.prompt(asked)["state"], channel.post("/api/prompts", {"text": "More"})[0]) == ("rejected", 403)
        assert (channel.wait_while_airing(2)["problems"], "no record" in channel.log) == ([], False)
