from argparse import ArgumentParser
from typing import Any

from config import server, web
from config.commands import TurnoutCommand


class Command(TurnoutCommand):
    help = "Set up if need be, then run the gateway, the portal and the background work until Ctrl-C."
    is_service = True
    needs_database = False

    def add_arguments(self, parser: ArgumentParser) -> None:
        web.add_address_arguments(parser)
        parser.add_argument(
            "--starter",
            action="store_true",
            help="also run a small local model until a real provider is added (needs the `local` extra)",
        )

    def handle(self, *args: Any, host: str, port: int, starter: bool, **options: Any) -> None:
        server.serve(host, port, with_starter=starter)
