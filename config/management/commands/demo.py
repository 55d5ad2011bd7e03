from argparse import ArgumentParser
from typing import Any

from django.conf import settings

from config import server, web
from config.commands import TurnoutCommand
from config.demo import story
from core.errors import Refused


class Command(TurnoutCommand):
    help = "Run a throwaway installation with a stub provider, and fill every page with synthetic traffic."
    needs_database = False

    def add_arguments(self, parser: ArgumentParser) -> None:
        web.add_address_arguments(parser, port=8001)

    def handle(self, *args: Any, host: str, port: int, **options: Any) -> None:
        if not settings.IS_DEMO:
            raise Refused("Run it as `turnout demo`, which sets it apart from your own installation.")
        server.serve(host, port, with_starter=False, guide=story.tell)
