import socket
from argparse import SUPPRESS, ArgumentParser
from typing import Any

from django.db import connection

from config import web
from config.commands import TurnoutCommand


class Command(TurnoutCommand):
    help = "Run the gateway, portal and admin API alone. Background jobs wait for `turnout worker`."
    is_service = True

    def add_arguments(self, parser: ArgumentParser) -> None:
        web.add_address_arguments(parser)
        # A listening socket inherited from `serve`.
        parser.add_argument("--fd", type=int, help=SUPPRESS)

    def handle(self, *args: Any, host: str, port: int, fd: int | None, **options: Any) -> None:
        connection.close()
        web.run(web.listen(host, port) if fd is None else socket.socket(fileno=fd))
