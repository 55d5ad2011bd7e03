import asyncio
import json

import pytest
from asgiref.testing import ApplicationCommunicator
from channels.db import database_sync_to_async
from channels.generic.websocket import AsyncJsonWebsocketConsumer
from django.urls import path

from accounts import members
from accounts.access import Rule
from frontend.sockets import guarded
from tests.support.members import client_for

pytestmark = pytest.mark.django_db(transaction=True)


class Unruled(AsyncJsonWebsocketConsumer):
    async def receive_json(self, content):
        await self.send_json(self.scope["user"].email)


class Managed(Unruled):
    access = Rule.MANAGE


application = guarded([path("managed", Managed.as_asgi()), path("unruled", Unruled.as_asgi())])


def session_of(member):
    return client_for(member).cookies["sessionid"].value


async def connect(path, session, origin="http://portal.example:8000"):
    headers = {"host": "portal.example:8000", "origin": origin, "cookie": f"sessionid={session}"}
    scope = {
        "type": "websocket",
        "path": path,
        "headers": [(k.encode(), v.encode()) for k, v in headers.items()],
    }
    socket = ApplicationCommunicator(application, scope)
    await socket.send_input({"type": "websocket.connect"})
    return socket, (await socket.receive_output(10))["type"] == "websocket.accept"


def test_a_socket_needs_a_rule_the_role_and_our_own_origin(admin, reader):
    def opens(*arguments):
        return asyncio.run(connect(*arguments))[1]

    assert opens("/managed", session_of(admin))
    assert not opens("/unruled", session_of(admin))
    assert not opens("/managed", session_of(reader))
    assert not opens("/managed", "")
    for origin in ("http://portal.example:9000", "null", "http://["):
        assert not opens("/managed", session_of(admin), origin)


@pytest.mark.parametrize("ending", ["removed", "demoted", "signed out"])
def test_an_open_socket_closes_when_access_ends(actor, admin, admin_client, ending):
    end = {
        "removed": lambda: members.remove_member(actor, admin.pk),
        "demoted": lambda: members.change_member(actor, admin.pk, role="read-only"),
        "signed out": lambda: admin_client.post("/sign-out"),
    }[ending]

    async def scenario():
        socket, _ = await connect("/managed", admin_client.cookies["sessionid"].value)
        await socket.send_input({"type": "websocket.receive", "text": "{}"})
        assert json.loads((await socket.receive_output(10))["text"]) == admin.email

        await database_sync_to_async(end)()

        assert await socket.receive_output(10) == {"type": "websocket.close", "code": 4403}
        await socket.send_input({"type": "websocket.receive", "text": "{}"})
        assert await socket.receive_nothing()

    asyncio.run(scenario())
