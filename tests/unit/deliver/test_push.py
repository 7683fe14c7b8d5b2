"""What the daemon makes of a push target that is down."""

from streamd.deliver.push.output import PushOutputs
from streamd.settings.network import PushSettings
from tests.support.media import FORMAT


def test_a_target_that_is_down_for_a_minute_calls_for_a_page():
    outputs = PushOutputs([PushSettings(name="tube", url="rtmp://127.0.0.1/live")], {"tube": None}, FORMAT)
    assert list(outputs.problems_to_alert(0)) == []
    outputs._pushes[0]._broke("connection refused")
    assert [(each.subject, each.pages, each.after_seconds) for each in outputs.problems_to_alert(0)] == [
        ("push to tube", True, 60)
    ]
