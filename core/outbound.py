"""Calls to addresses that admins type in. They follow no redirect and never reach link-local addresses."""

import ipaddress
import socket
from typing import Any

import aiohttp

# AWS serves instance metadata at this address too, outside the link-local range.
_METADATA = ipaddress.ip_address("fd00:ec2::254")


class LinkLocalAddress(OSError, ValueError):
    """Both a failure to connect and a bad setting."""


def refuse_link_local(host: str) -> None:
    """Cloud machines serve their credentials on link-local addresses. Names are checked once resolved."""
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return
    address = getattr(address, "ipv4_mapped", None) or address
    if address.is_link_local or address == _METADATA:
        raise LinkLocalAddress(0, f"{host} is a link-local address, which Turnout never calls")


def _open_socket(info: aiohttp.AddrInfoType) -> socket.socket:
    family, kind, protocol, _, address = info
    refuse_link_local(str(address[0]))
    return socket.socket(family, kind, protocol)


async def read(response: aiohttp.ClientResponse, limit: int) -> bytes:
    """The body, cut off soon after `limit`."""
    parts, size = [], 0
    while size <= limit and (part := await response.content.readany()):
        parts.append(part)
        size += len(part)
    return b"".join(parts)


class Client:
    """An HTTP client for one event loop. Use it as an async context manager, or close it."""

    def __init__(self, timeout: float = 60) -> None:
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, socket_factory=_open_socket, keepalive_timeout=4),
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(total=timeout, sock_connect=10),
            headers={"User-Agent": "turnout"},
        )

    def request(self, method: str, url: Any, **options: Any) -> Any:
        """As `aiohttp.ClientSession.request`: await it, or use it with `async with`."""
        return self._session.request(method, url, allow_redirects=False, **options)

    async def close(self) -> None:
        await self._session.close()

    async def __aenter__(self) -> "Client":
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()
