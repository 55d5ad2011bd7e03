from typing import Any

from config.background import run_beat
from config.commands import TurnoutCommand


class Command(TurnoutCommand):
    help = "Run Celery beat, which starts the recurring work. An installation needs exactly one."
    is_service = True

    def handle(self, *args: Any, **options: Any) -> None:
        run_beat()
