"""The base of every endpoint that takes a gateway key."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from channels.generic.http import AsyncHttpConsumer
from django.db import DatabaseError

from accounts.keys import digest
from gateway.bodies import Receive
from gateway.replies import Send, send_error
from protocols.errors import ApiError, ErrorKind
from protocols.wire import Protocol
from routing.router import Router
from routing.turns import Client

Scope = Mapping[str, Any]


@dataclass(slots=True)
class Call:
    scope: Scope
    headers: Mapping[str, str]
    protocol: Protocol
    client: Client
    receive: Receive
    send: Send

    @property
    def is_remote(self) -> bool:
        # Behind a proxy on the same machine, every client seems to be on loopback.
        if "x-forwarded-for" in self.headers or "forwarded" in self.headers or "x-real-ip" in self.headers:
            return True
        host = (self.scope.get("client") or ("",))[0]
        return not (host == "::1" or host.startswith(("127.", "::ffff:127.")))


class KeyedConsumer(AsyncHttpConsumer):
    """One instance serves all of an endpoint's requests.

    It has its own `__call__`, because the stock one hops to a shared thread for every message, and does not
    notice a disconnect while a request is being handled.
    """

    def __init__(self, router: Router, method: str, protocol: Protocol | None = None) -> None:
        self.router, self.method, self.protocol = router, method, protocol

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = {name.decode("latin-1"): value.decode("latin-1") for name, value in scope["headers"]}
        protocol = self.protocol or (Protocol.MESSAGES if "anthropic-version" in headers else Protocol.CHAT)
        try:
            client = await self._authenticate(headers)
            if self.method not in ("*", scope["method"]):
                raise ApiError(ErrorKind.INVALID, f"This address takes {self.method} only.", status=405)
            await self.serve(Call(scope, headers, protocol, client, receive, send))
        except ApiError as error:
            await send_error(send, protocol, error, [])
        except DatabaseError:
            outage = ApiError(ErrorKind.UNAVAILABLE, "The database is not answering.", retry_after=5)
            await send_error(send, protocol, outage, [])

    async def _authenticate(self, headers: Mapping[str, str]) -> Client:
        scheme, _, bearer = headers.get("authorization", "").partition(" ")
        keys = [
            key.strip()
            for key in (bearer if scheme.lower() == "bearer" else "", headers.get("x-api-key"))
            if key
        ]
        if not keys:
            raise ApiError(
                ErrorKind.AUTHENTICATION, "Send a gateway key as 'Authorization: Bearer' or 'x-api-key'."
            )
        if client := await self.router.client_for([digest(key) for key in keys]):
            return client
        raise ApiError(ErrorKind.AUTHENTICATION, "This is not a gateway key, or it has been revoked.")

    async def serve(self, call: Call) -> None:
        raise NotImplementedError
