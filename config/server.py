"""`turnout serve`: which processes make up a running Turnout."""

import http.client
import socket
import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial

from django.conf import settings
from django.db import connection

from config import starter, web, welcome
from config.installation import initialise, remember_address, sole_server
from config.supervisor import Child, supervise
from routing.configuration.starter_model import offer_starter_model


def serve(
    host: str, port: int, *, with_starter: bool, guide: Callable[[socket.socket], None] | None = None
) -> None:
    """`guide` runs beside the server, in place of the greeting."""
    if with_starter:
        starter.check_installed()
    with sole_server(), web.listen(host, port) as listener:
        remember_address(web.local_address(listener))
        initialise()
        children = [
            Child(
                "web process", ["config", "web", f"--fd={listener.fileno()}"], web.GRACE_SECONDS + 5, listener
            ),
            # A job cut short goes on from its checkpoint after the next start.
            Child("worker", ["config", "worker"]),
            Child("scheduler", ["config", "beat"]),
        ]
        model = _starter_listener() if with_starter else None
        steps: list[Callable[[], None]]
        if guide:
            steps = [partial(guide, listener)]
        else:
            greeting = welcome.greeting(listener, starter_is_loading=model is not None)
            steps = [_when_answering(listener, "/healthz", greeting)]
        connection.close()

        if model:
            children.append(starter.child(model, settings.DATA_DIR))
            steps.append(_when_answering(model, "/health", "The starter model is ready."))
        threading.Thread(target=lambda: [step() for step in steps], daemon=True).start()
        supervise(children)


def _starter_listener() -> socket.socket | None:
    """None once real providers have taken the starter's place."""
    listener = starter.listen(settings.DATA_DIR)
    if offer_starter_model(f"{web.local_address(listener)}/v1", starter.MODEL):
        return listener
    listener.close()
    return None


def _when_answering(listener: socket.socket, path: str, message: str) -> Callable[[], None]:
    netloc = web.local_address(listener).removeprefix("http://")

    def announce() -> None:
        # The request waits in the socket's queue until a child takes it. The socket closes if none ever will.
        while listener.fileno() != -1:
            with (
                suppress(OSError, http.client.HTTPException),
                closing(http.client.HTTPConnection(netloc)) as client,
            ):
                client.request("GET", path)
                client.getresponse()
                print(message, flush=True)
                return
            time.sleep(0.2)

    return announce
