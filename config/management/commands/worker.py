from argparse import ArgumentParser
from typing import Any

from config.background import run_worker
from config.commands import TurnoutCommand
from core.errors import Refused


class Command(TurnoutCommand):
    help = "Run a Celery worker for the background jobs."
    is_service = True

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--threads", type=int, default=8, help="how many jobs run at once (default: 8)")

    def handle(self, *args: Any, threads: int, **options: Any) -> None:
        if threads < 2:
            raise Refused("--threads must be 2 or more, so that a long job cannot hold up all the others.")
        run_worker(threads)
