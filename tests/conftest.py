import gc
import math
import os
import random
import shutil
from collections import defaultdict
from pathlib import Path

import pytest
from hypothesis import settings

from tests.support import seeds
from tests.support.browser import chromium
from tests.support.programs import MEDIAMTX

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    cases = defaultdict(list)
    for item in items:
        has_its_own_target = any(map(item.get_closest_marker, ("long", "omni", "sglang")))
        if (mark := item.get_closest_marker("sampled")) and not has_its_own_target:
            cases[item.function, *mark.args].append(item)
    for (_, count), each in cases.items():
        kept = each[:: math.ceil(len(each) / count)]
        for item in (item for item in each if item not in kept):
            item.add_marker("long")
    for item in items:
        if item.nodeid.startswith("tests/system/"):
            item.add_marker("system")
        if "browser" in item.fixturenames:
            item.add_marker("browser")
    # The longest tests have a time limit of their own. Started last, one would leave the other workers idle.
    # The browser's tests come last, because Playwright's event loop would get in the way of async tests after them.
    items.sort(key=lambda item: ("browser" in item.fixturenames, not item.get_closest_marker("timeout")))


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    seeds.begin(item.nodeid)
    random.seed(0)  # For the libraries that draw from it.


def require(present, what):
    """On a developer's machine a missing tool skips its tests. In CI it fails them."""
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


@pytest.fixture(scope="session")
def sample_clips():
    folder = Path(os.environ.get("STREAMD_SAMPLE_CLIPS") or "unset").absolute()
    require((folder / "h3-ref2va.mp4").exists(), "MiniMax's four sample clips in the folder STREAMD_SAMPLE_CLIPS")
    return folder


@pytest.fixture
def mediamtx():
    require(MEDIAMTX, "MediaMTX")


@pytest.fixture
def isolated():
    require(os.environ.get("STREAMD_ISOLATED"), "namespaces of its own: run it through tests/isolated.sh")


@pytest.fixture(scope="session")
def browser():
    require(shutil.which("chromium"), "chromium")
    with chromium() as browser:
        yield browser


@pytest.fixture
def prometheus():
    require(shutil.which("promtool") and shutil.which("amtool"), "Prometheus and Alertmanager")


@pytest.fixture
def clips(tmp_path):
    (tmp_path / "clips").mkdir()
    return tmp_path / "clips"


def pytest_collection_finish():
    """The tests and the libraries live for the whole run, and each collection would otherwise look at all of them."""
    gc.freeze()
