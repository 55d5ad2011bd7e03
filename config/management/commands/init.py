from argparse import ArgumentParser
from typing import Any

from config.commands import TurnoutCommand
from config.installation import initialise, place


class Command(TurnoutCommand):
    help = "Make or upgrade the installation. It is safe to run again."
    needs_database = False

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "--new-secret-key",
            action="store_true",
            help="accept a changed secret key; stored provider keys must then be entered again",
        )

    def handle(self, *args: Any, new_secret_key: bool, **options: Any) -> None:
        initialise(new_secret_key=new_secret_key)
        self.stdout.write(f"Turnout is set up in {place()}.")
