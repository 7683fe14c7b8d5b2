"""The source of earlier releases, for the benchmarks that run beside one."""

import contextlib
import io
import shutil
import subprocess
import zipfile
from collections.abc import Iterator
from pathlib import Path

from bench.common import scratch
from tests.support.paths import ROOT

COMMITS = {1: "341e0ba", 2: "d9dcb1d"}
VENDOR = Path("streamd", "web", "vendor")


@contextlib.contextmanager
def release(number: int) -> Iterator[Path]:
    """A folder that holds it. Run it with this Python, `-P`, and the folder as PYTHONPATH."""
    with scratch() as folder:
        with zipfile.ZipFile(io.BytesIO(_archive(number))) as archive:
            archive.extractall(folder)
        # The build fetches hls.js, so git does not hold it.
        if not (ROOT / VENDOR).is_dir():
            raise SystemExit(f"{ROOT / VENDOR} is missing, and the release's page needs it too; run `make .venv/.dev`")
        shutil.copytree(ROOT / VENDOR, folder / VENDOR)
        yield folder


def _archive(number: int) -> bytes:
    if not shutil.which("git"):
        raise SystemExit("this benchmark takes a release from the repository's history; install git")
    commit = COMMITS[number]
    done = subprocess.run(["git", "-C", ROOT, "archive", "--format=zip", commit], capture_output=True, check=False)
    if done.returncode:
        raise SystemExit(
            f"git cannot find release {number}, commit {commit} ({done.stderr.decode(errors='replace').strip()}); "
            "run this in a full clone, or run `git fetch --unshallow`"
        )
    return done.stdout
