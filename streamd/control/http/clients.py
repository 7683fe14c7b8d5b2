"""Which viewer a request is from."""

import contextlib
import ipaddress
from collections.abc import Callable, Collection, Iterable

from aiohttp import web
from yarl import URL

from streamd.core.refusals import RefusalReason, Refused

Address = ipaddress.IPv4Address | ipaddress.IPv6Address


class Clients:
    def __init__(
        self,
        trusted_proxies: Iterable[str],
        allowed_origins: Collection[str] = (),
        url: Callable[[], str | None] = lambda: None,
    ) -> None:
        """`url` gives the channel's own public address, which a reload may change."""
        self._origins = allowed_origins
        self._url = url
        self._proxies = [ipaddress.ip_network(network) for network in trusted_proxies]

    def of(self, request: web.Request) -> str:
        """The nearest address that is not one of our proxies. An IPv6 /64 is one household, so one client."""
        if self._is_from_another_site(request):
            raise Refused(RefusalReason.FORBIDDEN, "another site's page may not act for its visitors here")
        address = self._nearest(request)
        return _household(address) if address else "unknown"

    def limited_address(self, request: web.Request) -> str | None:
        """The same, for sharing out a cap. None for loopback and our proxies, which may stand for many viewers."""
        return self._limited(self._nearest(request))

    def limited_peer(self, host: str) -> str | None:
        """As `limited_address`, for a connection that has sent no request yet."""
        return self._limited(_address(host))

    def _is_from_another_site(self, request: web.Request) -> bool:
        site, origin = request.headers.get("Sec-Fetch-Site"), request.headers.get("Origin")
        if not self._origins:
            return site == "cross-site"
        if origin in self._origins or site in ("same-origin", "none"):
            return False
        own_origin = (url := self._url()) and str(URL(url).origin())
        # Over plain HTTP a browser does not say how the two are related, and a program sends no Origin.
        return bool(site) or origin not in (None, own_origin, f"{request.scheme}://{request.host}")

    def _limited(self, address: Address | None) -> str | None:
        return None if not address or address.is_loopback or self._is_proxy(address) else _household(address)

    def _nearest(self, request: web.Request) -> Address | None:
        address: Address | None = None
        forwarded = ",".join(request.headers.getall("X-Forwarded-For", ())).split(",")
        with contextlib.suppress(ValueError):
            for hop in [request.remote or "", *reversed(forwarded)]:
                if not self._is_proxy(address := _address(hop)):
                    break
        return address

    def _is_proxy(self, address: Address) -> bool:
        return any(address in network for network in self._proxies)


def _address(host: str) -> Address:
    address = ipaddress.ip_address(host.strip())
    return getattr(address, "ipv4_mapped", None) or address


def _household(address: Address) -> str:
    return address.packed[:8].hex()
