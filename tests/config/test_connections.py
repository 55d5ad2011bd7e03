"""A client cannot keep a connection, or fill memory, by stopping half way."""

import asyncio

import pytest
import uvicorn

from config.connections import Connection
from tests.services import free_port

HEAD = b"POST /%b HTTP/1.1\r\nhost: x\r\ncontent-length: 2\r\n\r\n"


class Impatient(Connection):
    patience_seconds = 0.1


async def application(scope, receive, send):
    while (await receive()).get("more_body"):
        pass
    await asyncio.sleep(0.25 if scope["path"] == "/slow" else 0)
    await send({"type": "http.response.start", "status": 200})
    await send({"type": "http.response.body", "body": b"x" * (2**24 if scope["path"] == "/large" else 1)})


def after_sending(data, check):
    async def scenario():
        port = free_port()
        config = uvicorn.Config(application, port=port, http=Impatient, lifespan="off", log_config=None)
        config.load()
        server = uvicorn.Server(config)
        server.lifespan = config.lifespan_class(config)
        await server.startup()
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        writer.write(data)
        try:
            await asyncio.sleep(0.02)
            await asyncio.wait_for(check(server.server_state.connections, reader), 20)
        finally:
            writer.close()
            server.servers[0].close()

    asyncio.run(scenario())


@pytest.mark.parametrize("data", [b"", b"POST / HT", HEAD % b"" + b"{", HEAD % b"large" + b"{}"])
def test_a_client_that_stops_sending_or_reading_is_dropped(data):
    async def check(connections, reader):
        while connections:
            await asyncio.sleep(0.02)
        assert len(await reader.read()) < 2**24

    after_sending(data, check)


def test_a_client_that_waits_for_its_answer_or_idles_after_it_is_kept():
    async def check(connections, reader):
        assert b"200 OK" in await reader.read(1000)
        await asyncio.sleep(0.2)
        assert connections

    after_sending(HEAD % b"slow" + b"{}", check)


def test_endless_headers_are_refused():
    async def check(connections, reader):
        assert b"64 KiB" in await reader.read(1000)

    after_sending(b"GET / HTTP/1.1\r\nx: " + b"x" * 2**16, check)
