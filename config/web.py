"""The web process: its socket, and uvicorn's settings."""

import errno
import ipaddress
import os
import socket
from argparse import ArgumentParser, ArgumentTypeError
from importlib import import_module

from django.conf import settings

from config import memory
from config.connections import Connection
from core.environment import raise_open_file_limit
from core.errors import Refused

# How long answers under way may take to finish once the process is asked to stop.
GRACE_SECONDS = settings.STOP_SECONDS
# Longer than clients and load balancers keep an idle connection (up to 600 s). Whoever closes
# first must be the client, or its next request races our close and fails.
KEEP_ALIVE_SECONDS = 620
BACKLOG = 4096


def add_address_arguments(parser: ArgumentParser, port: int = 8000) -> None:
    parser.add_argument(
        "--host", default="127.0.0.1", help="0.0.0.0 lets other machines in (default: 127.0.0.1)"
    )
    parser.add_argument("--port", type=_port, default=port, help=f"0 takes any free port (default: {port})")


def _port(text: str) -> int:
    if not text.isdecimal() or int(text) > 65535:
        raise ArgumentTypeError(f"{text!r} is not a number from 0 to 65535")
    return int(text)


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server(
            (host.strip("[]"), port), family=family, backlog=BACKLOG, dualstack_ipv6=host == "::"
        )
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise Refused(
                f"Port {port} on {host} is taken by another program. Stop it, or choose another port "
                "with --port (for make: PORT=...)."
            ) from None
        raise Refused(f"Turnout cannot listen on {host}, port {port}: {error.strerror}.") from None


def local_address(listener: socket.socket) -> str:
    """The URL at which this machine reaches the socket."""
    host, port = listener.getsockname()[:2]
    if ipaddress.ip_address(host).is_unspecified:
        host = "127.0.0.1"
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def is_loopback(listener: socket.socket) -> bool:
    return ipaddress.ip_address(listener.getsockname()[0]).is_loopback


def further_allowed_host(bound: str, operator_named_hosts: bool) -> str:
    # Behind NAT or in a container there is no telling by which names others know this machine.
    if not ipaddress.ip_address(bound).is_loopback and not operator_named_hosts:
        return "*"
    return f"[{bound}]" if ":" in bound else bound


def run(listener: socket.socket) -> None:
    # The starter model's process imports this module too, and has no Django.
    import uvicorn

    from core import heartbeats

    raise_open_file_limit()
    named = bool(os.environ.get("TURNOUT_ALLOWED_HOSTS"))
    settings.ALLOWED_HOSTS.append(further_allowed_host(listener.getsockname()[0], named))
    config = uvicorn.Config(
        "config.asgi:application",
        loop="uvloop",
        http=Connection,
        lifespan="on",
        log_config=None,
        access_log=False,
        server_header=False,
        proxy_headers=bool(settings.TRUSTED_PROXIES),
        forwarded_allow_ips=settings.TRUSTED_PROXIES,
        backlog=BACKLOG,
        timeout_keep_alive=KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=GRACE_SECONDS,
    )
    config.load()
    # Otherwise the first page would import them all, while streams wait.
    import_module(settings.ROOT_URLCONF)
    memory.keep_low()
    heartbeats.keep_noting(heartbeats.WEB)
    uvicorn.Server(config).run(sockets=[listener])
