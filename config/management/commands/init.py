from typing import Any

from django.conf import settings

from config.commands import TurnoutCommand
from config.installation import initialise


class Command(TurnoutCommand):
    help = "Make or upgrade the installation in TURNOUT_DATA_DIR. It is safe to run again."
    needs_database = False

    def handle(self, *args: Any, **options: Any) -> None:
        initialise()
        self.stdout.write(f"Turnout is set up in {settings.DATA_DIR}.")
