"""What the daemon holds for its whole life: the state directory and the two ports."""

import contextlib
import socket
from collections.abc import Iterator
from dataclasses import dataclass

from streamd.settings.model import Settings
from streamd.store.directory import StateDirectory
from streamd.system.clock import Clock
from streamd.system.ports import bind, bind_viewer_port, local_url


@dataclass(frozen=True)
class StartupResources:
    state: StateDirectory
    viewer: socket.socket
    admin: socket.socket
    viewer_url: str
    admin_url: str


@contextlib.contextmanager
def acquire_resources(settings: Settings, clock: Clock) -> Iterator[StartupResources]:
    """Blocks. Raises StateError or CannotListen."""
    http = settings.http
    with (
        contextlib.closing(StateDirectory(settings.state_dir, clock)) as state,
        bind_viewer_port(http.host, http.port) as viewer,
        bind(http.admin_host, http.admin_port, "--admin-port") as admin,
    ):
        state.claim(settings.channel.name, is_default=settings.state_dir_is_default)
        urls = local_url(http.host, viewer.getsockname()[1]), local_url(http.admin_host, admin.getsockname()[1])
        yield StartupResources(state, viewer, admin, *urls)
