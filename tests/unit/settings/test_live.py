"""Live changes, laid over the file."""

from pathlib import Path

import pytest

from streamd.settings.live import LiveSettings
from streamd.settings.loading import BadSettings, validate


@pytest.mark.parametrize(
    ("wanted", "fix"),
    [
        ({"buffer.target_seconds": "45"}, 'expected "auto", or a number'),
        ({"buffer.min_target_seconds": 999}, "below min_target_seconds"),
        ({"channel.width": 640}, "edit the settings file and restart"),
        ({"prompts.block_file": "/etc/passwd"}, "edit the settings file and restart"),
        ({"target_seconds": 45}, "as in buffer.target_seconds"),
        ({"bufer.target_seconds": 45}, 'did you mean "buffer"'),
        ({"generators.kind": "python"}, "generators"),
    ],
)
def test_a_change_with_a_mistake_in_it_changes_nothing(wanted, fix):
    live = LiveSettings(validate({}, Path()), print)
    with pytest.raises(BadSettings, match=fix):
        live.change({"prompts.approval": True, **wanted})
    assert (live.current, live.changes) == (live.file, {})


def test_a_stored_change_that_no_longer_fits_the_file_does_not_take_the_others_with_it():
    file = validate({"buffer": {"max_target_seconds": 60}}, Path())
    live = LiveSettings(file, print)
    live.restore({"buffer.min_target_seconds": 100, "prompts.approval": True}, {})
    assert (live.changes, "min_target_seconds" in live.problems()["settings file"]) == (
        {"prompts.approval": True},
        True,
    )
