"""Which viewer a request is from."""

import contextlib
import ipaddress
from collections import deque
from collections.abc import Callable, Collection, Iterable

from aiohttp import web
from yarl import URL

from streamd.core.refusals import RefusalReason, Refused

Address = ipaddress.IPv4Address | ipaddress.IPv6Address
_OF_A_PROXY = ("X-Forwarded-For", "Forwarded", "X-Real-IP", "Via")
MOST_FORWARDERS = 64


class Clients:
    def __init__(
        self,
        trusted_proxies: Iterable[str],
        allowed_origins: Collection[str] = (),
        url: Callable[[], str | None] = lambda: None,
    ) -> None:
        """`url` gives the channel's own public address, which a reload may change."""
        self.forwarders: deque[str] = deque(maxlen=MOST_FORWARDERS)
        """Clients on our own network that stand for others, and so must not be banned."""
        self._origins = allowed_origins
        self._url = url
        self._proxies = [ipaddress.ip_network(network) for network in trusted_proxies]

    def of(self, request: web.Request) -> str:
        """Who acts with that request."""
        if self.is_from_another_site(request):
            fix = "if the page is yours, set channel.url or http.allowed_origins"
            raise Refused(RefusalReason.FORBIDDEN, f"another site's page may not act for its visitors here; {fix}")
        return self.address_of(request)

    def address_of(self, request: web.Request) -> str:
        """The nearest address that is not one of our proxies. An IPv6 /64 is one household, so one client."""
        address, is_proxy = self._nearest(request)
        client = _household(address) if address else "unknown"
        # Anybody can send the header, so an address on the internet cannot dodge a ban with it.
        if is_proxy and address and address.is_private and client not in self.forwarders:
            self.forwarders.append(client)
        return client

    def is_local(self, request: web.Request) -> bool:
        """Whether it comes straight from this machine."""
        return _address(request.remote or "::").is_loopback and not _is_proxied(request)

    def refuse_a_foreign_host(self, request: web.Request) -> None:
        """Another site can point its own name at 127.0.0.1, and its pages then count as ours."""
        host, url = _host(request), self._url()
        with contextlib.suppress(ValueError):
            ipaddress.ip_address(host)
            return
        # No stranger can own a name without a dot, and a proxy often sends that of its upstream.
        is_ours = "." not in host or host.endswith(".localhost") or (url and URL(url).raw_host == host)
        if not is_ours and _address(request.get_extra_info("sockname", ["::"])[0]).is_loopback:
            raise Refused(RefusalReason.FORBIDDEN, "this channel is not known by that name; if it is, set channel.url")

    def limited_address(self, request: web.Request) -> str | None:
        """The same, for sharing out a cap. None for loopback and our proxies, which may stand for many viewers."""
        return self._limited(self._nearest(request)[0])

    def limited_peer(self, host: str) -> str | None:
        """As `limited_address`, for a connection that has sent no request yet."""
        return self._limited(_address(host))

    def is_from_another_site(self, request: web.Request) -> bool:
        site, origin = request.headers.get("Sec-Fetch-Site"), request.headers.get("Origin")
        if origin in self._origins or site in ("same-origin", "none"):
            return False
        own_origin = (url := self._url()) and str(URL(url).origin())
        # Over plain HTTP a browser does not say how the two are related, and a program sends no Origin.
        is_same_host = origin and origin.partition("://")[2] == request.host
        return site == "cross-site" or not (origin in (None, own_origin) or is_same_host)

    def _limited(self, address: Address | None) -> str | None:
        return None if not address or address.is_loopback or self._is_proxy(address) else _household(address)

    def _nearest(self, request: web.Request) -> tuple[Address | None, bool]:
        """Also whether that is a proxy itself, of which we do not know or take the word."""
        address: Address | None = None
        hops = [*filter(str.strip, ",".join(request.headers.getall("X-Forwarded-For", ())).split(","))]
        with contextlib.suppress(ValueError):
            for left, hop in reversed(list(enumerate([*hops, request.remote or ""]))):
                if not self._is_proxy(address := _address(hop)):
                    return address, left > 0
        return address, not hops and _is_proxied(request)

    def _is_proxy(self, address: Address) -> bool:
        return any(address in network for network in self._proxies)


def _host(request: web.Request) -> str:
    with contextlib.suppress(ValueError):
        return URL.build(scheme="http", authority=request.host).raw_host or ""
    return "."


def _is_proxied(request: web.Request) -> bool:
    """A proxy that adds no header still gives itself away by the host that it asks for."""
    host = _host(request)
    is_loopback = host in ("localhost", "::1", "0.0.0.0") or host.startswith("127.") or host.endswith(".localhost")
    return not is_loopback or any(map(request.headers.get, _OF_A_PROXY))


def _address(host: str) -> Address:
    address = ipaddress.ip_address(host.strip())
    return getattr(address, "ipv4_mapped", None) or address


def _household(address: Address) -> str:
    return address.packed[:8].hex()
