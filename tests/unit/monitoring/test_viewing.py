"""A push that no broadcast shows."""

from types import SimpleNamespace

import pytest

from streamd.core.audience import Audience
from streamd.monitoring.alerts.viewing import Viewing
from streamd.prompts.chat.state import ChatState, Connection
from streamd.system.clock import Clock


@pytest.mark.parametrize("is_pushed", [True, False])
@pytest.mark.parametrize("connection", [Connection.NO_BROADCAST, Connection.CONNECTED, Connection.OUT_OF_QUOTA])
def test_it_pages_only_while_the_push_is_up_and_there_is_no_broadcast(is_pushed, connection):
    (chat := ChatState("youtube")).set_connection(connection)
    viewing = Viewing(SimpleNamespace(audience=Audience()), [chat], lambda: is_pushed, Clock())
    pages = [problem.pages for problem in viewing.problems_to_alert(0)]
    assert pages == [True] * (is_pushed and connection is Connection.NO_BROADCAST)
