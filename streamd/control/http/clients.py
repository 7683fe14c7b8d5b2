"""Which viewer a request is from."""

import contextlib
import ipaddress
from collections.abc import Iterable

from aiohttp import web

from streamd.core.refusals import RefusalReason, Refused


class Clients:
    def __init__(self, trusted_proxies: Iterable[str]) -> None:
        self._proxies = [ipaddress.ip_network(network) for network in trusted_proxies]

    def of(self, request: web.Request) -> str:
        """The nearest address that is not one of our proxies. An IPv6 /64 is one household, so one client."""
        if request.headers.get("Sec-Fetch-Site") == "cross-site":
            raise Refused(RefusalReason.FORBIDDEN, "another site's page may not act for its visitors here")
        client = "unknown"
        forwarded = ",".join(request.headers.getall("X-Forwarded-For", ())).split(",")
        with contextlib.suppress(ValueError):
            for hop in [request.remote or "", *reversed(forwarded)]:
                address = ipaddress.ip_address(hop.strip())
                address = getattr(address, "ipv4_mapped", None) or address
                client = address.packed[:8].hex()
                if not any(address in network for network in self._proxies):
                    break
        return client
