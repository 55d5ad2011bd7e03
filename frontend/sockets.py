"""The portal's WebSockets. A consumer declares `access` as a page does, and is held to it while it is open."""

import asyncio
from contextlib import suppress
from importlib import import_module
from typing import Any
from urllib.parse import urlsplit

from channels.db import database_sync_to_async
from channels.routing import URLRouter
from django.conf import settings
from django.contrib.auth import get_user
from django.db import Error
from django.http import HttpRequest
from django.http.cookie import parse_cookie
from django.urls import URLPattern, re_path

from accounts import access
from core.discovery import gather

RECHECK_SECONDS = 1
FORBIDDEN = {"type": "websocket.close", "code": 4403}


class Guard:
    def __init__(self, consumer: Any) -> None:
        self.consumer = consumer
        self.rule = access.rule_for(consumer)

    async def __call__(self, scope: dict[str, Any], receive: Any, send: Any) -> None:
        headers = {name.decode("latin-1"): value.decode("latin-1") for name, value in scope["headers"]}
        session_key = parse_cookie(headers.get("cookie", "")).get(settings.SESSION_COOKIE_NAME)
        user = await _signed_in(session_key)
        if not (_from_our_page(headers) and access.allows(self.rule, user)):
            await _refuse(scope, receive, send)
            return
        closed = False

        async def send_while_open(message: dict[str, Any]) -> None:
            nonlocal closed
            if not closed:
                closed = message["type"] == "websocket.close"
                await send(message)

        async def close_when_access_ends() -> None:
            with suppress(Error):
                while access.allows(self.rule, await _signed_in(session_key)):
                    await asyncio.sleep(RECHECK_SECONDS)
            await send_while_open(FORBIDDEN)

        watch = asyncio.create_task(close_when_access_ends())
        try:
            await self.consumer({**scope, "user": user}, receive, send_while_open)
        finally:
            watch.cancel()


@database_sync_to_async
def _signed_in(session_key: str | None) -> Any:
    request = HttpRequest()
    request.session = import_module(settings.SESSION_ENGINE).SessionStore(session_key)
    return get_user(request)


def _from_our_page(headers: dict[str, str]) -> bool:
    """Browsers always send `Origin`. The port counts, since cookies are shared by all ports of a host."""
    origin = headers.get("origin")
    if origin is None or origin in settings.CSRF_TRUSTED_ORIGINS:
        return True
    try:
        return urlsplit(origin).netloc == headers.get("host")
    except ValueError:
        return False


async def _refuse(scope: dict[str, Any], receive: Any, send: Any) -> None:
    await receive()
    await send(FORBIDDEN)


def guarded(patterns: list[URLPattern]) -> URLRouter:
    routes = [URLPattern(one.pattern, Guard(one.callback), one.default_args, one.name) for one in patterns]
    unknown: Any = _refuse
    return URLRouter([*routes, re_path("", unknown)])


websocket_urlpatterns = gather("frontend.pages", "websocket_urlpatterns")
application = guarded(websocket_urlpatterns)
