"""Release 1's source, for the benchmarks whose targets name it."""

import contextlib
import io
import shutil
import subprocess
import zipfile
from collections.abc import Iterator
from pathlib import Path

from bench.common import scratch
from tests.support.paths import ROOT

COMMIT = "341e0ba"
VENDOR = Path("streamd", "web", "vendor")


@contextlib.contextmanager
def release_1() -> Iterator[Path]:
    """A folder that holds release 1. Run it with this Python, `-P`, and the folder as PYTHONPATH."""
    with scratch() as folder:
        with zipfile.ZipFile(io.BytesIO(_archive())) as archive:
            archive.extractall(folder)
        # The build fetches hls.js, so git does not hold it.
        if not (ROOT / VENDOR).is_dir():
            raise SystemExit(f"{ROOT / VENDOR} is missing, and release 1's page needs it too; run `make .venv/.dev`")
        shutil.copytree(ROOT / VENDOR, folder / VENDOR)
        yield folder


def _archive() -> bytes:
    if not shutil.which("git"):
        raise SystemExit("this benchmark takes release 1 from the repository's history; install git")
    done = subprocess.run(["git", "-C", ROOT, "archive", "--format=zip", COMMIT], capture_output=True, check=False)
    if done.returncode:
        raise SystemExit(
            f"git cannot find release 1, which is commit {COMMIT} ({done.stderr.decode(errors='replace').strip()}); "
            "run this in a full clone, or run `git fetch --unshallow`"
        )
    return done.stdout
