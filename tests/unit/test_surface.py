"""Nothing that a release has offered may go: flags, settings and the Python API."""

import pytest

from tests.support.surface import RELEASES, declared, released


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.stem)
def test_every_released_flag_setting_and_python_name_is_still_there(release):
    expected = released(release, needs_a_channel=False)
    assert {line.split()[0] for line in expected} == {"python", "command", "setting"}
    assert sorted(expected - declared()) == []
